import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.StaleMemberEpochException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Is a member of groups, with group.protocol=consumer, until standard input is closed.
 *
 * <p>The arguments are the brokers and then, for each group, GROUP:TOPIC or GROUP:TOPIC:OUTPUT.
 * With an output it copies the topic's rows there and commits. Without one it only holds partitions.
 * It prints "GROUP has [0, 1]" when its partitions change, and "GROUP failed ..." if it gives up.
 */
public class JavaMember {
  static volatile boolean running = true;

  public static void main(String[] args) throws Exception {
    for (int i = 1; i < args.length; i++) {
      String[] job = args[i].split(":");
      new Thread(() -> {
        try {
          serve(args[0], job[0], job[1], job.length > 2 ? job[2] : null);
        } catch (Exception e) {
          System.out.println(job[0] + " failed " + e);
        }
      }).start();
    }
    System.in.readAllBytes();
    running = false;
  }

  static void serve(String brokers, String group, String topic, String output) throws Exception {
    Map<String, Object> reading = Map.of(
        "bootstrap.servers", brokers, "group.id", group, "group.protocol", "consumer",
        "enable.auto.commit", false, "auto.offset.reset", "earliest", "max.poll.records", 8,
        "metadata.max.age.ms", 1000, "fetch.max.wait.ms", 100);
    // When a leader changes under its first batches, Java's idempotent producer can retry one until
    // it times out (KAFKA-18202). These rows may be repeated, so it does without.
    Map<String, Object> writing = Map.of("bootstrap.servers", brokers, "metadata.max.age.ms", 1000, "enable.idempotence", false);
    try (var consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer());
        var producer = output == null ? null : new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer())) {
      consumer.subscribe(List.of(topic));
      List<Integer> shown = List.of();
      while (running) {
        ConsumerRecords<String, String> records = consumer.poll(Duration.ofMillis(100));
        List<Integer> partitions = consumer.assignment().stream().map(tp -> tp.partition()).sorted().toList();
        if (!partitions.equals(shown)) {
          System.out.println(group + " has " + partitions);
          shown = partitions;
        }
        if (producer != null && !records.isEmpty()) {
          copy(records, producer, output);
          commit(consumer, records);
        }
      }
    }
  }

  static void copy(ConsumerRecords<String, String> records, KafkaProducer<String, String> producer, String output)
      throws Exception {
    List<Future<?>> sent = new ArrayList<>();
    for (ConsumerRecord<String, String> record : records) {
      for (String row : record.value().split("\n")) {
        sent.add(producer.send(new ProducerRecord<>(output, row.replace("}", ",\"attempt\":1,\"java\":true}"))));
      }
    }
    for (Future<?> outcome : sent) {
      outcome.get();
    }
  }

  static void commit(KafkaConsumer<String, String> consumer, ConsumerRecords<String, String> records) {
    while (running) {
      try {
        consumer.commitSync(records.nextOffsets());
        return;
      } catch (RetriableException | StaleMemberEpochException e) {
        // A broker is down, or the member's epoch has just changed.
      } catch (CommitFailedException e) {
        return; // the partitions' next owner repeats the rows
      }
    }
  }
}
