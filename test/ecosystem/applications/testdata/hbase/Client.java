import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hbase.ClusterMetrics;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionLocator;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** A dataset is a table with one region. The client finds the master and hbase:meta through ZooKeeper. */
public final class Client extends Driver {
    private static final byte[] FAMILY = Bytes.toBytes("f");
    private static final byte[] COLUMN = Bytes.toBytes("record");

    private final Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create());
    private final Admin admin = connection.getAdmin();

    public static void main(String[] args) throws Exception {
        Lines.serve(new Client());
    }

    private Client() throws IOException {}

    @Override
    void create(String dataset) throws IOException {
        admin.createTable(TableDescriptorBuilder.newBuilder(TableName.valueOf(dataset))
                .setColumnFamily(ColumnFamilyDescriptorBuilder.of(FAMILY)).build());
    }

    @Override
    void write(String dataset, List<String> records) throws IOException {
        try (Table table = connection.getTable(TableName.valueOf(dataset))) {
            table.put(records.stream().map(Bytes::toBytes).map(row -> new Put(row).addColumn(FAMILY, COLUMN, row)).toList());
        }
    }

    @Override
    List<String> read(String dataset) throws IOException {
        List<String> records = new ArrayList<>();
        try (Table table = connection.getTable(TableName.valueOf(dataset)); ResultScanner rows = table.getScanner(FAMILY)) {
            for (Result row : rows) {
                records.add(Bytes.toString(row.getValue(FAMILY, COLUMN)));
            }
        }
        return records;
    }

    @Override
    int holder(String role, String dataset) throws IOException {
        if (role.equals("master")) {
            return admin.getClusterMetrics().getMasterName().getPort();
        }
        try (RegionLocator regions = connection.getRegionLocator(TableName.valueOf(dataset))) {
            return regions.getRegionLocation(new byte[0], true).getPort();
        }
    }

    @Override
    void requireSettled(List<String> datasets) throws IOException {
        ClusterMetrics cluster = admin.getClusterMetrics();
        require(cluster.getBackupMasterNames().size() == Member.MASTERS - 1, "the standby master is missing");
        require(cluster.getLiveServerMetrics().size() == Site.MEMBERS.size() - Member.MASTERS, "a region server is missing");
        require(cluster.getRegionStatesInTransition().isEmpty(), "regions are in transition");
        for (String dataset : datasets) {
            require(admin.isTableAvailable(TableName.valueOf(dataset)), dataset + " is not available");
        }
    }
}
