package cache_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

const keys = 150

// The messages' times cross the night in which São Paulo's clocks went back over midnight.
var firstTime = time.Date(2018, 2, 15, 0, 0, 0, 0, time.UTC)

// topic is two partitions of seeded messages, and what may happen to them.
type topic struct {
	t       *testing.T
	kit     *testkit.Kit
	rng     *rand.Rand
	name    string
	written int
	// ending is set while a transaction is open.
	ending func(kgo.TransactionEndTry)
}

func newTopic(t *testing.T, kit *testkit.Kit, rng *rand.Rand) *topic {
	return &topic{t: t, kit: kit, rng: rng, name: kit.Topic(2)}
}

// timeOf rises by five minutes a message, give or take some hours.
func (p *topic) timeOf(id int) time.Time {
	return firstTime.Add(time.Duration(id)*5*time.Minute + time.Duration(p.rng.IntN(3*60*60*1000))*time.Millisecond)
}

func (p *topic) someTime() time.Time { return p.timeOf(p.rng.IntN(p.written)).Truncate(time.Second) }

// message has a price whose sums are exact in a DOUBLE, in any order.
func (p *topic) message(id int) string {
	kind, at := pick(p.rng, "view", "click", "a kind with a rather long name"), `"`+p.timeOf(id).Format(time.RFC3339Nano)+`"`
	if p.rng.IntN(200) == 0 {
		kind = "rare"
	}
	if p.rng.IntN(300) == 0 {
		at = "null"
	}
	return fmt.Sprintf(`{"id":%d,"kind":%q,"n":%d,"price":%d.%s,"at":%s,"extra":null,"nested":{"id":%d}}`,
		id, kind, p.rng.IntN(10), p.rng.IntN(100), pick(p.rng, "5", "50", "75"), at, -id)
}

func (p *topic) malformed(id int) string { return p.message(id)[:20] }

func (p *topic) drifted(id int) string {
	change := pick(p.rng, [2]string{`"extra":null`, `"extra":7`}, [2]string{`,"price"`, `.25,"price"`}, [2]string{`"n":`, fmt.Sprintf(`"new%d":1,"n":`, id)})
	return strings.Replace(p.message(id), change[0], change[1], 1)
}

func (p *topic) bulk(id int) string {
	rows := make([]string, pick(p.rng, 0, 3, 120))
	for i := range rows {
		rows[i] = p.message(id)
	}
	return "[" + strings.Join(rows, ",") + "]"
}

// write adds n messages. odd, if set, makes one in twenty of them, and the first.
func (p *topic) write(n int, odd func(id int) string) {
	records := make([]*kgo.Record, n)
	for i := range records {
		id, value := p.written+i, p.message
		if odd != nil && i%20 == 0 {
			value = odd
		}
		records[i] = &kgo.Record{
			Topic: p.name, Partition: int32(id % 3 / 2), Timestamp: p.timeOf(id), Key: fmt.Appendf(nil, "k%d", p.rng.IntN(keys)), Value: []byte(value(id)),
		}
	}
	p.written += n
	p.kit.SendRecords(records...)
}

func (p *topic) deleteSome() {
	ctx := context.Background()
	starts, err := p.kit.Admin.ListStartOffsets(ctx, p.name)
	must(p.t, err)
	ends, err := p.kit.Admin.ListCommittedOffsets(ctx, p.name)
	must(p.t, err)
	start, end := starts[p.name][0].Offset, ends[p.name][0].Offset
	p.kit.DeleteBefore(p.name, start+p.rng.Int64N((end-start)/3+1))
}

func (p *topic) begin() {
	if p.ending == nil {
		p.ending = p.kit.Transact(p.name, p.message(p.written), p.message(p.written+1))
		p.write(20, nil)
	}
}

func (p *topic) end(commits bool) {
	p.begin()
	p.ending(kgo.TransactionEndTry(commits))
	p.ending = nil
}

// makeAgain gives the same offsets other messages.
func (p *topic) makeAgain() {
	if p.ending != nil {
		p.end(false)
	}
	p.kit.Recreate(p.name)
	p.kit.AddPartitions(p.name, 2)
	n := p.written
	p.written = 0
	p.write(n+30, nil)
}

func (p *topic) elect() {
	fake := p.kit.Cluster.Fake()
	for partition := range int32(2) {
		must(p.t, fake.MoveTopicPartition(p.name, partition, fake.LeaderFor(p.name, partition)))
	}
}

// compact returns once the log will stay as it is.
func (p *topic) compact() {
	if p.ending != nil {
		p.end(false)
	}
	p.kit.Configure(p.name, "retention.ms", "-1") // the embedded cluster applies it as it compacts
	p.kit.Configure(p.name, "cleanup.policy", "compact")
	p.kit.Configure(p.name, "segment.ms", "1")
	c := connect(p.t, open(p.t, p.kit, false, "CacheSize=0"), nil)
	testkit.Eventually(p.t, "the cleaner has run", func() bool {
		// The cleaner leaves the last segment alone, and a later message begins a new one.
		for partition := range int32(2) {
			p.kit.SendRecords(&kgo.Record{Topic: p.name, Partition: partition, Key: []byte(p.kit.Name("k")), Value: []byte(p.message(0))})
		}
		if p.kit.Cluster != nil {
			p.kit.Cluster.Fake().Compact()
		}
		return c.run("SELECT count(*) = count(DISTINCT _key) FROM raw."+p.name+" GROUP BY _partition").text() == "true true"
	})
}

// whileDenied has the embedded cluster refuse each fetch. interop/security has real ACLs.
func (p *topic) whileDenied(do func()) {
	if p.kit.Cluster == nil {
		return
	}
	var over atomic.Bool
	defer over.Store(true)
	p.kit.OnFetch(func(req *kmsg.FetchRequest) kmsg.Response {
		if over.Load() {
			return nil
		}
		resp := req.ResponseKind().(*kmsg.FetchResponse)
		for _, t := range req.Topics {
			refused := kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
			for _, part := range t.Partitions {
				refused.Partitions = append(refused.Partitions, kmsg.FetchResponseTopicPartition{Partition: part.Partition, ErrorCode: kerr.TopicAuthorizationFailed.Code})
			}
			resp.Topics = append(resp.Topics, refused)
		}
		return resp
	})
	do()
}
