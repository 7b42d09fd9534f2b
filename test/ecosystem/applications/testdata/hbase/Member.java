import org.apache.hadoop.hbase.master.HMaster;
import org.apache.hadoop.hbase.regionserver.HRegionServer;

/** The first two members are masters, and the others region servers. HBase's own main methods start them. */
public final class Member {
    static final int MASTERS = 2;

    public static void main(String[] args) {
        String[] start = {"start"};
        if (Site.MEMBERS.indexOf(Site.PORT) < MASTERS) {
            HMaster.main(start);
        } else {
            HRegionServer.main(start);
        }
    }
}
