import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Semaphore;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.retry.RetryUntilElapsed;
import org.apache.curator.utils.ZKPaths;
import org.apache.zookeeper.CreateMode;

/**
 * The way Spring XD runs a cluster. Arguments: admin|container HOSTS NAME.
 *
 * <p>Any admin takes `deploy MODULE...`. The one that is supervisor allocates each module to a live container,
 * which runs it and says so with an ephemeral `status` below the allocation.
 */
public final class Xd {
    private static final String ADMINS = "/xd/admins";
    private static final String CONTAINERS = "/xd/containers";
    private static final String REQUESTED = "/xd/deployments/modules/requested";
    private static final String ALLOCATED = "/xd/deployments/modules/allocated";

    private final CuratorFramework client;

    private Xd(String hosts) throws Exception {
        client = CuratorFrameworkFactory.newClient(hosts, Console.SHORT_SESSION_MS, Console.SHORT_SESSION_MS,
                new RetryUntilElapsed(Console.LONG_SESSION_MS, 50));
        client.start();
        for (String path : List.of(ADMINS, CONTAINERS, REQUESTED, ALLOCATED)) {
            client.create().idempotent().creatingParentsIfNeeded().forPath(path, new byte[0]);
        }
    }

    public static void main(String[] args) {
        Console.run(() -> {
            Xd xd = new Xd(args[1]);
            if (args[0].equals("admin")) {
                xd.runAdmin();
            } else {
                xd.runContainer(args[2]);
            }
        });
    }

    private void runAdmin() throws Exception {
        LeaderSelector selector = new LeaderSelector(client, ADMINS, new LeaderSelectorListenerAdapter() {
            public void takeLeadership(CuratorFramework unused) throws Exception {
                Console.say("supervising");
                supervise();
            }
        });
        selector.autoRequeue();
        selector.start();
        Console.obey(words -> {
            for (String module : List.of(words).subList(1, words.length)) {
                client.create().forPath(REQUESTED + "/" + module);
            }
        });
    }

    private void supervise() throws Exception {
        Semaphore changes = new Semaphore(0);
        try (CuratorCache cache = CuratorCache.build(client, "/xd")) {
            cache.listenable().addListener((type, before, after) -> changes.release());
            cache.start();
            while (true) {
                changes.acquire();
                changes.drainPermits();
                allocate();
            }
        }
    }

    private void allocate() throws Exception {
        Set<String> homeless = new HashSet<>(children(REQUESTED));
        List<String> known = children(ALLOCATED);
        Map<String, Integer> loads = new TreeMap<>();
        children(CONTAINERS).forEach(container -> loads.put(container, 0));
        for (String container : known) {
            if (loads.containsKey(container)) {
                List<String> modules = children(ALLOCATED + "/" + container);
                loads.put(container, modules.size());
                homeless.removeAll(modules);
            } else {
                client.delete().deletingChildrenIfNeeded().forPath(ALLOCATED + "/" + container);
            }
        }
        if (loads.isEmpty()) {
            return;
        }
        for (String module : homeless) {
            String idlest = loads.keySet().stream().min(Comparator.comparing(loads::get)).get();
            client.create().creatingParentsIfNeeded().forPath(ZKPaths.makePath(ALLOCATED, idlest, module));
            loads.merge(idlest, 1, Integer::sum);
        }
    }

    private void runContainer(String name) throws Exception {
        String ours = ALLOCATED + "/" + name;
        CuratorCache cache = CuratorCache.build(client, ours);
        cache.listenable().addListener(CuratorCacheListener.builder().forCreates(znode -> {
            if (ZKPaths.getPathAndNode(znode.getPath()).getPath().equals(ours)) {
                Console.orExit(() -> createEphemeral(znode.getPath() + "/status"));
            }
        }).build());
        cache.start();
        createEphemeral(CONTAINERS + "/" + name);
        Console.say("registered");
        Console.obey(words -> {});
    }

    private void createEphemeral(String path) throws Exception {
        client.create().idempotent().withMode(CreateMode.EPHEMERAL).forPath(path);
    }

    private List<String> children(String path) throws Exception {
        return client.getChildren().forPath(path);
    }
}
