import java.util.Collections;
import java.util.stream.Collectors;
import org.apache.bookkeeper.client.BKException;
import org.apache.bookkeeper.client.BookKeeper;
import org.apache.bookkeeper.client.BookKeeper.DigestType;
import org.apache.bookkeeper.client.BookKeeperAdmin;
import org.apache.bookkeeper.client.LedgerHandle;
import org.apache.bookkeeper.conf.ClientConfiguration;
import org.apache.bookkeeper.conf.ServerConfiguration;

/** A BookKeeper writer and a rival, with one line of answer to each command. Argument: METADATA_URI. */
public final class Ledgers {
    private static final byte[] PASSWORD = "ledger".getBytes();

    private final String uri;
    private BookKeeper writer;
    private BookKeeper rival;
    private LedgerHandle ledger;

    private Ledgers(String uri) {
        this.uri = uri;
    }

    public static void main(String[] args) {
        Ledgers ledgers = new Ledgers(args[0]);
        Console.run(() -> Console.obey(words -> Console.say(ledgers.answer(words))));
    }

    private String answer(String[] words) throws Exception {
        switch (words[0]) {
            case "format":
                return "" + BookKeeperAdmin.initNewCluster(new ServerConfiguration().setMetadataServiceUri(uri));
            case "connect":
                writer = connect();
                rival = connect();
                return "connected";
            case "create":
                ledger = writer.createLedger(3, 2, 2, DigestType.CRC32, PASSWORD);
                return "" + ledger.getId();
            case "append":
                try {
                    return "entry " + ledger.addEntry(words[1].getBytes());
                } catch (BKException error) {
                    return error.getClass().getSimpleName();
                }
            case "closed":
                return "" + rival.isClosed(Long.parseLong(words[1]));
            case "recover":
                LedgerHandle recovered = rival.openLedger(Long.parseLong(words[1]), DigestType.CRC32, PASSWORD);
                return Collections.list(recovered.readEntries(0, recovered.getLastAddConfirmed())).stream()
                        .map(entry -> new String(entry.getEntry()))
                        .collect(Collectors.joining(" "));
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }

    private BookKeeper connect() throws Exception {
        ClientConfiguration configuration = new ClientConfiguration();
        // The session timeout stays at its default: a client waits that long to retry after a lost connection.
        configuration.setMetadataServiceUri(uri);
        configuration.setAddEntryTimeout(Console.PATIENCE_S).setReadEntryTimeout(Console.PATIENCE_S);
        return new BookKeeper(configuration);
    }
}
