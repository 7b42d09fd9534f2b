import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.helix.HelixAdmin;
import org.apache.helix.HelixManager;
import org.apache.helix.HelixManagerFactory;
import org.apache.helix.InstanceType;
import org.apache.helix.model.InstanceConfig;
import org.apache.helix.model.LiveInstance;
import org.apache.helix.model.MasterSlaveSMD;
import org.apache.helix.spectator.RoutingTableProvider;
import org.apache.helix.tools.ClusterSetup;

/** A dataset is a resource with one partition. The routing table, which watches keep fresh, tells its master. */
public final class Client extends Driver {
    static final String CLUSTER = "helix";

    // This is a field because its finalizer closes the connection that admin uses.
    private final ClusterSetup setup = new ClusterSetup(Site.ZOOKEEPER);
    private final HelixAdmin admin = setup.getClusterManagementTool();
    private final HelixManager spectator;
    private final RoutingTableProvider routes;

    public static void main(String[] args) throws Exception {
        Lines.serve(new Client());
    }

    private Client() throws Exception {
        setup.addCluster(CLUSTER, false);
        for (int member : Site.MEMBERS) {
            InstanceConfig instance = new InstanceConfig(String.valueOf(member));
            instance.setHostName(Site.HOST);
            instance.setPort(String.valueOf(member));
            admin.addInstance(CLUSTER, instance);
        }
        spectator = HelixManagerFactory.getZKHelixManager(CLUSTER, "client", InstanceType.SPECTATOR, Site.ZOOKEEPER);
        spectator.connect();
        routes = new RoutingTableProvider(spectator);
    }

    @Override
    void create(String dataset) {
        admin.addResource(CLUSTER, dataset, 1, MasterSlaveSMD.name, "SEMI_AUTO");
        admin.rebalance(CLUSTER, dataset, Site.MEMBERS.size());
    }

    @Override
    void write(String dataset, List<String> records) throws IOException {
        Lines.ask(master(dataset), "write", dataset, records);
    }

    @Override
    List<String> read(String dataset) throws IOException {
        return Lines.ask(master(dataset), "read", dataset, List.of());
    }

    @Override
    int holder(String role, String dataset) {
        if (role.equals("master")) {
            return master(dataset);
        }
        var accessor = spectator.getHelixDataAccessor();
        LiveInstance leader = accessor.getProperty(accessor.keyBuilder().controllerLeader());
        require(leader != null, "no controller leads");
        return Integer.parseInt(leader.getInstanceName());
    }

    /** Helix moves a master back to its preferred member, so only that state lasts. */
    @Override
    void requireSettled(List<String> datasets) throws IOException {
        for (int member : Site.MEMBERS) {
            // A member answers only once its participant and its controller have joined.
            Lines.ask(member, "ping", "", List.of());
        }
        for (String dataset : datasets) {
            String partition = dataset + "_0";
            List<String> preferred = admin.getResourceIdealState(CLUSTER, dataset).getPreferenceList(partition);
            Map<String, String> states = admin.getResourceExternalView(CLUSTER, dataset).getStateMap(partition);
            require(Map.of(preferred.get(0), "MASTER", preferred.get(1), "SLAVE").equals(states), dataset + " is " + states);
            require(master(dataset) == Integer.parseInt(preferred.get(0)), "the routing table lags for " + dataset);
        }
    }

    private int master(String dataset) {
        List<InstanceConfig> masters = routes.getInstancesForResource(dataset, dataset + "_0", "MASTER");
        require(masters.size() == 1, "the masters of " + dataset + " are " + masters);
        return Integer.parseInt(masters.get(0).getPort());
    }
}
