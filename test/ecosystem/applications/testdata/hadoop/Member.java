import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ha.ActiveStandbyElector;
import org.apache.hadoop.util.curator.ZKCuratorManager;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooDefs;

/**
 * One of a pair that works like YARN's ResourceManagers. Hadoop's elector makes one of them active,
 * and only that one serves. It keeps its state in ZooKeeper, with Hadoop's fenced transactions.
 */
public final class Member implements ActiveStandbyElector.ActiveStandbyElectorCallback, Lines.Handler {
    private static final String STATE = "/state";
    private static final String FENCE = STATE + "/fence";
    private static final int ELECTOR_RETRIES = 100;

    private final ZKCuratorManager store;
    private volatile String status = "neutral";

    public static void main(String[] args) throws Exception {
        Member member = new Member();
        ActiveStandbyElector elector = new ActiveStandbyElector(Site.ZOOKEEPER, Site.SESSION_MILLIS, "/election",
                ZooDefs.Ids.OPEN_ACL_UNSAFE, List.of(), member, ELECTOR_RETRIES, null);
        elector.ensureParentZNode();
        elector.joinElection(String.valueOf(Site.PORT).getBytes(StandardCharsets.UTF_8));
        Lines.serve(member);
    }

    private Member() throws Exception {
        Configuration conf = new Configuration();
        conf.set("hadoop.zk.address", Site.ZOOKEEPER);
        conf.setInt("hadoop.zk.timeout-ms", Site.SESSION_MILLIS);
        store = new ZKCuratorManager(conf);
        store.start();
        // Both members may do this at once, which Curator's call allows for.
        store.getCurator().create().idempotent().forPath(STATE, new byte[0]);
    }

    @Override
    public List<String> answer(String command, List<String> arguments) throws Exception {
        if (command.equals("status")) {
            return List.of(status);
        }
        Driver.require(status.equals("active"), "this member is " + status);
        String dataset = STATE + "/" + arguments.get(0);
        switch (command) {
            case "create" -> create(dataset);
            case "write" -> {
                for (String record : arguments.subList(1, arguments.size())) {
                    create(dataset + "/" + record);
                }
            }
            case "read" -> {
                // This member may be connected to a server that lags behind the last active one's.
                store.getCurator().sync().forPath(dataset);
                return store.getChildren(dataset);
            }
            default -> throw new IllegalArgumentException("no such command: " + command);
        }
        return List.of();
    }

    private void create(String path) throws Exception {
        store.safeCreate(path, new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT,
                ZooDefs.Ids.OPEN_ACL_UNSAFE, FENCE);
    }

    @Override
    public void becomeActive() {
        status = "active";
    }

    @Override
    public void becomeStandby() {
        status = "standby";
    }

    @Override
    public void enterNeutralMode() {
        status = "neutral";
    }

    @Override
    public void notifyFatalError(String message) {
        System.err.println(message);
        Runtime.getRuntime().halt(1);
    }

    /** The test has killed the old active member, so there is nothing left to fence. */
    @Override
    public void fenceOldActive(byte[] oldActive) {}
}
