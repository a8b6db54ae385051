import static java.util.concurrent.CompletableFuture.completedFuture;
import static org.apache.zookeeper.ZooDefs.Ids.OPEN_ACL_UNSAFE;

import java.util.List;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.ZooKeeper;

/** The member of test_libraries.py, in the API that 3.4 and 3.9 share. Arguments: sync|async HOSTS NAME. */
public final class Member {
    private final boolean async;
    private final ZooKeeper zk;
    private volatile String ticket;
    private volatile boolean leaving;

    private Member(boolean async, String hosts) throws Exception {
        this.async = async;
        CompletableFuture<Void> connected = new CompletableFuture<>();
        zk = new ZooKeeper(hosts, Console.LONG_SESSION_MS, event -> connected.complete(null));
        connected.get();
    }

    public static void main(String[] args) {
        Console.run(() -> new Member(args[0].equals("async"), args[1]).run(args[2]));
    }

    private void run(String name) throws Exception {
        create("/group/" + name, CreateMode.EPHEMERAL).join();
        watchMembers();
        watchConfig();
        watchFlag();
        Console.obey(words -> {
            switch (words[0]) {
                case "set" -> set("/config", words[1].getBytes()).join();
                case "lock" -> {
                    ticket = create("/lock/ticket-", CreateMode.EPHEMERAL_SEQUENTIAL).join();
                    awaitTurn();
                }
                case "unlock" -> delete(ticket).join();
                default -> throw new IllegalArgumentException(words[0]);
            }
        });
        leaving = true;
        zk.close();
    }

    private void watchMembers() {
        then(children("/group", onChange(this::watchMembers)),
                names -> Console.say("members " + String.join(" ", new TreeSet<>(names))));
    }

    private void watchConfig() {
        then(data("/config", onChange(this::watchConfig)), data -> Console.say("config " + new String(data)));
    }

    private void watchFlag() {
        then(exists("/flag", onChange(this::watchFlag)), up -> Console.say(up ? "flag up" : "flag down"));
    }

    private void awaitTurn() {
        then(children("/lock", null), names -> {
            String ahead = new TreeSet<>(names).lower(ticket.substring("/lock/".length()));
            if (ahead == null) {
                Console.say("locked");
                return;
            }
            then(exists("/lock/" + ahead, onChange(this::awaitTurn)), there -> {
                if (there) {
                    Console.say("waiting");
                } else {
                    awaitTurn();
                }
            });
        });
    }

    private Watcher onChange(Runnable action) {
        return event -> {
            if (event.getType() != Watcher.Event.EventType.None && !leaving) {
                action.run();
            }
        };
    }

    private static <T> void then(CompletableFuture<T> result, Consumer<T> action) {
        result.thenAccept(action).exceptionally(Console::exit);
    }

    private CompletableFuture<String> create(String path, CreateMode mode) {
        return call(() -> zk.create(path, null, OPEN_ACL_UNSAFE, mode),
                to -> zk.create(path, null, OPEN_ACL_UNSAFE, mode, (rc, p, x, name) -> to.accept(rc, name), null));
    }

    private CompletableFuture<Object> set(String path, byte[] data) {
        return call(() -> zk.setData(path, data, -1),
                to -> zk.setData(path, data, -1, (rc, p, x, stat) -> to.accept(rc, stat), null));
    }

    private CompletableFuture<Object> delete(String path) {
        return call(() -> { zk.delete(path, -1); return null; },
                to -> zk.delete(path, -1, (rc, p, x) -> to.accept(rc, null), null));
    }

    private CompletableFuture<List<String>> children(String path, Watcher watcher) {
        return call(() -> zk.getChildren(path, watcher),
                to -> zk.getChildren(path, watcher, (rc, p, x, names) -> to.accept(rc, names), null));
    }

    private CompletableFuture<byte[]> data(String path, Watcher watcher) {
        return call(() -> zk.getData(path, watcher, null),
                to -> zk.getData(path, watcher, (rc, p, x, data, stat) -> to.accept(rc, data), null));
    }

    private CompletableFuture<Boolean> exists(String path, Watcher watcher) {
        return call(() -> zk.exists(path, watcher) != null,
                to -> zk.exists(path, watcher,
                        (rc, p, x, stat) -> to.accept(Code.get(rc) == Code.NONODE ? 0 : rc, stat != null), null));
    }

    private interface Outcome<T> {
        void accept(int rc, T value);
    }

    /** Makes one request, by whichever of its two forms this member uses. */
    private <T> CompletableFuture<T> call(Callable<T> blocking, Consumer<Outcome<T>> withCallback) {
        if (!async) {
            try {
                return completedFuture(blocking.call());
            } catch (Exception error) {
                return CompletableFuture.failedFuture(error);
            }
        }
        CompletableFuture<T> result = new CompletableFuture<>();
        withCallback.accept((rc, value) -> {
            if (rc == 0) {
                result.complete(value);
            } else {
                result.completeExceptionally(KeeperException.create(Code.get(rc)));
            }
        });
        return result;
    }
}
