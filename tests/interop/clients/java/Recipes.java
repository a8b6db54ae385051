import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.framework.recipes.queue.DistributedQueue;
import org.apache.curator.framework.recipes.queue.QueueBuilder;
import org.apache.curator.framework.recipes.queue.QueueConsumer;
import org.apache.curator.framework.recipes.queue.QueueSerializer;
import org.apache.curator.framework.recipes.queue.SimpleDistributedQueue;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.framework.state.SessionConnectionStateErrorPolicy;
import org.apache.curator.retry.RetryUntilElapsed;
import org.apache.curator.x.discovery.ServiceCache;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.curator.x.discovery.ServiceType;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.HostProvider;

/**
 * Curator's recipes between two clients. Arguments: a connect string for each, which it tries in order.
 *
 * <p>Each recipe is a method that goes half-way and returns the rest. `begin NAME` and `finish NAME` run
 * those halves, and answer `ok` or what went wrong.
 */
public final class Recipes {
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final CuratorFramework first;
    private final CuratorFramework second;

    private Recipes(String[] hosts) throws Exception {
        first = connect(hosts[0]);
        second = connect(hosts[1]);
    }

    public static void main(String[] args) {
        Console.run(() -> {
            Recipes recipes = new Recipes(args);
            Map<String, Console.Task> rests = new HashMap<>();
            Console.obey(words -> {
                try {
                    if (words[0].equals("begin")) {
                        rests.put(words[1], (Console.Task) Recipes.class.getDeclaredMethod(words[1]).invoke(recipes));
                    } else {
                        rests.get(words[1]).run();
                    }
                    Console.say("ok");
                } catch (Throwable error) {
                    error.printStackTrace();
                    Console.say(String.valueOf(error.getCause() == null ? error : error.getCause()));
                }
            });
        });
    }

    Console.Task sessions() throws Exception {
        List<Long> ids = List.of(sessionId(first), sessionId(second));
        List<ConnectionState> states = new CopyOnWriteArrayList<>();
        first.getConnectionStateListenable().addListener((client, state) -> states.add(state));
        return () -> {
            Console.await(() -> states.contains(ConnectionState.RECONNECTED), "the leader's client reconnects");
            second.create().forPath("/reconnected");
            Console.check(ids.equals(List.of(sessionId(first), sessionId(second))), "both sessions live on");
        };
    }

    Console.Task leaderSelector() throws Exception {
        LeaderSelector leader = selector(first);
        Console.await(leader::hasLeadership, "the only candidate leads");
        LeaderSelector rival = selector(second);
        Console.await(() -> rival.getParticipants().size() == 2, "the rival stands");
        return () -> {
            Console.check(leader.hasLeadership() && !rival.hasLeadership(), "the leader still leads, alone");
            leader.interruptLeadership();
            Console.await(rival::hasLeadership, "the rival takes over");
        };
    }

    Console.Task leaderLatch() throws Exception {
        LeaderLatch leader = new LeaderLatch(first, "/latch", "first");
        LeaderLatch rival = new LeaderLatch(second, "/latch", "second");
        leader.start();
        Console.await(leader::hasLeadership, "the only candidate leads");
        rival.start();
        Console.await(() -> rival.getParticipants().size() == 2, "the rival stands");
        return () -> {
            Console.check(leader.hasLeadership() && !rival.hasLeadership(), "the leader still leads, alone");
            Console.check(rival.getLeader().getId().equals("first"), "the rival knows who leads");
            leader.close();
            Console.await(rival::hasLeadership, "the rival takes over");
        };
    }

    Console.Task mutex() throws Exception {
        InterProcessMutex held = new InterProcessMutex(first, "/mutex");
        held.acquire();
        Future<?> waiter = inBackground(new InterProcessMutex(second, "/mutex")::acquire);
        Console.await(() -> held.getParticipantNodes().size() == 2, "the waiter queues");
        return () -> {
            Console.check(!waiter.isDone(), "the waiter waits while the mutex is held");
            held.release();
            result(waiter);
        };
    }

