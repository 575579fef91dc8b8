// Package kafkasqltest runs a Kafka cluster and a schema registry inside the
// process, for tests and demos. They keep everything in memory, listen on
// loopback and start in milliseconds.
//
//	cluster := kafkasqltest.New(t)
//	cluster.CreateTopic("orders", 1)
//	cluster.Produce("orders", `{"id": 1}`, `{"id": 2}`)
//	db, err := sql.Open("kafka", cluster.DSN())
//
// [Cluster.Send] also sets keys, headers, timestamps and partitions, and
// [Cluster.Committed] tells how far a group has come.
//
// The brokers are franz-go's kfake and the registry is its srfake.
package kafkasqltest

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// Cluster is a running embedded cluster. It is safe for concurrent use.
type Cluster struct {
	fake     *kfake.Cluster
	registry *srfake.Registry
	closed   sync.Once
}

// Start starts a cluster, which the caller must close. It has one broker
// unless the options say otherwise.
func Start(opts ...kfake.Opt) (*Cluster, error) {
	fake, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, opts...)...)
	if err != nil {
		return nil, fmt.Errorf("start the embedded cluster: %w", err)
	}
	return &Cluster{fake: fake, registry: srfake.New()}, nil
}

// New starts a cluster that is closed when the test ends.
func New(t testing.TB, opts ...kfake.Opt) *Cluster {
	t.Helper()
	c, err := Start(opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Brokers returns the brokers' addresses.
func (c *Cluster) Brokers() []string { return c.fake.ListenAddrs() }

// RegistryURL returns the schema registry's address.
func (c *Cluster) RegistryURL() string { return c.registry.URL() }

// DSN returns a connection string for the cluster and its registry. More
// properties can follow it after a semicolon.
func (c *Cluster) DSN() string {
	return "BootstrapServers=" + strings.Join(c.Brokers(), ",") + ";RegistryUrl=" + c.RegistryURL()
}

// CreateTopic creates a topic. Each config is one of Kafka's topic settings,
// such as "cleanup.policy=compact".
func (c *Cluster) CreateTopic(name string, partitions int, config ...string) error {
	settings := make(map[string]string, len(config))
	for _, setting := range config {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return fmt.Errorf("create topic %s: the setting %q is not name=value", name, setting)
		}
		settings[key] = value
	}
	if err := c.fake.CreateTopic(name, int32(partitions), settings); err != nil {
		return fmt.Errorf("create topic %s: %w", name, err)
	}
	return nil
}

// Committed returns a group's committed offsets in a topic, by partition. Each is
// the offset of the next message to read. A partition with no commit is left out, so
// the map is empty for an unknown group, and for a share group.
func (c *Cluster) Committed(group, topic string) map[int]int64 {
	offsets := map[int]int64{}
	if info := c.fake.GroupInfo(group); info != nil {
		for partition, commit := range info.Commits[topic] {
			offsets[int(partition)] = commit.Offset
		}
	}
	return offsets
}

// Fake returns the brokers themselves, to inject faults or to force compaction.
func (c *Cluster) Fake() *kfake.Cluster { return c.fake }

// FakeRegistry returns the registry itself, to register schemas or inject faults.
func (c *Cluster) FakeRegistry() *srfake.Registry { return c.registry }

// Close stops the cluster and the registry. It may be called more than once.
func (c *Cluster) Close() {
	c.closed.Do(func() {
		c.registry.Close()
		c.fake.Close()
	})
}
