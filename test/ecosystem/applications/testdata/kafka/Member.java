import java.util.HashMap;
import java.util.Map;
import kafka.Kafka;

/** A broker in ZooKeeper mode, started by Kafka's own main method. Its id is its port. */
public final class Member {
    public static void main(String[] args) throws Exception {
        Map<String, Object> settings = new HashMap<>();
        settings.put("zookeeper.connect", Site.ZOOKEEPER);
        settings.put("zookeeper.session.timeout.ms", Site.SESSION_MILLIS);
        settings.put("zookeeper.connection.timeout.ms", 60_000);
        settings.put("broker.id", Site.PORT);
        settings.put("broker.id.generation.enable", false);
        settings.put("listeners", "PLAINTEXT://" + Site.HOST + ":" + Site.PORT);
        settings.put("log.dirs", Site.DIR.resolve("logs"));
        settings.put("log.cleaner.enable", false);
        settings.put("auto.create.topics.enable", false);
        // The test takes any change of a partition's leader for a failover.
        settings.put("auto.leader.rebalance.enable", false);
        Kafka.main(new String[] {Site.configFile(settings)});
    }
}
