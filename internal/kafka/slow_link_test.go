package kafka

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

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
	*rig
	link *testkit.Link

	fetchesMu sync.Mutex
	fetches   []int // the sizes of the responses
}

func newSlowRig(t *testing.T, kit *testkit.Kit, properties ...string) *slowRig {
	t.Helper()
	r := &slowRig{rig: newRig(t, kit), link: testkit.NewLink(t, 0)}
	var err error
	r.Client, err = NewClient(r.with(properties...), Extras{Dialer: r.link.Dial, Hooks: []kgo.Hook{r}})
	r.check(err)
	t.Cleanup(r.Close)
	return r
}

func (r *slowRig) OnBrokerRead(_ kgo.BrokerMetadata, key int16, size int, _, _ time.Duration, err error) {
	r.fetchesMu.Lock()
	defer r.fetchesMu.Unlock()
	if kmsg.Key(key) == kmsg.Fetch && err == nil {
		r.fetches = append(r.fetches, size)
	}
}

func (r *slowRig) fetched() []int {
	r.fetchesMu.Lock()
	defer r.fetchesMu.Unlock()
	return slices.Clone(r.fetches)
}

func (r *slowRig) awaitBytes(n int64) {
	r.t.Helper()
	testkit.Eventually(r.t, "bytes arrive", func() bool { return r.link.Received() >= n })
}

func (g *reading) wantCount(n int) {
	g.rig.t.Helper()
	g.rig.check(g.rest())
	if len(g.values) != n {
		g.rig.t.Errorf("read %d messages, want %d", len(g.values), n)
	}
}

// The second read gets no byte of its own until the first has its message.
func TestBatchMayTakeLongerThanTimeout(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	topic := r.kit.Topic(1)
	r.fill(topic, 1, 1, slowMessage)
	r.link.SetRate(slowRate)
	first, second := r.open(r.spec(topic, shortTimeout)), r.open(r.spec(topic, shortTimeout))
	r.awaitBytes(slowMessage)
	r.link.SetRate(0)
	first.wantCount(1)
	second.wantCount(1)
	if fetched := r.fetched(); len(fetched) != 2 {
		t.Errorf("the fetches brought %v bytes", fetched)
	}
}

func TestCutAfterLongProgressIsTriedAgain(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	topic := r.kit.Topic(1)
	r.fill(topic, 1, 1, slowMessage*3/2)
	r.link.SetRate(slowRate)
	g := r.open(r.spec(topic, shortTimeout))
	r.awaitBytes(slowMessage)
	r.link.Cut()
	r.link.SetRate(0)
	r.link.Restore()
	g.wantCount(1)
}

func TestLinkThatFallsSilentFailsEveryRead(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	topic := r.kit.Topic(1)
	r.fill(topic, 1, 2000, 1000)
	r.link.SetRate(slowRate / 10)
	var reads []*reading
	for range 5 {
		reads = append(reads, r.open(r.spec(topic, "Timeout=1")))
	}
	r.awaitBytes(5000)
	r.link.Silence()
	for _, g := range reads {
		r.wantError(g.rest(), sqlerr.Timeout, topic)
	}
}

func TestFetchesShrinkAndGrowWithTheLink(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	const n = 12_000
	topic := r.kit.Topic(1)
	r.fill(topic, 1, n, 1000)
	r.link.SetRate(firstFetch * 2 / 3)
	g := r.open(r.spec(topic))
	r.awaitBytes(firstFetch + 100_000)
	r.link.SetRate(0)
	g.wantCount(n)
	if fetched := r.fetched(); fetched[1] >= fetched[0] || slices.Max(fetched[2:]) <= fetched[1] {
		t.Errorf("the fetches brought %v bytes", fetched)
	}
}

func TestSmallReadsPassScans(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	long, short := r.kit.Topic(1), r.kit.Topic(3)
	r.fill(long, 1, 3000, 1000)
	r.fill(short, 3, 30, 10)
	r.link.SetRate(slowRate / 10)
	for range 20 {
		r.open(r.spec(long))
	}
	r.awaitBytes(r.link.Received() + 2000)
	r.open(r.spec(short)).wantCount(30)
	sample, err := r.Sample(r.ctx, short, 10)
	r.check(err)
	if received := r.link.Received(); received >= firstFetch || len(sample) == 0 {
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
	topic := r.kit.Topic(1)
	r.fill(topic, 1, 3000, 1000)
	r.link.SetRate(slowRate / 10)
	timed := r.open(r.spec(topic, "MaxReadTime=0.5"))
	timed.wantCount(0)
	testkit.Eventually(t, "the fetch is given up", func() bool {
		r.mainLanes.mu.Lock()
		defer r.mainLanes.mu.Unlock()
		for _, l := range r.mainLanes.byNode {
			if l.hasScans() {
				return false
			}
		}
		return true
	})
	if fetched := r.fetched(); len(fetched) > 0 {
		t.Errorf("the fetches brought %v bytes that nobody wanted", fetched)
	}
	r.link.SetRate(0)
	r.open(r.spec(topic)).wantCount(3000)
}

func TestArrivingMessageIsNotIdleness(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.New(t))
	topic := r.kit.Topic(1)
	producer := r.kit.NewClient(kgo.ProducerBatchCompression(kgo.NoCompression()))
	send := func(size int) {
		r.check(producer.ProduceSync(r.ctx, &kgo.Record{Topic: topic, Value: make([]byte, size)}).FirstErr())
	}
	send(1)
	g := r.open(r.spec(topic, "ReadDuration=forever", "IdleTimeout=2", "MaxMessages=2", shortTimeout))
	r.link.SetRate(slowRate)
	send(slowMessage)
	g.wantCount(2)
}

func TestPollsFollowABrokerToItsNewAddress(t *testing.T) {
	t.Parallel()
	r := newSlowRig(t, testkit.Fake(t, kfake.NumBrokers(2)))
	fake, topic := r.kit.Cluster.Fake(), r.kit.Topic(1)
	r.check(fake.MoveTopicPartition(topic, 0, 1))
	g := r.open(r.spec(topic, "ReadDuration=forever"))
	r.kit.Send(topic, 0, "a")
	g.until(1)
	r.check(fake.RemoveNode(1))
	_, _, err := fake.AddNode(1, testkit.FreePort(t))
	r.check(err)
	r.check(fake.MoveTopicPartition(topic, 0, 1))
	r.link.Cut() // the embedded cluster keeps a removed node's connections
	r.link.Restore()
	testkit.On(t, fake.ListenAddrs()...).Send(topic, 0, "b")
	g.until(2)
}

func TestMetadataMayTakeLongerThanTimeout(t *testing.T) {
	t.Parallel()
	const partitions = 2000 // of 26 bytes each
	r := newSlowRig(t, testkit.Fake(t, kfake.NumBrokers(1)), shortTimeout)
	topic := r.kit.Topic(partitions)
	r.link.SetRate(slowRate / 10)
	if n, err := r.Partitions(r.ctx, topic); n != partitions || err != nil {
		t.Errorf("Partitions gave %d, %v", n, err)
	}
}
