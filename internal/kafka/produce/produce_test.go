package produce_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func valuesIn(t *testing.T, k *testkit.Kit, topic string) (values []string) {
	t.Helper()
	for _, r := range kafkatest.CommittedIn(t, k, topic) {
		values = append(values, string(r.Value))
	}
	return values
}

func wantValuesIn(t *testing.T, k *testkit.Kit, topic string, want ...string) {
	t.Helper()
	if got := valuesIn(t, k, topic); !slices.Equal(got, want) {
		t.Errorf("the topic holds %q, want %q", got, want)
	}
}

func wantOutcome(t *testing.T, err error, written, failed, unknown []int) {
	t.Helper()
	kafkatest.WantKind(t, err, sqlerr.Write)
	e, _ := errors.AsType[*produce.WriteError](err)
	if !slices.Equal(e.Written, written) || !slices.Equal(e.Failed, failed) || !slices.Equal(e.Unknown, unknown) {
		t.Errorf("written %v, failed %v, unknown %v; want %v, %v, %v", e.Written, e.Failed, e.Unknown, written, failed, unknown)
	}
	if errors.Is(err, sqlerr.OutcomeUnknown) != (unknown != nil) {
		t.Errorf("%v matches OutcomeUnknown wrongly", err)
	}
}

func TestProduceKeepsEveryPartOfARecord(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	topic, at := k.Topic(1), time.UnixMilli(1_700_000_000_123)
	records := []produce.Record{
		{Topic: topic, Key: []byte("k"), Value: []byte("v"), Timestamp: at, Headers: []records.Header{{Key: "h", Value: []byte("1")}, {Key: "h", Value: nil}}},
		{Topic: topic, Key: []byte{}, Value: nil},
		{Topic: topic, Key: nil, Value: []byte{}, Partition: -1},
	}
	kafkatest.WantNoError(t, kafkatest.ProduceWith(kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), records...))
	got := kafkatest.CommittedIn(t, k, topic)
	for i, want := range records {
		if r := got[i]; !reflect.DeepEqual(r.Key, want.Key) || !reflect.DeepEqual(r.Value, want.Value) ||
			want.Offset != int64(i) || want.Partition != 0 || !r.Timestamp.Equal(want.Timestamp) {
			t.Errorf("record %d is %+v, and Produce reported %+v", i, r, want)
		}
	}
	if h := got[0].Headers; !got[0].Timestamp.Equal(at) || len(h) != 2 || string(h[0].Value) != "1" || h[1].Value != nil {
		t.Errorf("got time %v and headers %v", got[0].Timestamp, h)
	}
}

func TestKeysHashAsInJava(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	topic := k.Topic(6)
	records := []produce.Record{{Topic: topic, Partition: -1, Key: []byte("alice")}, {Topic: topic, Partition: -1, Key: []byte("bob")}}
	kafkatest.WantNoError(t, kafkatest.ProduceWith(kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), records...))
	if records[0].Partition != 3 || records[1].Partition != 0 {
		t.Errorf("alice went to %d and bob to %d, want 3 and 0", records[0].Partition, records[1].Partition)
	}
}

func TestKeysMatchKafkasMurmur2Vectors(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(filepath.Join(testkit.Conformance(t, "kafka-murmur2"), "vectors.json"))
	kafkatest.WantNoError(t, err)
	var vectors []struct {
		Key     string
		Murmur2 int32
	}
	if err := json.Unmarshal(data, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("%d vectors, %v", len(vectors), err)
	}
	k := testkit.Fake(t)
	c := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{})
	for _, partitions := range []int32{7, 64, 101} {
		topic := k.Topic(int(partitions))
		for _, v := range vectors {
			records := []produce.Record{{Topic: topic, Partition: -1, Key: []byte(v.Key)}}
			kafkatest.WantNoError(t, kafkatest.ProduceWith(c, records...))
			if want := v.Murmur2 & 0x7fffffff % partitions; records[0].Partition != want {
				t.Errorf("%q went to partition %d of %d, want %d", v.Key, records[0].Partition, partitions, want)
			}
		}
	}
}

