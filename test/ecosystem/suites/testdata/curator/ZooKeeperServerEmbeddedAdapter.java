package org.apache.curator.test;

import java.net.InetSocketAddress;
import java.util.Properties;
import org.apache.zookeeper.server.quorum.QuorumPeerConfig;
import suites.ServerProcess;

/** Stands in for Curator's class of this name, through which TestingServer and TestingCluster start each server. */
public class ZooKeeperServerEmbeddedAdapter implements ZooKeeperMainFace {
    private volatile ServerProcess server;
    private volatile int port;

    @Override
    public void start(QuorumPeerConfigBuilder builder) {
        try {
            Properties config = new Properties();
            // Tests set these two through static methods, which a server inside the JVM would share.
            config.setProperty("reconfigEnabled", String.valueOf(QuorumPeerConfig.isReconfigEnabled()));
            config.setProperty("standaloneEnabled", String.valueOf(QuorumPeerConfig.isStandaloneEnabled()));
            builder.buildProperties().forEach((key, value) -> config.setProperty(key.toString(), value.toString()));
            port = ServerProcess.fixedPort(Integer.parseInt(config.getProperty("clientPort")));
            config.setProperty("clientPort", String.valueOf(port));
            config.setProperty("4lw.commands.whitelist", "*");
            server = ServerProcess.start(config, new InetSocketAddress(builder.getInstanceSpec().getHostname(), port));
        } catch (Exception failure) {
            throw new FailedServerStartException(failure);
        }
    }

    @Override
    public int getClientPort() {
        return port;
    }

    @Override
    public void kill() {
        if (server != null) {
            server.kill();
        }
    }

    @Override
    public void close() {
        if (server != null) {
            server.stop();
        }
    }
}
