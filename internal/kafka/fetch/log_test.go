package fetch_test

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// openTx writes values to partition 0 in a transaction, which it leaves open.
func openTx(r *kafkatest.Rig, topic string, values ...string) (end func(commit bool)) {
	r.T.Helper()
	kc := r.Kit.NewClient(kgo.TransactionalID(r.Kit.Name("tx")), kgo.TransactionTimeout(5*time.Minute))
	r.Check(kc.BeginTransaction())
	for _, v := range values {
		r.Check(kc.ProduceSync(r.Ctx, &kgo.Record{Topic: topic, Value: []byte(v), Timestamp: time.UnixMilli(1000)}).FirstErr())
	}
	return func(commit bool) {
		r.T.Helper()
		before := high(r, topic)
		r.Check(kc.EndTransaction(r.Ctx, kgo.TransactionEndTry(commit)))
		testkit.Eventually(r.T, "the marker", func() bool { return high(r, topic) > before })
	}
}

func high(r *kafkatest.Rig, topic string) int64 {
	r.T.Helper()
	ends, err := r.Kit.Admin.ListEndOffsets(r.Ctx, topic)
	r.Check(err)
	return ends[topic][0].Offset
}

func deleteBefore(r *kafkatest.Rig, topic string, offset int64) {
	r.T.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	resp, err := r.Kit.Admin.DeleteRecords(r.Ctx, offsets)
	r.Check(err)
	r.Check(resp.Error())
}

// fill writes n values of size bytes, uncompressed and in small batches. Each
// starts with its number.
func fill(r *kafkatest.Rig, topic string, partitions, n, size int) {
	r.T.Helper()
	kc := r.Kit.NewClient(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(int32(max(32<<10, 2*size))))
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: fmt.Appendf(nil, "%-*d", size, i)}
	}
	r.Check(kc.ProduceSync(r.Ctx, records...).FirstErr())
}
