package fetch_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// BenchmarkRead says most with KAFKASQL_TEST_BROKERS, as the embedded cluster
// shares the process.
func BenchmarkRead(b *testing.B) {
	const n = 1_000_000
	for _, partitions := range []int{4, 200} {
		b.Run(fmt.Sprint(partitions, " partitions"), func(b *testing.B) {
			r := kafkatest.NewRig(b, testkit.New(b))
			topic, rng := r.Kit.Topic(partitions), rand.New(rand.NewPCG(1, 2))
			producer := r.Kit.NewClient(kgo.ProducerBatchCompression(kgo.Lz4Compression()))
			for i := range n {
				producer.Produce(r.Ctx, &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: testkit.OrderValue(rng, i)}, nil)
			}
			r.Check(producer.Flush(r.Ctx))
			measure := func(name string, want int, read func() int) {
				b.Run(name, func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						if got := read(); got < want {
							b.Fatalf("read %d messages", got)
						}
					}
				})
			}
			all, one, ten := r.Spec(topic), r.Spec(topic, "Partitions=1", "StartFrom=4000", "EndAt=4001"), r.Spec(topic)
			ten.WantRows = 10
			measure("all", n, func() int { return countMessages(r, all, 2, n) })
			measure("all with franz-go", n, func() (got int) {
				kc := r.Kit.NewClient(kgo.ConsumeTopics(topic))
				defer kc.Close()
				for got < n && r.Ctx.Err() == nil {
					got += kc.PollFetches(r.Ctx).NumRecords()
				}
				return got
			})
			measure("one offset", 1, func() int { return countMessages(r, one, 1, 1) })
			measure("first ten", 10, func() int { return countMessages(r, ten, 1, 10) })
			measure("sample", 1000, func() int {
				sample, _ := fetch.Sample(r.Ctx, r.Client, topic, 1000)
				return len(sample)
			})
		})
	}
}

// countMessages splits chunks on some workers until it has n messages, or an error.
func countMessages(r *kafkatest.Rig, spec fetch.ReadSpec, workers int, n int64) int {
	reader, err := fetch.Read(r.Ctx, r.Client, spec)
	if err != nil {
		return 0
	}
	defer reader.Close()
	var got atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for buf := new(records.Buffer); got.Load() < n; {
				c, err := reader.Next(r.Ctx)
				if err != nil {
					return
				}
				messages, _ := c.Messages(buf)
				got.Add(int64(len(messages)))
			}
		})
	}
	wg.Wait()
	return int(got.Load())
}