    /** Both clients count under a mutex all through the kill, so that it finds requests in flight. */
    Console.Task busyMutex() throws Exception {
        first.create().forPath("/count", "0".getBytes());
        AtomicBoolean stop = new AtomicBoolean();
        List<AtomicInteger> turns = List.of(new AtomicInteger(), new AtomicInteger());
        List<Future<?>> counters = List.of(
                threads.submit(() -> count(first, turns.get(0), stop)),
                threads.submit(() -> count(second, turns.get(1), stop)));
        Console.Task tenTurnsEach = () -> {
            for (AtomicInteger each : turns) {
                int goal = each.get() + 10;
                Console.await(() -> each.get() >= goal, "each client gets its turns");
            }
        };
        tenTurnsEach.run();
        return () -> {
            tenTurnsEach.run();
            stop.set(true);
            for (Future<?> counter : counters) {
                result(counter);
            }
            int total = turns.get(0).get() + turns.get(1).get();
            Console.await(() -> read(first, "/count").equals("" + total), "the count is that of all turns");
        };
    }

    Console.Task semaphore() throws Exception {
        InterProcessSemaphoreV2 ours = new InterProcessSemaphoreV2(first, "/semaphore", 2);
        Collection<Lease> leases = ours.acquire(2);
        Future<Lease> waiter = threads.submit(() -> new InterProcessSemaphoreV2(second, "/semaphore", 2).acquire());
        Console.await(() -> ours.getParticipantNodes().size() == 3, "the waiter queues");
        return () -> {
            Console.check(!waiter.isDone(), "the waiter waits while all leases are out");
            leases.iterator().next().close();
            result(waiter);
            Console.check(ours.acquire(200, MILLISECONDS) == null, "there is no third lease");
        };
    }

    Console.Task cache() throws Exception {
        second.create().creatingParentsIfNeeded().forPath("/cache/changed", "old".getBytes());
        second.create().forPath("/cache/deleted", "old".getBytes());
        List<CuratorCache> caches = List.of(CuratorCache.build(first, "/cache"), CuratorCache.build(second, "/cache"));
        caches.forEach(CuratorCache::start);
        awaitCached(caches, Map.of("/cache/changed", "old", "/cache/deleted", "old"));
        return () -> {
            second.setData().forPath("/cache/changed", "new".getBytes());
            second.delete().forPath("/cache/deleted");
            second.create().creatingParentsIfNeeded().forPath("/cache/deep/created", "new".getBytes());
            awaitCached(caches, Map.of("/cache/changed", "new", "/cache/deep/created", "new"));
            // A cache reloads on reconnecting, so only a later change shows that its watch is back.
            second.delete().forPath("/cache/deep/created");
            awaitCached(caches, Map.of("/cache/changed", "new"));
        };
    }

    Console.Task persistentNode() throws Exception {
        String path = "/persistent/node";
        PersistentNode node = new PersistentNode(first, CreateMode.EPHEMERAL, false, path, "here".getBytes());
        node.start();
        Console.check(node.waitForInitialCreate(Console.PATIENCE_S, SECONDS), "the znode is created");
        long czxid = first.checkExists().forPath(path).getCzxid();
        return () -> {
            Console.check(second.checkExists().forPath(path).getCzxid() == czxid, "the same znode is there");
            second.delete().forPath(path);
            Console.await(() -> second.checkExists().forPath(path) != null, "a deleted znode comes back");
            Console.check(read(second, path).equals("here"), "it has its data");
            node.close();
            Console.await(() -> second.checkExists().forPath(path) == null, "closing removes it");
        };
    }