func TestRecordsWithoutKeyKeepTheirOrderAndSpread(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	c, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), k.Topic(3)
	used := map[int32]bool{}
	testkit.Eventually(t, "every partition is used", func() bool {
		records := kafkatest.RecordsFor(topic, "a", "b")
		kafkatest.WantNoError(t, kafkatest.ProduceWith(c, records...))
		if records[1].Partition != records[0].Partition || records[1].Offset != records[0].Offset+1 {
			t.Fatalf("one call's records are apart: %+v", records)
		}
		used[records[0].Partition] = true
		return len(used) == 3
	})
}

func TestBadRecordStopsTheWholeCall(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	c, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), k.Topic(1)
	good := produce.Record{Topic: topic, Value: []byte("good")}
	kafkatest.WantKind(t, kafkatest.ProduceWith(c, good, produce.Record{Topic: topic, Partition: 1}), sqlerr.OutOfRange, "no partition 1", "0 to 0")
	kafkatest.WantKind(t, kafkatest.ProduceWith(c, good, produce.Record{Topic: topic, Partition: -2}), sqlerr.OutOfRange)
	kafkatest.WantKind(t, kafkatest.ProduceWith(c, good, produce.Record{Topic: topic, Timestamp: time.UnixMilli(-5)}), sqlerr.OutOfRange, "row 2", "1970")
	kafkatest.WantKind(t, kafkatest.ProduceWith(c, good, produce.Record{Topic: topic, Value: make([]byte, 2<<20)}), sqlerr.Limit, "row 2", "max.request.size")
	kafkatest.WantKind(t, kafkatest.ProduceWith(c, good, produce.Record{Topic: k.Name("missing")}), sqlerr.UnknownTable)
	wantValuesIn(t, k, topic)
}

func TestLargeMessages(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	c := kafkatest.ClientFor(t, k.DSN("CompressionType=None", "ProducerProperties=max.request.size=4000000"), kafka.Extras{})
	large := strings.Repeat("x", 2<<20)
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, kafkatest.RecordsFor(k.Topic(1, "max.message.bytes=4000000"), large)...))
	err := kafkatest.ProduceWith(c, kafkatest.RecordsFor(k.Topic(1, "max.message.bytes=100000"), large)...)
	wantOutcome(t, err, nil, []int{0}, nil)
	kafkatest.WantKind(t, err, sqlerr.Write, "max.message.bytes")
}

func TestAcksAndCompression(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	c, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), k.Topic(1)
	codecs := []string{"None", "Gzip", "Snappy", "LZ4", "Zstd"} // in the protocol's order
	acks, offsets := []int{-1, 1, -1, 1, 0}, []int64{0, 1, 2, 3, -1}
	for i, codec := range codecs {
		w := c.Config.Writing
		w.CompressionType, w.Acks = codec, acks[i]
		p := c.Producer(w, "")
		records := kafkatest.RecordsFor(topic, strings.Repeat(codec, 1000))
		kafkatest.WantNoError(t, p.Produce(t.Context(), records))
		if want := offsets[i]; records[0].Offset != want {
			t.Errorf("Acks=%d reported offset %d, want %d", w.Acks, records[0].Offset, want)
		}
	}
	testkit.Eventually(t, "the unacknowledged message arrives", func() bool { return len(kafkatest.CommittedIn(t, k, topic)) == len(codecs) })
	for i, r := range kafkatest.CommittedIn(t, k, topic) {
		if int(r.Attrs.CompressionType()) != i {
			t.Errorf("%s was written with codec %d", codecs[i], r.Attrs.CompressionType())
		}
	}
}

func TestLostProduceReplyNeverDuplicates(t *testing.T) {
	t.Parallel()
	k, link := testkit.New(t), new(kafkatest.FaultyLink)
	c, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{Dialer: link.Dial}), k.Topic(1)
	var want []string
	for i := range 3 {
		link.Plan(kmsg.Produce, kafkatest.ReplyLost, kafkatest.RequestLost, kafkatest.ReplyLost, kafkatest.Arrives)
		records := kafkatest.RecordsFor(topic, fmt.Sprint("a", i), fmt.Sprint("b", i))
		kafkatest.WantNoError(t, kafkatest.ProduceWith(c, records...))
		if link.Count(kmsg.Produce) < 4 || records[1].Offset != int64(2*i+1) {
			t.Errorf("after %d requests the offset is %d", link.Count(kmsg.Produce), records[1].Offset)
		}
		want = append(want, string(records[0].Value), string(records[1].Value))
	}
	wantValuesIn(t, k, topic, want...)
}

