package kafka_test

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestNewClientNeedsServers(t *testing.T) {
	_, err := kafka.NewClient(new(config.Default()), kafka.Extras{})
	kafkatest.WantKind(t, err, sqlerr.InvalidArgument, "BootstrapServers")
}

func TestRefusedConnectionDoesNotWaitForTimeout(t *testing.T) {
	t.Parallel()
	port := testkit.FreePorts(t, 2)
	c := kafkatest.ClientFor(t, fmt.Sprintf("BootstrapServers=127.0.0.1:%d,127.0.0.1:%d", port, port+1), kafka.Extras{})
	kafkatest.WantKind(t, c.Ping(t.Context()), sqlerr.Connection, "cannot connect to broker 127.0.0.1:", "refused", "BootstrapServers")
}

func TestOneLiveSeedIsEnough(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	port := testkit.FreePorts(t, 2)
	c := kafkatest.ClientFor(t, fmt.Sprintf("BootstrapServers=127.0.0.1:%d,127.0.0.1:%d,%s", port, port+1, k.Brokers[0]), kafka.Extras{})
	kafkatest.WantNoError(t, c.Ping(t.Context()))
}

func TestUnreachableAdvertisedAddressIsNamed(t *testing.T) {
	t.Parallel()
	k := testkit.Fake(t)
	topic := k.Topic(1)
	// Only the seed's name leads to the broker, as with a port mapped into a container.
	closed := fmt.Sprint("127.0.0.1:", testkit.FreePort(t))
	c := kafkatest.ClientFor(t, "BootstrapServers=seed:1", kafka.Extras{Dialer: func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == "seed:1" {
			return new(net.Dialer).DialContext(ctx, network, k.Brokers[0])
		}
		return new(net.Dialer).DialContext(ctx, network, closed)
	}})
	_, err := c.PartitionInfo(t.Context(), []string{topic})
	kafkatest.WantKind(t, err, sqlerr.Connection, k.Brokers[0], "advertised.listeners")
}

func TestClusterThatWentAwayIsWaitedFor(t *testing.T) {
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.NumBrokers(1))
	kafkatest.WantNoError(t, err)
	address := fake.ListenAddrs()[0]
	link := new(kafkatest.FaultyLink)
	c := kafkatest.ClientFor(t, "Timeout=1;BootstrapServers="+address, kafka.Extras{Dialer: link.Dial})
	defer fake.Close()
	testkit.Eventually(t, "the cluster answers", func() bool { return c.Ping(t.Context()) == nil })

	link.Plan(kmsg.Metadata, kafkatest.RequestLost)
	started := time.Now()
	kafkatest.WantKind(t, c.Ping(t.Context()), sqlerr.Timeout, address)
	if waited := time.Since(started); waited < time.Second {
		t.Errorf("gave up after %v", waited)
	}
}

func TestRetry(t *testing.T) {
	t.Parallel()
	c := kafkatest.ClientFor(t, "BootstrapServers=unused", kafka.Extras{})
	tries := 0
	kafkatest.WantNoError(t, c.Retry(t.Context(), func(context.Context) error {
		tries++
		if tries < 3 {
			return kerr.NotLeaderForPartition
		}
		return nil
	}))
	kafkatest.WantKind(t, c.Retry(t.Context(), func(context.Context) error { return kerr.GroupAuthorizationFailed }), sqlerr.Permission, "group")

	ctx, cancel := context.WithCancel(t.Context())
	err := c.Retry(ctx, func(context.Context) error { cancel(); return kerr.NotLeaderForPartition })
	kafkatest.WantKind(t, err, context.Canceled)
}

func TestTopicLifeCycle(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	c, ctx, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), t.Context(), k.Name("made")
	kafkatest.WantNoError(t, c.CreateTopic(ctx, topic, 2, 0, map[string]string{"cleanup.policy": "compact"}))
	kafkatest.WantKind(t, c.CreateTopic(ctx, topic, 2, 0, nil), sqlerr.Broker, "already exists")
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, produce.Record{Topic: topic, Partition: 1, Key: []byte("k")}))

	topics, err := c.Topics(ctx)
	if err != nil || !slices.Contains(topics, topic) || !slices.IsSorted(topics) || slices.Contains(topics, "__consumer_offsets") {
		t.Errorf("Topics gave %v, %v", topics, err)
	}
	if shape, err := c.ShapeOf(ctx, topic); err != nil || shape.Partitions != 2 {
		t.Errorf("ShapeOf gave %v, %v", shape, err)
	}
	plain := k.Topic(1)
	testkit.Eventually(t, "the topic shows as compacted", func() bool {
		got := c.Compacted(ctx, []string{topic, plain, k.Name("none")})
		return maps.Equal(got, map[string]bool{topic: true, plain: false})
	})
	infos, err := c.PartitionInfo(ctx, []string{k.Name("none"), topic})
	if err != nil || len(infos) != 2 || infos[0].End != 0 || infos[1].TP != (kafka.TP{topic, 1}) || infos[1].End != 1 {
		t.Errorf("PartitionInfo gave %v, %v", infos, err)
	}

	kafkatest.WantNoError(t, c.DeleteTopic(ctx, topic))
	_, err = c.ShapeOf(ctx, topic)
	kafkatest.WantKind(t, err, sqlerr.UnknownTable, topic)
	kafkatest.WantKind(t, c.DeleteTopic(ctx, topic), sqlerr.UnknownTable, topic)
	kafkatest.WantKind(t, c.CreateTopic(ctx, "no spaces", 1, 0, nil), sqlerr.InvalidArgument, "not a topic name")
	kafkatest.WantKind(t, c.CreateTopic(ctx, k.Name("wide"), 1, 99, nil), sqlerr.Broker, "INVALID_REPLICATION_FACTOR")
}

func TestLostReplyOfCreateTopicIsNoError(t *testing.T) {
	t.Parallel()
	k, link := testkit.Fake(t), new(kafkatest.FaultyLink)
	c := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{Dialer: link.Dial})
	link.Plan(kmsg.CreateTopics, kafkatest.ReplyLost, kafkatest.Arrives)
	link.Plan(kmsg.DeleteTopics, kafkatest.ReplyLost, kafkatest.Arrives)
	kafkatest.WantNoError(t, c.CreateTopic(t.Context(), "once", 1, 1, nil))
	kafkatest.WantNoError(t, c.DeleteTopic(t.Context(), "once"))
}

func TestNothingCreatesATopicByAccident(t *testing.T) {
	t.Parallel()
	k := testkit.Fake(t, kfake.AllowAutoTopicCreation())
	c, ctx := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), t.Context()
	_, err := c.ShapeOf(ctx, "missing")
	kafkatest.WantKind(t, err, sqlerr.UnknownTable)
	kafkatest.WantKind(t, kafkatest.ProduceWith(c, kafkatest.RecordsFor("missing", "a")...), sqlerr.UnknownTable, "missing", "CreateTopic")
	_, err = c.Open(ctx, sharegroup.Spec{Group: "g", Topics: []string{"missing"}})
	kafkatest.WantKind(t, err, sqlerr.UnknownTable)
	_, err = c.PartitionInfo(ctx, []string{"missing"})
	kafkatest.WantNoError(t, err)
	if topics, err := c.Topics(ctx); len(topics) > 0 || err != nil {
		t.Errorf("Topics gave %v, %v", topics, err)
	}
}
