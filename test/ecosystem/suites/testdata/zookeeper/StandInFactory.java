package suites;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.Properties;
import org.apache.zookeeper.server.ServerCnxn;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;
import org.apache.zookeeper.server.persistence.FileTxnSnapLog;

/** Stands in for the owner of the client port. Given a ZooKeeperServer, it starts a process with its settings. */
public final class StandInFactory extends ServerCnxnFactory {
    private InetSocketAddress address;
    private int maxClientCnxns;
    private volatile ServerProcess process;

    @Override
    public void configure(InetSocketAddress wanted, int maxClientCnxns, int backlog, boolean secure)
            throws IOException {
        this.address = new InetSocketAddress(wanted.getAddress(), ServerProcess.fixedPort(wanted.getPort()));
        this.maxClientCnxns = maxClientCnxns;
        this.secure = secure;
    }

    @Override
    public void startup(ZooKeeperServer server, boolean startServer) throws IOException {
        Properties config = new Properties();
        config.put("tickTime", String.valueOf(server.getTickTime()));
        config.put("minSessionTimeout", String.valueOf(server.getMinSessionTimeout()));
        config.put("maxSessionTimeout", String.valueOf(server.getMaxSessionTimeout()));
        addClientPort(config);
        Shells.add(server, launch(config, server.getTxnLogFactory()));
        zkServer = server;
    }

    void addClientPort(Properties config) {
        String port = secure ? "secureClientPort" : "clientPort";
        config.put(port, String.valueOf(address.getPort()));
        if (!address.getAddress().isAnyLocalAddress()) {
            config.put(port + "Address", address.getAddress().getHostAddress());
        }
    }

    /** Adds the directories to config, and starts a process with it. */
    ServerProcess launch(Properties config, FileTxnSnapLog files) throws IOException {
        config.put("maxClientCnxns", String.valueOf(Math.max(0, maxClientCnxns)));
        config.put("dataDir", files.getSnapDir().getParent());
        config.put("dataLogDir", files.getDataLogDir().getParent());
        process = ServerProcess.start(config, address);
        return process;
    }

    @Override
    public void shutdown() {
        if (process != null) {
            process.stop();
        }
    }

    @Override
    public void join() {
        if (process != null) {
            process.awaitEnd();
        }
    }

    @Override
    public int getLocalPort() {
        return address.getPort();
    }

    @Override
    public InetSocketAddress getLocalAddress() {
        return address;
    }

    @Override
    public void start() {
        throw Shells.reachedInto("ServerCnxnFactory.start");
    }

    @Override
    public void reconfigure(InetSocketAddress address) {
        throw Shells.reachedInto("ServerCnxnFactory.reconfigure");
    }

    @Override
    public void closeAll(ServerCnxn.DisconnectReason reason) {
        throw Shells.reachedInto("ServerCnxnFactory.closeAll");
    }

    @Override
    public int getMaxClientCnxnsPerHost() {
        throw Shells.reachedInto("ServerCnxnFactory.getMaxClientCnxnsPerHost");
    }

    @Override
    public void setMaxClientCnxnsPerHost(int max) {
        throw Shells.reachedInto("ServerCnxnFactory.setMaxClientCnxnsPerHost");
    }

    @Override
    public int getSocketListenBacklog() {
        throw Shells.reachedInto("ServerCnxnFactory.getSocketListenBacklog");
    }

    @Override
    public int getNumAliveConnections() {
        throw Shells.reachedInto("ServerCnxnFactory.getNumAliveConnections");
    }

    @Override
    public Iterable<ServerCnxn> getConnections() {
        throw Shells.reachedInto("ServerCnxnFactory.getConnections");
    }

    @Override
    public Iterable<Map<String, Object>> getAllConnectionInfo(boolean brief) {
        throw Shells.reachedInto("ServerCnxnFactory.getAllConnectionInfo");
    }

    @Override
    public void resetAllConnectionStats() {
        throw Shells.reachedInto("ServerCnxnFactory.resetAllConnectionStats");
    }
}