func TestLostReplyWithoutIdempotenceIsUnknownAndNotResent(t *testing.T) {
	t.Parallel()
	k, link := testkit.New(t), new(kafkatest.FaultyLink)
	c, topic := kafkatest.ClientFor(t, k.DSN("Acks=1"), kafka.Extras{Dialer: link.Dial}), k.Topic(1)
	link.Plan(kmsg.Produce, kafkatest.ReplyLost, kafkatest.Arrives)
	wantOutcome(t, kafkatest.ProduceWith(c, kafkatest.RecordsFor(topic, "a")...), nil, nil, []int{0})
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, kafkatest.RecordsFor(topic, "b")...))
	wantValuesIn(t, k, topic, "a", "b")
}

func TestSequenceErrorIsNotResent(t *testing.T) {
	t.Parallel()
	k, link := testkit.Fake(t), new(kafkatest.FaultyLink)
	c, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{Dialer: link.Dial}), k.Topic(1)
	link.Plan(kmsg.Produce, kafkatest.ReplyLost, kafkatest.Arrives)
	k.Cluster.Fake().Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.OutOfOrderSequenceNumber,
		When: func(kmsg.Request) bool { return link.Count(kmsg.Produce) == 2 },
	})
	wantOutcome(t, kafkatest.ProduceWith(c, kafkatest.RecordsFor(topic, "a")...), nil, nil, []int{0})
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, kafkatest.RecordsFor(topic, "b")...))
	wantValuesIn(t, k, topic, "a", "b")
}

func TestPartialFailureNamesTheRows(t *testing.T) {
	t.Parallel()
	k := testkit.Fake(t)
	c, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), k.Topic(2)
	k.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Partitions: []int32{1}, Err: kerr.InvalidRecord, Count: -1})
	records := kafkatest.RecordsFor(topic, "a", "b", "c", "d", "e")
	for i, partition := range []int32{0, 1, 1, 0, 1} {
		records[i].Partition = partition
	}
	err := kafkatest.ProduceWith(c, records...)
	wantOutcome(t, err, []int{0, 3}, []int{1, 2, 4}, nil)
	kafkatest.WantKind(t, err, kerr.InvalidRecord, "2 of 5 rows written", "not written: rows 2-3, 5")
	wantValuesIn(t, k, topic, "a", "d")
}

func TestGivingUpOnAWriteReportsItUnknown(t *testing.T) {
	t.Parallel()
	k, link := testkit.Fake(t), new(kafkatest.FaultyLink)
	c, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{Dialer: link.Dial}), k.Topic(1)
	link.Plan(kmsg.Produce, kafkatest.RequestLost)

	ctx, cancel := context.WithCancel(t.Context())
	w := c.Config.Writing
	w.DeliveryTimeout = 0
	p := c.Producer(w, "")
	result := make(chan error)
	go func() { result <- p.Produce(ctx, kafkatest.RecordsFor(topic, "cancelled")) }()
	testkit.Eventually(t, "the record is being retried", func() bool { return link.Count(kmsg.Produce) > 1 })
	cancel()
	err := <-result
	wantOutcome(t, err, nil, nil, []int{0})
	kafkatest.WantKind(t, err, context.Canceled)

	w.DeliveryTimeout = 200 * time.Millisecond
	p = c.Producer(w, "")
	testkit.Eventually(t, "a write gets as far as sending", func() bool {
		err = p.Produce(t.Context(), kafkatest.RecordsFor(topic, "late"))
		return errors.Is(err, sqlerr.Write)
	})
	wantOutcome(t, err, nil, nil, []int{0})
	kafkatest.WantKind(t, err, sqlerr.Timeout, "DeliveryTimeout")

	// What was given up does not turn up when the link is back.
	link.Plan(kmsg.Produce, kafkatest.Arrives)
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, kafkatest.RecordsFor(topic, "next")...))
	wantValuesIn(t, k, topic, "next")
}

