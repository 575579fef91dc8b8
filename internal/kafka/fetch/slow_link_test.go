package fetch_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// At slowRate a message of slowMessage bytes takes longer than shortTimeout.
const (
	slowRate     = 200_000
	slowMessage  = 500_000
	shortTimeout = "Timeout=2"
)

// slowRig is a rig whose Client reaches the cluster over a link, at first a fast one.
type slowRig struct {
	*kafkatest.Rig
	link *testkit.Link

	fetchesMu sync.Mutex
	fetches   []int // the sizes of the responses
}

func newSlowRig(t *testing.T, kit *testkit.Kit, properties ...string) *slowRig {
	t.Helper()
	r := &slowRig{Rig: kafkatest.NewRig(t, kit), link: testkit.NewLink(t, 0)}
	r.Clients = kafkatest.OpenClients(t, r.With(properties...), kafka.Extras{Dialer: r.link.Dial, Hooks: []kgo.Hook{r}})
	return r
}

func (r *slowRig) OnBrokerRead(_ kgo.BrokerMetadata, key int16, size int, _, _ time.Duration, err error) {
	r.fetchesMu.Lock()
	defer r.fetchesMu.Unlock()
	const emptyAnswerBytes = 32 // to the fetch that opens a lane
	if kmsg.Key(key) == kmsg.Fetch && err == nil && size > emptyAnswerBytes {
		r.fetches = append(r.fetches, size)
	}
}

func (r *slowRig) fetched() []int {
	r.fetchesMu.Lock()
	defer r.fetchesMu.Unlock()
	return slices.Clone(r.fetches)
}

func (r *slowRig) awaitBytes(n int64) {
	r.T.Helper()
	testkit.Eventually(r.T, "bytes arrive", func() bool { return r.link.Received() >= n })
}

// The second read gets no byte of its own until the first has its message.
func TestBatchMayTakeLongerThanTimeout(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	fill(r.Rig, topic, 1, 1, slowMessage)
	r.link.SetRate(slowRate)
	first, second := r.Open(r.Spec(topic, shortTimeout)), r.Open(r.Spec(topic, shortTimeout))
	r.awaitBytes(slowMessage)
	r.link.SetRate(0)
	first.WantCount(1)
	second.WantCount(1)
	if fetched := r.fetched(); len(fetched) != 2 {
		t.Errorf("the fetches brought %v bytes", fetched)
	}
}

func TestCutAfterLongProgressIsTriedAgain(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	fill(r.Rig, topic, 1, 1, slowMessage*3/2)
	r.link.SetRate(slowRate)
	g := r.Open(r.Spec(topic, shortTimeout))
	r.awaitBytes(slowMessage)
	r.link.Cut()
	r.link.SetRate(0)
	r.link.Restore()
	g.WantCount(1)
}

func TestLinkThatFallsSilentFailsEveryRead(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	fill(r.Rig, topic, 1, 2000, 1000)
	r.link.SetRate(slowRate / 10)
	var reads []*kafkatest.Reading
	for range 5 {
		reads = append(reads, r.Open(r.Spec(topic, "Timeout=1")))
	}
	r.awaitBytes(5000)
	r.link.Silence()
	for _, g := range reads {
		r.WantError(g.Rest(), sqlerr.Timeout, topic)
	}
}

func TestFetchesShrinkAndGrowWithTheLink(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	const n = 12_000
	topic := r.Kit.Topic(1)
	fill(r.Rig, topic, 1, n, 1000)
	r.link.SetRate(fetch.FirstFetch * 2 / 3)
	g := r.Open(r.Spec(topic))
	r.awaitBytes(fetch.FirstFetch + 100_000)
	r.link.SetRate(0)
	g.WantCount(n)
	if fetched := r.fetched(); fetched[1] >= fetched[0] || slices.Max(fetched[2:]) <= fetched[1] {
		t.Errorf("the fetches brought %v bytes", fetched)
	}
}

