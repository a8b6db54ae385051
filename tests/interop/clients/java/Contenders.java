import java.util.concurrent.CountDownLatch;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.retry.RetryOneTime;

/** For each line "RECIPE PATH NAME", a new session contends, and prints NAME once it holds. */
public final class Contenders {
    public static void main(String[] arguments) {
        java.io.PrintStream output = System.out;
        Console.run(() -> Console.obey(words -> {
            CuratorFramework client = CuratorFrameworkFactory.builder()
                    .connectString(arguments[0])
                    .retryPolicy(new RetryOneTime(100))
                    .defaultData(words[2].getBytes())
                    .build();
            client.start();
            new Thread(() -> Console.orExit(() -> {
                contend(client, words[0], words[1], words[2]);
                output.println(words[2]);
            })).start();
        }));
    }

    private static void contend(CuratorFramework client, String recipe, String path, String name) throws Exception {
        switch (recipe) {
            case "mutex" -> new InterProcessMutex(client, path).acquire();
            case "read" -> new InterProcessReadWriteLock(client, path).readLock().acquire();
            case "write" -> new InterProcessReadWriteLock(client, path).writeLock().acquire();
            case "both" -> {
                InterProcessReadWriteLock lock = new InterProcessReadWriteLock(client, path);
                lock.writeLock().acquire();
                lock.readLock().acquire();
            }
            case "semaphore" -> new InterProcessSemaphoreV2(client, path, 2).acquire();
            case "latch" -> {
                LeaderLatch latch = new LeaderLatch(client, path, name);
                latch.start();
                latch.await();
            }
            case "selector" -> {
                CountDownLatch leading = new CountDownLatch(1);
                LeaderSelector selector = new LeaderSelector(client, path, new LeaderSelectorListenerAdapter() {
                    @Override
                    public void takeLeadership(CuratorFramework ignored) throws Exception {
                        leading.countDown();
                        Thread.currentThread().join();
                    }
                });
                selector.setId(name);
                selector.start();
                leading.await();
            }
            default -> throw new IllegalArgumentException(recipe);
        }
    }
}