func TestProducerFollowsChangesToATopic(t *testing.T) {
	t.Parallel()
	k := testkit.Fake(t, kfake.NumBrokers(3))
	c, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), k.Topic(1)
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, kafkatest.RecordsFor(topic, "a")...))
	_, err := k.Admin.UpdatePartitions(t.Context(), 6, topic)
	kafkatest.WantNoError(t, err)
	records := []produce.Record{{Topic: topic, Partition: 5}, {Topic: topic, Partition: -1, Key: []byte("alice")}}
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, records...))
	if records[1].Partition != 3 {
		t.Errorf("alice went to partition %d, want 3", records[1].Partition)
	}
	k.Cluster.Fake().ShufflePartitionLeaders()
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, records...))

	kafkatest.WantNoError(t, c.DeleteTopic(t.Context(), topic))
	kafkatest.WantNoError(t, c.CreateTopic(t.Context(), topic, 6, 1, nil))
	kafkatest.WantNoError(t, kafkatest.ProduceWith(c, records...))
	if records[0].Offset != 0 {
		t.Errorf("the new topic's first offset is %d", records[0].Offset)
	}
}

func TestConcurrentWritesShareOneSender(t *testing.T) {
	t.Parallel()
	k := testkit.New(t)
	c, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), k.Topic(1)
	written := make([]string, 8*20)
	var wg sync.WaitGroup
	for writer := range 8 {
		wg.Go(func() {
			for i := range 20 {
				records := kafkatest.RecordsFor(topic, fmt.Sprint(writer, "-", i))
				if err := kafkatest.ProduceWith(c, records...); err != nil {
					t.Error(err)
					return
				}
				written[records[0].Offset] = string(records[0].Value)
			}
		})
	}
	wg.Wait()
	wantValuesIn(t, k, topic, written...)
	if n := c.Senders(); n != 1 {
		t.Errorf("%d senders", n)
	}
}

func TestIdleSendersAreBounded(t *testing.T) {
	t.Parallel()
	k := testkit.Fake(t)
	c, topic := kafkatest.ClientFor(t, k.DSN(), kafka.Extras{}), k.Topic(1)
	for i := range produce.MaxIdleSenders + 3 {
		p := c.Producer(c.Config.Writing, fmt.Sprint("client", i))
		kafkatest.WantNoError(t, p.Produce(t.Context(), kafkatest.RecordsFor(topic, "a")))
	}
	if n := c.Senders(); n != produce.MaxIdleSenders {
		t.Errorf("%d senders", n)
	}
	c.Close()
	kafkatest.WantKind(t, kafkatest.ProduceWith(c, kafkatest.RecordsFor(topic, "a")...), sqlerr.Connection, "closed")
}

// BenchmarkProduce sets Produce beside franz-go's own ProduceSync.
func BenchmarkProduce(b *testing.B) {
	for _, n := range []int{1, 1000} {
		k := testkit.New(b)
		topic, values := k.Topic(4), make([]string, n)
		for i := range values {
			values[i] = fmt.Sprintf(`{"id":%d,"text":%q}`, i, strings.Repeat(fmt.Sprint(i*7919%10007, " "), 32))
		}
		b.Run(fmt.Sprint("ours/", n), func(b *testing.B) {
			c, records := kafkatest.ClientFor(b, k.DSN(), kafka.Extras{}), kafkatest.RecordsFor(topic, values...)
			for b.Loop() {
				for i := range records {
					records[i].Partition = -1
				}
				kafkatest.WantNoError(b, kafkatest.ProduceWith(c, records...))
			}
		})
		b.Run(fmt.Sprint("bare/", n), func(b *testing.B) {
			bare, err := kgo.NewClient(kgo.SeedBrokers(k.Brokers...))
			kafkatest.WantNoError(b, err)
			defer bare.Close()
			from, records := kafkatest.RecordsFor(topic, values...), make([]*kgo.Record, n)
			for b.Loop() {
				for i := range records {
					records[i] = &kgo.Record{Topic: topic, Value: from[i].Value}
				}
				kafkatest.WantNoError(b, bare.ProduceSync(b.Context(), records...).FirstErr())
			}
		})
	}
}
