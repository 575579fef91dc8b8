package fetch_test

import (
	"io"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// A long topic is several times what a read fetches ahead of its caller.
const longTopic, longValue = 4000, 8 << 10

func TestReadSurvivesLeaderChanges(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.Fake(t, kfake.NumBrokers(3)))
	fake, topic := r.Kit.Cluster.Fake(), r.Kit.Topic(12)
	fill(r, topic, 12, longTopic, longValue)
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.NotLeaderForPartition, Count: 4})
	g := r.Open(r.Spec(topic))
	for n := 1; n < longTopic; n += longTopic / 10 {
		g.Until(n)
		fake.ShufflePartitionLeaders()
		fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, io.EOF, true })
		if n == 1 {
			r.Check(fake.RemoveNode(2))
		}
	}
	r.Check(g.Rest())
	if len(g.Values) != longTopic {
		t.Errorf("read %d messages", len(g.Values))
	}
}

func TestTroubleIsNeverAShortResult(t *testing.T) {
	t.Parallel()
	silence := func(r *kafkatest.Rig, _ string) {
		fake := r.Kit.Cluster.Fake()
		fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			fake.KeepControl()
			return nil, nil, true
		})
	}
	for name, c := range map[string]struct {
		trouble func(r *kafkatest.Rig, topic string)
		timeout string
		kind    error
	}{
		"gone":    {func(r *kafkatest.Rig, _ string) { r.Kit.Cluster.Fake().Close() }, "1", sqlerr.Timeout},
		"silent":  {silence, "1", sqlerr.Timeout},
		"empty":   {func(r *kafkatest.Rig, _ string) { r.Kit.OnFetch(emptyAnswer) }, "1", sqlerr.Timeout},
		"deleted": {func(r *kafkatest.Rig, topic string) { r.Check(r.Kit.Cluster.Fake().DeleteTopic(topic)) }, "90", sqlerr.DataLoss},
		"denied": {func(r *kafkatest.Rig, _ string) {
			r.Kit.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
		}, "90", sqlerr.Permission},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := kafkatest.NewRig(t, testkit.Fake(t, kfake.NumBrokers(1)))
			topic := r.Kit.Topic(1)
			fill(r, topic, 1, longTopic*3/4, longValue)
			g := r.Open(r.Spec(topic, "Timeout="+c.timeout))
			c.trouble(r, topic)
			r.WantError(g.Rest(), c.kind, topic)
		})
	}
}

// emptyAnswer has no messages, though it says that the log is long.
func emptyAnswer(req *kmsg.FetchRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.FetchResponse)
	part := kmsg.NewFetchResponseTopicPartition()
	part.HighWatermark, part.LastStableOffset = longTopic, longTopic
	t := req.Topics[0]
	resp.Topics = []kmsg.FetchResponseTopic{{Topic: t.Topic, TopicID: t.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{part}}}
	return resp
}

func TestCompactedTailIsPassed(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.Fake(t))
	topic := r.Kit.Topic(1, "cleanup.policy=compact")
	r.Kit.OnFetch(emptyAnswer)
	spec := r.Spec(topic)
	spec.Spans = map[kafka.TP]kafka.Span{{Topic: topic, Partition: 0}: {From: 0, To: 10}}
	if g := r.Open(spec).Want(""); g.Commits()[0].Offset != 10 {
		t.Errorf("ended at %v", g.Commits())
	}
}

// The test's own deadline would pass if the snapshot queued behind the long poll.
func TestLongPollHoldsUpNoOtherRead(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.Fake(t, kfake.NumBrokers(1)))
	topic := r.Kit.Topic(1)
	r.Kit.Send(topic, 0, "a")
	polling := make(chan struct{}, 1)
	r.Kit.OnFetch(func(fetch *kmsg.FetchRequest) kmsg.Response {
		if fetch.MaxWaitMillis > 0 {
			fetch.MaxWaitMillis = int32(10 * testkit.Patience.Milliseconds())
			select {
			case polling <- struct{}{}:
			default:
			}
		}
		return nil
	})
	patient := kafkatest.NewRig(t, r.Kit, "Timeout=3600")
	live := patient.Open(patient.Spec(topic, "ReadDuration=forever", "Timeout=3600"))
	<-polling
	patient.Open(patient.Spec(topic, "Timeout=3600")).Want("a")
	live.Close()
}

func TestPrefetchIsBounded(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.Fake(t, kfake.NumBrokers(3)))
	const partitions, n, oneChunk = 200, 2 * longTopic, 256 << 10
	topic := r.Kit.Topic(partitions)
	fill(r, topic, partitions, n, longValue)
	var handed, ahead atomic.Int64
	var asked [partitions]int64
	r.Kit.OnFetch(func(req *kmsg.FetchRequest) kmsg.Response {
		for _, p := range req.Topics[0].Partitions {
			asked[p.Partition] = p.FetchOffset
		}
		lead := -handed.Load()
		for _, offset := range asked {
			lead += offset
		}
		ahead.Store(max(ahead.Load(), lead))
		return nil
	})
	g := r.Open(r.Spec(topic))
	for len(g.Values) < n {
		r.Check(g.Step())
		handed.Store(int64(len(g.Values)))
	}
	if bytes := ahead.Load() * longValue; bytes > fetch.PrefetchBytes+oneChunk {
		t.Errorf("fetched %d bytes ahead", bytes)
	}
}

func TestPlainReadTouchesNoGroup(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.Fake(t))
	topic := r.Kit.Topic(2)
	r.Kit.Send(topic, 1, "a")
	others := r.Kit.Cluster.Fake().Fault(kfake.Fault{Observe: true, Count: -1, Keys: []kmsg.Key{
		kmsg.FindCoordinator, kmsg.JoinGroup, kmsg.OffsetFetch, kmsg.OffsetCommit,
	}})
	r.Open(r.Spec(topic)).Want("a")
	_, err := fetch.Sample(r.Ctx, r.Client, topic, 10)
	r.Check(err)
	if others.Hits() != 0 {
		t.Errorf("%d requests about groups", others.Hits())
	}
}
