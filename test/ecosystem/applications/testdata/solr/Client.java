import java.io.InputStream;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.apache.solr.client.solrj.SolrQuery;
import org.apache.solr.client.solrj.impl.CloudHttp2SolrClient;
import org.apache.solr.client.solrj.impl.CloudSolrClient;
import org.apache.solr.client.solrj.request.CollectionAdminRequest;
import org.apache.solr.common.SolrInputDocument;
import org.apache.solr.common.cloud.ClusterState;
import org.apache.solr.common.cloud.Replica;
import org.apache.solr.common.cloud.SolrZkClient;

/** A dataset is a collection with one shard and a replica on each node. SolrJ finds them through ZooKeeper. */
public final class Client extends Driver {
    private static final String CONFIG_SET = "records";
    private static final int ALL_ROWS = 1_000_000;

    private final CloudSolrClient solr =
            new CloudHttp2SolrClient.Builder(List.of(Site.ZOOKEEPER.split(",")), Optional.empty()).build();

    public static void main(String[] args) throws Exception {
        try (SolrZkClient zk = new SolrZkClient.Builder().withUrl(Site.ZOOKEEPER).withConnTimeOut(1, TimeUnit.MINUTES).build()) {
            for (String file : List.of("solrconfig.xml", "schema.xml")) {
                try (InputStream text = Client.class.getResourceAsStream(file)) {
                    zk.makePath("/configs/" + CONFIG_SET + "/" + file, text.readAllBytes(), true);
                }
            }
        }
        Lines.serve(new Client());
    }

    @Override
    void create(String dataset) throws Exception {
        var response = CollectionAdminRequest.createCollection(dataset, CONFIG_SET, 1, Site.MEMBERS.size()).process(solr);
        require(response.isSuccess(), response.toString());
    }

    @Override
    void write(String dataset, List<String> records) throws Exception {
        solr.add(dataset, records.stream().map(record -> new SolrInputDocument("id", record)).toList());
    }

    @Override
    List<String> read(String dataset) throws Exception {
        solr.commit(dataset);
        var documents = solr.query(dataset, new SolrQuery("*:*").setRows(ALL_ROWS)).getResults();
        return documents.stream().map(document -> (String) document.get("id")).toList();
    }

    @Override
    int holder(String role, String dataset) throws Exception {
        String node = role.equals("overseer")
                ? (String) new CollectionAdminRequest.OverseerStatus().process(solr).getResponse().get("leader")
                : solr.getClusterState().getCollection(dataset).getLeader("shard1").getNodeName();
        // A node's name has the form host:port_solr.
        return Integer.parseInt(node.split("[:_]")[1]);
    }

    @Override
    void requireSettled(List<String> datasets) {
        ClusterState state = solr.getClusterState();
        require(state.getLiveNodes().size() == Site.MEMBERS.size(), "the live nodes are " + state.getLiveNodes());
        for (String dataset : datasets) {
            List<Replica> replicas = state.getCollection(dataset).getReplicas();
            long nodes = replicas.stream().filter(r -> r.isActive(state.getLiveNodes())).map(Replica::getNodeName).distinct().count();
            require(nodes == Site.MEMBERS.size(), "the replicas are " + replicas);
        }
    }
}
