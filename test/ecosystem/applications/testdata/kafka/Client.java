import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** A dataset is a topic with two partitions, each on both brokers. The producer waits for all replicas in sync. */
public final class Client extends Driver {
    private static final int PARTITIONS = 2;
    private static final Duration READ_TIME = Duration.ofMinutes(1);

    private final Map<String, Object> config = Map.of("bootstrap.servers",
            Site.MEMBERS.stream().map(port -> Site.HOST + ":" + port).collect(Collectors.joining(",")));
    private final Admin admin = Admin.create(config);
    private final KafkaProducer<String, String> producer =
            new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());

    public static void main(String[] args) throws Exception {
        Lines.serve(new Client());
    }

    @Override
    void create(String dataset) throws Exception {
        admin.createTopics(List.of(new NewTopic(dataset, PARTITIONS, (short) Site.MEMBERS.size()))).all().get();
    }

    @Override
    void write(String dataset, List<String> records) throws Exception {
        List<Future<?>> acknowledgements = new ArrayList<>();
        for (int i = 0; i < records.size(); i++) {
            acknowledgements.add(producer.send(new ProducerRecord<>(dataset, i % PARTITIONS, null, records.get(i))));
        }
        for (Future<?> acknowledgement : acknowledgements) {
            acknowledgement.get();
        }
    }

    @Override
    List<String> read(String dataset) {
        var partitions = IntStream.range(0, PARTITIONS).mapToObj(i -> new TopicPartition(dataset, i)).toList();
        List<String> records = new ArrayList<>();
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            Instant deadline = Instant.now().plus(READ_TIME);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                require(Instant.now().isBefore(deadline), "the consumer did not reach " + ends);
                consumer.poll(Duration.ofMillis(100)).forEach(record -> records.add(record.value()));
            }
        }
        return records;
    }

    @Override
    int holder(String role, String dataset) throws Exception {
        if (role.equals("controller")) {
            return admin.describeCluster().controller().get().port();
        }
        return partitions(dataset).get(0).leader().port();
    }

    @Override
    void requireSettled(List<String> datasets) throws Exception {
        var brokers = admin.describeCluster().nodes().get();
        require(brokers.size() == Site.MEMBERS.size(), "the brokers are " + brokers);
        for (String dataset : datasets) {
            for (TopicPartitionInfo partition : partitions(dataset)) {
                require(partition.isr().size() == brokers.size(), dataset + " has " + partition);
            }
        }
    }

    private List<TopicPartitionInfo> partitions(String topic) throws Exception {
        return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions();
    }
}
