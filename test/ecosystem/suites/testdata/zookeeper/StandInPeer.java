package suites;

import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.util.Properties;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.quorum.QuorumPeer;
import org.apache.zookeeper.server.quorum.QuorumPeer.ServerState;
import org.apache.zookeeper.server.quorum.QuorumPeerConfig;
import org.apache.zookeeper.server.quorum.flexible.QuorumVerifier;
import org.objenesis.ObjenesisHelper;

/** Does the work of a QuorumPeer with a process. */
public final class StandInPeer {
    private static final String MEMBERSHIP = "membership:";

    private StandInPeer() {}

    public static void start(QuorumPeer peer, ServerCnxnFactory factory) throws IOException {
        if (!(factory instanceof StandInFactory standIn)) {
            throw Witness.javaServer();
        }
        QuorumVerifier members = peer.getQuorumVerifier();
        Properties config = parse(members.toString());
        // Only a dynamic file may have a version.
        config.remove("version");
        // QuorumBase gives its five voters an oracle, which Apache asks only when there are two.
        if (members.getOraclePath() != null && members.getVotingMembers().size() <= 2) {
            config.put("oraclePath", members.getOraclePath());
        }
        if (peer.getClientAddress() == null) {
            standIn.addClientPort(config);
        }
        config.put("tickTime", String.valueOf(peer.getTickTime()));
        config.put("initLimit", String.valueOf(peer.getInitLimit()));
        config.put("syncLimit", String.valueOf(peer.getSyncLimit()));
        config.put("localSessionsEnabled", String.valueOf(peer.areLocalSessionsEnabled()));
        config.put("localSessionsUpgradingEnabled", String.valueOf(peer.isLocalSessionsUpgradingEnabled()));
        config.put("reconfigEnabled", String.valueOf(peer.isReconfigEnabled()));
        config.put("standaloneEnabled", String.valueOf(QuorumPeerConfig.isStandaloneEnabled()));
        Files.writeString(
                peer.getTxnFactory().getSnapDir().toPath().resolveSibling("myid"), String.valueOf(peer.getMyId()));
        Shells.add(peer, standIn.launch(config, peer.getTxnFactory()));
    }

    public static ServerState state(QuorumPeer peer) {
        return switch (mode(peer)) {
            case "leader" -> ServerState.LEADING;
            case "follower" -> ServerState.FOLLOWING;
            case "observer" -> ServerState.OBSERVING;
            default -> ServerState.LOOKING;
        };
    }

    /** Returns the membership that the peer's process reports, which a reconfig may have changed. */
    public static QuorumVerifier membership(QuorumPeer peer) throws IOException, QuorumPeerConfig.ConfigException {
        String conf = Shells.process(peer).ask("conf");
        int start = conf.indexOf(MEMBERSHIP);
        if (start < 0) {
            throw Shells.reachedInto("the membership of a peer that does not serve");
        }
        Properties lines = parse(conf.substring(start + MEMBERSHIP.length()));
        return QuorumPeerConfig.parseDynamicConfig(lines, peer.getElectionType(), false, false, null);
    }

    /** Returns a shell of the given type if the peer's process has the role, or else null. */
    public static Object role(QuorumPeer peer, String role, Class<?> type) {
        if (!mode(peer).equals(role)) {
            return null;
        }
        Object shell = ObjenesisHelper.newInstance(type);
        Shells.add(shell, Shells.process(peer));
        return shell;
    }

    private static Properties parse(String text) throws IOException {
        Properties lines = new Properties();
        lines.load(new StringReader(text));
        return lines;
    }

    private static String mode(QuorumPeer peer) {
        return peer.isAlive() ? Shells.process(peer).mode() : "";
    }
}