    Console.Task barrier() throws Exception {
        new DistributedBarrier(first, "/barrier").setBarrier();
        Future<?> waiter = inBackground(new DistributedBarrier(first, "/barrier")::waitOnBarrier);
        return () -> {
            Console.check(!waiter.isDone(), "the barrier holds");
            new DistributedBarrier(second, "/barrier").removeBarrier();
            result(waiter);
        };
    }

    /** The kill comes while both are inside, because this recipe stops waiting when it is disconnected. */
    Console.Task doubleBarrier() throws Exception {
        DistributedDoubleBarrier early = new DistributedDoubleBarrier(first, "/double", 2);
        DistributedDoubleBarrier late = new DistributedDoubleBarrier(second, "/double", 2);
        first.create().forPath("/double");
        Future<?> entering = inBackground(early::enter);
        Console.await(() -> first.getChildren().forPath("/double").size() == 1, "one client has come");
        Console.check(!entering.isDone(), "one client cannot enter alone");
        Console.check(late.enter(Console.PATIENCE_S, SECONDS), "the second enters");
        result(entering);
        return () -> {
            Console.check(second.getChildren().forPath("/double").size() == 3, "both are inside, and ready");
            Future<?> leaving = inBackground(early::leave);
            Console.check(late.leave(Console.PATIENCE_S, SECONDS), "the second leaves");
            result(leaving);
        };
    }

    Console.Task simpleQueue() throws Exception {
        SimpleDistributedQueue in = new SimpleDistributedQueue(first, "/simple");
        SimpleDistributedQueue out = new SimpleDistributedQueue(second, "/simple");
        in.offer("a".getBytes());
        in.offer("b".getBytes());
        return () -> {
            in.offer("c".getBytes());
            for (String item : List.of("a", "b", "c")) {
                Console.check(new String(out.poll(Console.PATIENCE_S, SECONDS)).equals(item), item + " is next");
            }
            Console.check(out.poll() == null, "the queue is empty");
        };
    }

    Console.Task queue() throws Exception {
        List<String> consumed = new CopyOnWriteArrayList<>();
        startQueue(first, new QueueConsumer<>() {
            public void consumeMessage(String item) {
                consumed.add(item);
            }

            public void stateChanged(CuratorFramework client, ConnectionState state) {}
        });
        DistributedQueue<String> producer = startQueue(second, null);
        producer.put("a");
        Console.await(() -> consumed.equals(List.of("a")), "an item is consumed");
        return () -> {
            producer.put("b");
            producer.put("c");
            Console.await(() -> consumed.equals(List.of("a", "b", "c")), "items are consumed once, in order");
        };
    }

    Console.Task serviceDiscovery() throws Exception {
        ServiceDiscovery<Void> ours = startDiscovery(first);
        ServiceDiscovery<Void> theirs = startDiscovery(second);
        ours.registerService(instance("ours"));
        ServiceCache<Void> cache = ours.serviceCacheBuilder().name("web").build();
        cache.start();
        Callable<Set<String>> found =
                () -> cache.getInstances().stream().map(ServiceInstance::getId).collect(Collectors.toSet());
        Console.await(() -> found.call().equals(Set.of("ours")), "an instance is found");
        return () -> {
            theirs.registerService(instance("theirs"));
            Console.await(() -> found.call().equals(Set.of("ours", "theirs")), "old and new instances are found");
            Console.check(theirs.queryForInstances("web").size() == 2, "a query finds both");
            theirs.close();
            Console.await(() -> found.call().equals(Set.of("ours")), "a closed instance is forgotten");
        };
    }

    private static LeaderSelector selector(CuratorFramework client) {
        LeaderSelector selector = new LeaderSelector(client, "/selector", new LeaderSelectorListenerAdapter() {
            public void takeLeadership(CuratorFramework leader) throws InterruptedException {
                new CountDownLatch(1).await();
            }
        });
        selector.start();
        return selector;
    }

