import java.util.*;
import java.util.concurrent.*;
import org.apache.zookeeper.*;
import org.apache.zookeeper.data.Stat;

/**
 * Reads and writes zkload's keys through Apache's client. Each line of input is a turn: HOST[,HOST...] CLIENTS
 * DEPTH WRITE_PERCENT RAMP_SECONDS SECONDS. Each line of output lists that turn's waits, in nanoseconds.
 */
public class JavaLoad {
    static final byte[] VALUE = new byte[100];
    static final String[] KEYS = new String[1000];

    public static void main(String[] unused) throws Exception {
        Arrays.setAll(KEYS, number -> String.format("/load-1000-100/key-%08d", number));
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error.toString()));
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) {
            System.out.println(turn(input.nextLine().split(" ")));
        }
    }

    static List<Long> turn(String[] words) throws Exception {
        String[] hosts = words[0].split(",");
        List<ZooKeeper> sessions = new ArrayList<>();
        for (int i = 0; i < Integer.parseInt(words[1]); i++) {
            sessions.add(new ZooKeeper(hosts[i % hosts.length], 30_000, event -> {}));
            sessions.get(i).exists("/", false);
        }
        long from = System.nanoTime() + (long) (1e9 * Double.parseDouble(words[4]));
        long until = from + (long) (1e9 * Double.parseDouble(words[5]));
        List<Callable<List<Long>>> workers = new ArrayList<>();
        for (ZooKeeper session : sessions) {
            workers.add(() -> work(session, Integer.parseInt(words[2]), Integer.parseInt(words[3]), from, until));
        }
        ExecutorService threads = Executors.newCachedThreadPool();
        List<Long> waits = new ArrayList<>();
        for (Future<List<Long>> result : threads.invokeAll(workers)) waits.addAll(result.get());
        threads.shutdown();
        return waits;
    }

    /** A depth of 1 uses the blocking calls, and any other the asynchronous ones. */
    static List<Long> work(ZooKeeper session, int depth, int writePercent, long from, long until) throws Exception {
        List<Long> waits = new ArrayList<>();
        Semaphore room = new Semaphore(depth);
        Random draw = ThreadLocalRandom.current();
        while (System.nanoTime() < until) {
            room.acquire();
            long asked = System.nanoTime();
            AsyncCallback.StatCallback done = (code, path, context, stat) -> {
                if (code != 0 || stat.getDataLength() != VALUE.length) fail("a wrong reply, with the code " + code);
                long now = System.nanoTime();
                if (now >= from && now < until) waits.add(now - asked);
                room.release();
            };
            String key = KEYS[draw.nextInt(KEYS.length)];
            boolean writes = draw.nextInt(100) < writePercent;
            if (depth == 1) {
                Stat stat = writes ? session.setData(key, VALUE, -1) : new Stat();
                if (!writes) session.getData(key, false, stat);
                done.processResult(0, key, null, stat);
            } else if (writes) {
                session.setData(key, VALUE, -1, done, null);
            } else {
                session.getData(key, false, (code, path, context, data, stat) -> done.processResult(code, path, context, stat), null);
            }
        }
        room.acquire(depth);
        session.close();
        return waits;
    }

    static void fail(String why) {
        System.err.println("JavaLoad: " + why);
        Runtime.getRuntime().halt(1);
    }
}
