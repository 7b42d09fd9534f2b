import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.bookkeeper.client.BKException;
import org.apache.bookkeeper.client.BookKeeper;
import org.apache.bookkeeper.client.BookKeeperAdmin;
import org.apache.bookkeeper.client.LedgerEntry;
import org.apache.bookkeeper.client.LedgerHandle;
import org.apache.bookkeeper.client.api.LedgerMetadata;
import org.apache.bookkeeper.conf.ClientConfiguration;
import org.apache.bookkeeper.conf.ServerConfiguration;
import org.apache.bookkeeper.net.BookieId;

/**
 * A dataset is all the ledgers that have its name in their metadata. Each is on two of the three
 * bookies, so that the third can replace one. This process writes only to ledgers that it has made,
 * and recovers the others when it reads them.
 */
public final class Client extends Driver {
    static final String METADATA_URI = "zk+hierarchical://" + Site.ZOOKEEPER.replace(',', ';') + "/ledgers";
    private static final int COPIES = 2;
    private static final BookKeeper.DigestType DIGEST = BookKeeper.DigestType.CRC32;
    private static final byte[] PASSWORD = {};

    private final BookKeeper bookKeeper;
    private final BookKeeperAdmin admin;
    private final Map<String, LedgerHandle> writing = new HashMap<>();

    public static void main(String[] args) throws Exception {
        // This leaves a cluster alone that is there already.
        BookKeeperAdmin.initNewCluster(new ServerConfiguration().setMetadataServiceUri(METADATA_URI));
        Lines.serve(new Client());
    }

    private Client() throws Exception {
        ClientConfiguration conf = new ClientConfiguration().setMetadataServiceUri(METADATA_URI).setZkTimeout(Site.SESSION_MILLIS);
        // By default, a bookie that a busy disk holds up for five seconds is replaced like a dead one.
        conf.setAddEntryTimeout(60);
        bookKeeper = new BookKeeper(conf);
        admin = new BookKeeperAdmin(bookKeeper);
    }

    @Override
    public synchronized List<String> answer(String command, List<String> arguments) throws Exception {
        if (command.equals("open-ledgers")) {
            return ledgers().stream().filter(l -> !l.isClosed()).map(l -> String.valueOf(l.getLedgerId())).toList();
        }
        return super.answer(command, arguments);
    }

    @Override
    void create(String dataset) throws Exception {
        writing.put(dataset, bookKeeper.createLedger(COPIES, COPIES, COPIES, DIGEST, PASSWORD, Map.of(dataset, new byte[0])));
    }

    @Override
    void write(String dataset, List<String> records) throws Exception {
        if (!writing.containsKey(dataset)) {
            create(dataset);
        }
        try {
            for (String record : records) {
                writing.get(dataset).addEntry(record.getBytes(UTF_8));
            }
        } catch (BKException e) {
            // A ledger takes no more entries after a failure, so the next try begins another.
            writing.remove(dataset);
            throw e;
        }
    }

    @Override
    List<String> read(String dataset) throws Exception {
        List<String> records = new ArrayList<>();
        LedgerHandle own = writing.get(dataset);
        for (LedgerMetadata metadata : ledgersOf(dataset)) {
            long id = metadata.getLedgerId();
            if (own != null && own.getId() == id) {
                readInto(records, own);
                continue;
            }
            try (LedgerHandle recovered = bookKeeper.openLedger(id, DIGEST, PASSWORD)) {
                readInto(records, recovered);
            }
        }
        return records;
    }

    private static void readInto(List<String> records, LedgerHandle ledger) throws Exception {
        if (ledger.getLastAddConfirmed() >= 0) {
            for (LedgerEntry entry : Collections.list(ledger.readEntries(0, ledger.getLastAddConfirmed()))) {
                records.add(new String(entry.getEntry(), UTF_8));
            }
        }
    }

    /** The holder is the first bookie that the dataset is being written to, as ZooKeeper has it. */
    @Override
    int holder(String role, String dataset) throws Exception {
        LedgerMetadata metadata = metadata(writing.get(dataset).getId());
        BookieId first = metadata.getAllEnsembles().lastEntry().getValue().get(0);
        return Integer.parseInt(first.getId().split(":")[1]);
    }

    @Override
    void requireSettled(List<String> datasets) throws Exception {
        var bookies = admin.getAvailableBookies();
        require(bookies.size() == Site.MEMBERS.size(), "the bookies are " + bookies);
    }

    private List<LedgerMetadata> ledgersOf(String dataset) throws Exception {
        return ledgers().stream().filter(l -> l.getCustomMetadata().containsKey(dataset)).toList();
    }

    private List<LedgerMetadata> ledgers() throws Exception {
        List<LedgerMetadata> all = new ArrayList<>();
        for (long id : admin.listLedgers()) {
            all.add(metadata(id));
        }
        return all;
    }

    private LedgerMetadata metadata(long id) throws Exception {
        return bookKeeper.getLedgerMetadata(id).get();
    }
}
