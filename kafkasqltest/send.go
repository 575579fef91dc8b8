package kafkasqltest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const sendTimeout = time.Minute

// Message is one Kafka message for [Cluster.Send].
type Message struct {
	// Key is nil for a message without one.
	Key []byte
	// Value is nil for a tombstone. An empty value is []byte{}.
	Value []byte
	// Headers keep their order, and may repeat a key.
	Headers []Header
	// Timestamp is kept to the millisecond. The zero value stands for now.
	Timestamp time.Time
	// Partition chooses the partition, as in new(2). If it is nil, a message with a
	// key goes where Java's client would put it, and any other to partition 0.
	Partition *int
}

// Header is one header of a [Message]. Its Value may be nil.
type Header struct {
	Key   string
	Value []byte
}

// Produce is [Cluster.Send] for messages that have only a value.
func (c *Cluster) Produce(topic string, values ...string) error {
	messages := make([]Message, len(values))
	for i, value := range values {
		messages[i].Value = []byte(value)
	}
	return c.Send(topic, messages...)
}

// Send writes the messages and waits for them. They keep their order within a partition.
func (c *Cluster) Send(topic string, messages ...Message) error {
	if err := c.send(topic, messages); err != nil {
		return fmt.Errorf("produce to %s: %w", topic, err)
	}
	return nil
}

func (c *Cluster) send(topic string, messages []Message) error {
	partitions := len(c.fake.PartitionInfos(topic))
	if partitions == 0 {
		return errors.New("no such topic; call CreateTopic first")
	}
	records := make([]*kgo.Record, len(messages))
	for i, m := range messages {
		var err error
		if records[i], err = m.record(topic, partitions); err != nil {
			return err
		}
	}
	// A client that was kept would not know of a topic that has grown or been created again.
	producer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer producer.Close()
	ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
	defer cancel()
	return producer.ProduceSync(ctx, records...).FirstErr()
}

func (m Message) record(topic string, partitions int) (*kgo.Record, error) {
	r := &kgo.Record{Topic: topic, Key: m.Key, Value: m.Value, Timestamp: m.Timestamp}
	for _, h := range m.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader(h))
	}
	switch {
	case m.Partition != nil:
		if *m.Partition < 0 || *m.Partition >= partitions {
			return nil, fmt.Errorf("there is no partition %d, only 0 to %d; nothing was written", *m.Partition, partitions-1)
		}
		r.Partition = int32(*m.Partition)
	case m.Key != nil:
		// Without a hasher, this partitioner hashes keys as Java's does.
		r.Partition = int32(kgo.StickyKeyPartitioner(nil).ForTopic(topic).Partition(r, partitions))
	}
	return r, nil
}