func TestSmallReadsPassScans(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	long, short := r.Kit.Topic(1), r.Kit.Topic(3)
	fill(r.Rig, long, 1, 3000, 1000)
	fill(r.Rig, short, 3, 30, 10)
	r.link.SetRate(slowRate / 10)
	for range 20 {
		r.Open(r.Spec(long))
	}
	r.awaitBytes(r.link.Received() + 2000)
	r.Open(r.Spec(short)).WantCount(30)
	sample, err := fetch.Sample(r.Ctx, r.Client, short, 10)
	r.Check(err)
	if received := r.link.Received(); received >= fetch.FirstFetch || len(sample) == 0 {
		t.Errorf("a sample of %d came after %d bytes", len(sample), received)
	}
	// A seed, and to each of three brokers two lanes with their metadata.
	if n := r.link.MostConnections(); n > 2+3*4 {
		t.Errorf("%d connections", n)
	}
}

func TestEndedReadsLeaveTheLink(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	fill(r.Rig, topic, 1, 3000, 1000)
	partitions, err := r.PartitionInfo(r.Ctx, []string{topic})
	r.Check(err)
	r.link.SetRate(slowRate / 10)
	timed := r.Open(r.Spec(topic, "MaxReadTime=0.5"))
	timed.WantCount(0)
	scans, err := r.LaneFor(partitions[0].Leader.Node, &link.FetchOrder{Need: fetch.FirstFetch})
	r.Check(err)
	testkit.Eventually(t, "the fetch is given up", func() bool { return !scans.HasScans() })
	if fetched := r.fetched(); len(fetched) > 0 {
		t.Errorf("the fetches brought %v bytes that nobody wanted", fetched)
	}
	r.link.SetRate(0)
	r.Open(r.Spec(topic)).WantCount(3000)
}

func TestArrivingMessageIsNotIdleness(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	topic := r.Kit.Topic(1)
	producer := r.Kit.NewClient(kgo.ProducerBatchCompression(kgo.NoCompression()))
	send := func(size int) {
		r.Check(producer.ProduceSync(r.Ctx, &kgo.Record{Topic: topic, Value: make([]byte, size)}).FirstErr())
	}
	send(1)
	g := r.Open(r.Spec(topic, "ReadDuration=forever", "IdleTimeout=2", "MaxMessages=2", shortTimeout))
	r.link.SetRate(slowRate)
	send(slowMessage)
	g.WantCount(2)
}

func TestPollsFollowABrokerToItsNewAddress(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.Fake(t, kfake.NumBrokers(2)))
	fake, topic := r.Kit.Cluster.Fake(), r.Kit.Topic(1)
	r.Check(fake.MoveTopicPartition(topic, 0, 1))
	g := r.Open(r.Spec(topic, "ReadDuration=forever"))
	r.Kit.Send(topic, 0, "a")
	g.Until(1)
	r.Check(fake.RemoveNode(1))
	_, _, err := fake.AddNode(1, testkit.FreePort(t))
	r.Check(err)
	r.Check(fake.MoveTopicPartition(topic, 0, 1))
	r.link.Cut() // the embedded cluster keeps a removed node's connections
	r.link.Restore()
	testkit.On(t, fake.ListenAddrs()...).Send(topic, 0, "b")
	g.Until(2)
}

func TestMetadataMayTakeLongerThanTimeout(t *testing.T) {
	t.Parallel()
	const partitions = 2000 // of 26 bytes each
	r := newSlowRig(t, testkit.Fake(t, kfake.NumBrokers(1)), shortTimeout)
	topic := r.Kit.Topic(partitions)
	r.link.SetRate(slowRate / 10)
	if shape, err := r.ShapeOf(r.Ctx, topic); err != nil || shape.Partitions != partitions {
		t.Errorf("ShapeOf gave %v, %v", shape, err)
	}
}
