package produce_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

type largestProduce struct {
	mu    sync.Mutex
	bytes int
}

func (l *largestProduce) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e kgo.BrokerE2E) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if kmsg.Key(key) == kmsg.Produce {
		l.bytes = max(l.bytes, e.BytesWritten)
	}
}

func TestMaxRequestSizeBoundsRequests(t *testing.T) {
	t.Parallel()
	const limit, partitions = 1_000_000, 6
	k, largest, longName := testkit.New(t), new(largestProduce), strings.Repeat("x", 255)
	topic := k.Topic(partitions)
	c := kafkatest.ClientFor(t, k.DSN("CompressionType=None", "ClientId="+longName, "ProducerProperties=max.request.size=1000000"), kafka.Extras{Hooks: []kgo.Hook{largest}})
	records := []produce.Record{{Topic: topic, Value: make([]byte, produce.MaxMessageBytes(c.Client, topic))}}
	for p := range int32(partitions) {
		records = append(records, produce.Record{Topic: topic, Partition: p, Value: make([]byte, 400_000)})
	}
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, records...))

	writing := c.Config.Writing
	writing.TransactionalID = longName
	tx := c.Begin(writing, "")
	kafkatest.WantNoError(t, tx.Produce(t.Context(), records))
	kafkatest.WantNoError(t, tx.Commit(t.Context(), nil))

	kafkatest.WantKind(t, kafkatest.ProduceWith(c, produce.Record{Topic: topic, Value: make([]byte, limit-150)}), sqlerr.Limit, "nothing was written")
	largest.mu.Lock()
	defer largest.mu.Unlock()
	if largest.bytes > limit || largest.bytes < limit-1000 {
		t.Errorf("the largest request had %d bytes", largest.bytes)
	}
}

func TestATimestampThatWouldOverflowIsRefused(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	late := produce.Record{Topic: k.Topic(1), Timestamp: time.Date(2300, 1, 1, 0, 0, 0, 0, time.UTC)}
	kafkatest.WantKind(t, kafkatest.ProduceWith(kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), late), sqlerr.OutOfRange, "2262-04-11")
}
