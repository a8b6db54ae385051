import java.util.List;
import org.apache.hadoop.ha.ActiveStandbyElector;
import org.apache.zookeeper.ZooDefs;

/** A candidate in Hadoop's failover election. Arguments: HOSTS NAME. Obeys `join`, `quit` and `who`. */
public final class Candidate implements ActiveStandbyElector.ActiveStandbyElectorCallback {
    private static final int RETRIES = 100;

    public static void main(String[] args) {
        Console.run(() -> {
            ActiveStandbyElector elector = new ActiveStandbyElector(args[0], Console.SHORT_SESSION_MS,
                    "/hadoop-ha/cluster", ZooDefs.Ids.OPEN_ACL_UNSAFE, List.of(), new Candidate(), RETRIES, null);
            elector.ensureParentZNode();
            Console.obey(words -> {
                switch (words[0]) {
                    case "join" -> elector.joinElection(args[1].getBytes());
                    case "quit" -> elector.quitElection(false);
                    case "who" -> Console.say("the active one is " + new String(elector.getActiveData()));
                    default -> throw new IllegalArgumentException(words[0]);
                }
            });
        });
    }

    public void becomeActive() {
        Console.say("active");
    }

    public void becomeStandby() {
        Console.say("standby");
    }

    public void enterNeutralMode() {
        Console.say("neutral");
    }

    public void fenceOldActive(byte[] name) {
        Console.say("fencing " + new String(name));
    }

    public void notifyFatalError(String message) {
        Console.exit(new IllegalStateException(message));
    }
}
