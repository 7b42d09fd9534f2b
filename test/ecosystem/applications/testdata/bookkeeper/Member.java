import java.net.InetAddress;
import java.net.NetworkInterface;
import java.util.HashMap;
import java.util.Map;
import org.apache.bookkeeper.server.Main;

/** A bookie, started by BookKeeper's own main method. */
public final class Member {
    public static void main(String[] args) throws Exception {
        Map<String, Object> settings = new HashMap<>();
        settings.put("metadataServiceUri", Client.METADATA_URI);
        settings.put("zkTimeout", Site.SESSION_MILLIS);
        settings.put("bookiePort", Site.PORT);
        settings.put("advertisedAddress", Site.HOST);
        settings.put("allowLoopback", true);
        // Without this, a bookie listens on every address.
        settings.put("listeningInterface", NetworkInterface.getByInetAddress(InetAddress.getByName(Site.HOST)).getName());
        settings.put("journalDirectories", Site.DIR.resolve("journal"));
        settings.put("ledgerDirectories", Site.DIR.resolve("ledgers"));
        // By default, a bookie turns read-only on a machine whose disk is 95% full.
        settings.put("diskUsageThreshold", 0.9999);
        settings.put("diskUsageWarnThreshold", 0.9999);
        settings.put("diskUsageLwmThreshold", 0.9999);
        Main.main(new String[] {"--conf", Site.configFile(settings)});
    }
}
