// Package testkit lets one test suite run on the embedded cluster and on real
// Kafka, and holds the helpers that tests share.
package testkit

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/kafkasql/kafkasql/kafkasqltest"
)

// Kit is one test's view of a cluster. Its methods fail the test on any error.
type Kit struct {
	Brokers []string
	Cluster *kafkasqltest.Cluster // nil on real Kafka
	Client  *kgo.Client           // writes to the partition that a record names
	Admin   *kadm.Client

	t        testing.TB
	mu       sync.Mutex
	topics   []string
	registry *srfake.Registry
}

// New uses the real cluster in KAFKASQL_TEST_BROKERS, or else an embedded one.
func New(t testing.TB) *Kit {
	t.Helper()
	if brokers := os.Getenv("KAFKASQL_TEST_BROKERS"); brokers != "" {
		return On(t, strings.Split(brokers, ",")...)
	}
	return Fake(t)
}

// Real is New for tests that mean nothing without real Kafka.
func Real(t testing.TB) *Kit {
	t.Helper()
	if os.Getenv("KAFKASQL_TEST_BROKERS") == "" {
		t.Fatal("this test needs real Kafka: export KAFKASQL_TEST_BROKERS=$(scripts/kafka start)")
	}
	return New(t)
}

// Fake always uses an embedded cluster, for tests that inject faults.
func Fake(t testing.TB, opts ...kfake.Opt) *Kit {
	t.Helper()
	cluster := kafkasqltest.New(t, opts...)
	k := On(t, cluster.Brokers()...)
	k.Cluster, k.registry = cluster, cluster.FakeRegistry()
	return k
}

// On uses the cluster at the given addresses.
func On(t testing.TB, brokers ...string) *Kit {
	t.Helper()
	k := &Kit{Brokers: brokers, t: t}
	k.Client = k.NewClient()
	k.Admin = kadm.NewClient(k.Client)
	t.Cleanup(k.cleanUp)
	return k
}

func (k *Kit) cleanUp() {
	if k.Cluster != nil {
		return
	}
	if k.registry != nil {
		k.registry.Close()
	}
	if len(k.topics) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		if _, err := k.Admin.DeleteTopics(ctx, k.topics...); err != nil {
			k.t.Logf("topics left behind: %v", err)
		}
	}
}

// NewClient returns a client that is closed when the test ends. Unless the
// options say otherwise, it writes to the partition that a record names.
func (k *Kit) NewClient(opts ...kgo.Opt) *kgo.Client {
	k.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(k.Brokers...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.RequestRetries(600),
		kgo.UnknownTopicRetries(600),
	}, opts...)...)
	if err != nil {
		k.t.Fatal(err)
	}
	k.t.Cleanup(client.Close)
	return client
}

// DSN returns a connection string for the brokers, followed by the given
// Name=Value properties. It names no registry.
func (k *Kit) DSN(extra ...string) string {
	return strings.Join(append([]string{"BootstrapServers=" + strings.Join(k.Brokers, ",")}, extra...), ";")
}

// Name returns a name for a topic or group that no other test has, and that
// needs no quotes in SQL.
func (k *Kit) Name(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:12])
}

// Topic creates a topic with a fresh name. Each config is "name=value".
func (k *Kit) Topic(partitions int, config ...string) string {
	k.t.Helper()
	return k.NamedTopic(k.Name("t"), partitions, config...)
}

// NamedTopic creates a topic, waits until every partition has a leader that
// answers, and removes it when the test ends. It returns the name.
func (k *Kit) NamedTopic(name string, partitions int, config ...string) string {
	k.t.Helper()
	settings := make(map[string]*string, len(config))
	for _, setting := range config {
		key, value, _ := strings.Cut(setting, "=")
		settings[key] = &value
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	created, err := k.Admin.CreateTopic(ctx, int32(partitions), -1, settings, name)
	if err != nil {
		k.t.Fatalf("create topic %s: %v", name, err)
	}
	k.mu.Lock()
	k.topics = append(k.topics, name)
	k.mu.Unlock()
	k.awaitID(ctx, name, created.ID)
	k.awaitLeaders(ctx, name, partitions)
	return name
}

// awaitID waits for a broker that may still serve a deleted topic of the same name.
func (k *Kit) awaitID(ctx context.Context, topic string, id kadm.TopicID) {
	k.t.Helper()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	Eventually(k.t, "topic "+topic+" has its id", func() bool {
		response, err := request.RequestWith(ctx, k.Client)
		return err == nil && response.Topics[0].TopicID == id
	})
}

func (k *Kit) awaitLeaders(ctx context.Context, topic string, partitions int) {
	k.t.Helper()
	Eventually(k.t, "topic "+topic+" has its leaders", func() bool {
		ends, err := k.Admin.ListEndOffsets(ctx, topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == partitions
	})
}

// Send writes one message without a key for each value, in order.
func (k *Kit) Send(topic string, partition int32, values ...string) {
	k.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}
	}
	k.SendRecords(records...)
}

// SendRecords writes the records and waits for them. Their offsets are filled in.
func (k *Kit) SendRecords(records ...*kgo.Record) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if err := k.Client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		k.t.Fatalf("produce: %v", err)
	}
}

// Committed returns a group's offsets in a topic, by partition, once no
// transaction is about to change them. An unknown group has none.
func (k *Kit) Committed(group, topic string) map[int32]int64 {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var fetched kadm.OffsetResponses
	Eventually(k.t, "the offsets of "+group+" are stable", func() bool {
		var err error
		fetched, err = k.Admin.FetchOffsets(kadm.RequireStable(ctx), group)
		if err == nil {
			err = fetched.Error()
		}
		if err != nil && !kerr.IsRetriable(err) && !errors.Is(err, kerr.GroupIDNotFound) {
			k.t.Fatalf("fetch the offsets of %s: %v", group, err)
		}
		return !kerr.IsRetriable(err)
	})
	offsets := map[int32]int64{}
	for partition, offset := range fetched[topic] {
		if offset.At >= 0 {
			offsets[partition] = offset.At
		}
	}
	return offsets
}

// Registry returns the address of this kit's own schema registry.
func (k *Kit) Registry() string { return k.FakeRegistry().URL() }

// FakeRegistry returns the registry behind Registry.
func (k *Kit) FakeRegistry() *srfake.Registry {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.registry == nil {
		k.registry = srfake.New()
	}
	return k.registry
}
