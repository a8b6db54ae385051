import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;

/** How these programs talk with the tests: commands on standard input, findings on standard output. */
final class Console {
    static final int PATIENCE_S = 45;
    static final int LONG_SESSION_MS = 60_000;
    /** For a process that a test kills, and whose session it then waits out. */
    static final int SHORT_SESSION_MS = 6_000;

    private static final PrintStream OUTPUT = System.out;

    interface Handler {
        void handle(String[] words) throws Exception;
    }

    interface Task {
        void run() throws Exception;
    }

    /** Obeys commands until the input ends. */
    static void obey(Handler handler) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            handler.handle(line.split(" "));
        }
    }

    /** Runs a whole program and exits, whatever threads its libraries have left. */
    static void run(Task program) {
        System.setOut(System.err); // Some libraries log to standard output.
        orExit(program);
        System.exit(0);
    }

    static void orExit(Task task) {
        try {
            task.run();
        } catch (Throwable error) {
            exit(error);
        }
    }

    static <T> T exit(Throwable error) {
        error.printStackTrace();
        System.exit(1);
        return null;
    }

    static void say(String line) {
        OUTPUT.println(line);
    }

    static void check(boolean holds, String claim) {
        if (!holds) {
            throw new AssertionError("not so: " + claim);
        }
    }

    static void await(Callable<Boolean> condition, String claim) throws Exception {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(PATIENCE_S);
        while (!condition.call()) {
            check(System.nanoTime() < deadline, claim);
            Thread.sleep(10);
        }
    }
}