    private static Void count(CuratorFramework client, AtomicInteger turns, AtomicBoolean stop) throws Exception {
        InterProcessMutex mutex = new InterProcessMutex(client, "/busy");
        while (!stop.get()) {
            mutex.acquire();
            int count = Integer.parseInt(read(client, "/count"));
            client.setData().forPath("/count", Integer.toString(count + 1).getBytes());
            turns.incrementAndGet();
            mutex.release();
        }
        return null;
    }

    private static void awaitCached(List<CuratorCache> caches, Map<String, String> leaves) throws Exception {
        for (CuratorCache cache : caches) {
            Console.await(() -> leaves.equals(cache.stream()
                    .filter(znode -> znode.getStat().getDataLength() > 0)
                    .collect(Collectors.toMap(znode -> znode.getPath(), znode -> new String(znode.getData())))),
                    "the cache holds " + leaves);
        }
    }

    private static DistributedQueue<String> startQueue(CuratorFramework client, QueueConsumer<String> consumer)
            throws Exception {
        QueueSerializer<String> serializer = new QueueSerializer<>() {
            public byte[] serialize(String item) {
                return item.getBytes();
            }

            public String deserialize(byte[] bytes) {
                return new String(bytes);
            }
        };
        DistributedQueue<String> queue =
                QueueBuilder.builder(client, consumer, serializer, "/queue").putInBackground(false).buildQueue();
        queue.start();
        return queue;
    }

    private static ServiceDiscovery<Void> startDiscovery(CuratorFramework client) throws Exception {
        ServiceDiscovery<Void> discovery =
                ServiceDiscoveryBuilder.builder(Void.class).client(client).basePath("/services").build();
        discovery.start();
        return discovery;
    }

    private static ServiceInstance<Void> instance(String id) {
        return new ServiceInstance<>("web", id, "127.0.0.1", 80, null, null, 0, ServiceType.DYNAMIC, null);
    }

    private Future<?> inBackground(Console.Task task) {
        return threads.submit(() -> {
            task.run();
            return null;
        });
    }

    private static <T> T result(Future<T> future) throws Exception {
        return future.get(Console.PATIENCE_S, SECONDS);
    }

    private static String read(CuratorFramework client, String path) throws Exception {
        return new String(client.getData().forPath(path));
    }

    private static long sessionId(CuratorFramework client) throws Exception {
        return client.getZookeeperClient().getZooKeeper().getSessionId();
    }

    private static CuratorFramework connect(String hosts) throws Exception {
        CuratorFramework client = CuratorFrameworkFactory.builder()
                .connectString(hosts)
                .zookeeperFactory((unused, timeoutMs, watcher, readOnly) ->
                        new ZooKeeper(hosts, timeoutMs, watcher, readOnly, new InOrder(hosts)))
                .sessionTimeoutMs(Console.LONG_SESSION_MS)
                .retryPolicy(new RetryUntilElapsed(Console.LONG_SESSION_MS, 50))
                // Leaders keep their office through a lost connection, so that we can tell who must lead.
                .connectionStateErrorPolicy(new SessionConnectionStateErrorPolicy())
                .build();
        client.start();
        client.blockUntilConnected();
        return client;
    }

    /** ZooKeeper's own provider shuffles the servers, and the test must know which client is on the leader. */
    private static final class InOrder implements HostProvider {
        private final List<InetSocketAddress> servers;
        private int attempts;

        InOrder(String hosts) {
            servers = Arrays.stream(hosts.split(","))
                    .map(host -> host.split(":"))
                    .map(parts -> new InetSocketAddress(parts[0], Integer.parseInt(parts[1])))
                    .toList();
        }

        public int size() {
            return servers.size();
        }

        public InetSocketAddress next(long spinDelayMs) {
            return servers.get(attempts++ % servers.size());
        }

        public void onConnected() {}

        public boolean updateServerList(Collection<InetSocketAddress> addresses, InetSocketAddress current) {
            return false;
        }
    }
}
