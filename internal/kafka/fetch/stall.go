package fetch

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var errNoMessages = errors.New("the broker returns no messages before the end that it gave")

// stall is a cursor's run of attempts without progress.
type stall struct {
	cause   error // nil while all is well
	since   time.Time
	retryAt time.Time
	backoff time.Duration
	lost    bool // its leader must be looked up first
	// emptyWaits counts the fetches in a row that waited for messages in vain.
	emptyWaits int
}

// doubtful reports that the last answer was empty though the cursor is behind.
// Its next fetch waits for messages.
func (s *stall) doubtful() bool { return errors.Is(s.cause, errNoMessages) }

// doubtfulFirst returns the cursors of the next fetch: only the doubtful ones if
// there are any, since messages for the others would end the broker's wait.
func doubtfulFirst(cursors []*cursor) []*cursor {
	if !slices.ContainsFunc(cursors, (*cursor).doubtful) {
		return cursors
	}
	return slices.DeleteFunc(cursors, func(c *cursor) bool { return !c.doubtful() })
}

// skip moves a cursor over offsets that hold nothing.
func (p *pump) skip(cur *cursor, to int64) {
	cur.dismissGuide()
	gap := cur.here()
	gap.Next, gap.Epoch = min(to, cur.limit(p.live)), 0 // no batch tells the epoch
	if gap.Next > gap.From {
		p.enqueue(cur, gap)
	}
	cur.stall = stall{}
}

// unanswered deals with a partition that had first claim on a response, and
// got nothing though it is behind. Compaction may have taken the last of its
// log. But a broker that is throttled, busy or reading remote storage answers
// the same, so that is believed only after fetches that waited, and some time.
func (p *pump) unanswered(cur *cursor, part *kmsg.FetchResponseTopicPartition, throttled bool, sent time.Time) {
	const waitsNeeded, timeNeeded = 2, time.Second
	end := p.visibleEnd(part)
	if cur.doubtful() && !throttled && len(part.RecordBatches) == 0 && end > cur.pos {
		cur.emptyWaits++
	} else {
		cur.emptyWaits = 0
	}
	p.stalled(cur, errNoMessages, sent)
	if cur.emptyWaits < waitsNeeded || time.Since(cur.since) < min(timeNeeded, p.Window.Timeout/2) {
		return
	}
	cur.fetching = true
	p.spawn(func() func() {
		compacted := p.c.Compacted(p.ctx, []string{cur.Topic})[cur.Topic]
		return func() {
			cur.fetching = false
			if compacted {
				p.skip(cur, end)
			}
		}
	})
}

// outOfRange finds out what became of the offset that a cursor asked for.
func (p *pump) outOfRange(cur *cursor, sent time.Time) {
	cur.fetching = true
	leaders := kafka.Leaders{cur.TP: cur.leader}
	p.spawn(func() func() {
		extents, err := p.c.Extents(p.ctx, leaders, kafka.SortedTPs(leaders), p.stable())
		return func() {
			cur.fetching = false
			switch e := extents[cur.TP]; {
			case cur.pos >= cur.limit(p.live):
			case err != nil:
				p.fail(err)
			case cur.pos < e.Start:
				p.fail(p.lose(lostRange(cur.TP, cur.pos, min(e.Start, cur.limit(p.live)))))
				if p.failure == nil {
					p.skip(cur, e.Start)
				}
			case cur.pos > e.High:
				p.rewind(cur, cutLog{e.High, e})
			default:
				p.stalled(cur, kerr.OffsetNotAvailable, sent)
			}
		}
	})
}

// stalled notes a failed attempt, and ends the read after Timeout of them.
func (p *pump) stalled(cur *cursor, err error, sent time.Time) {
	if cur.pos >= cur.limit(p.live) {
		return
	}
	if cur.cause == nil {
		cur.since = sent
	} else if paused := sent.Sub(cur.retryAt); paused > kafka.MaxBackoff {
		cur.since = cur.since.Add(paused) // a slow caller held the next attempt back
	}
	now := time.Now()
	cur.backoff = min(max(2*cur.backoff, kafka.MinBackoff), kafka.MaxBackoff)
	cur.cause, cur.retryAt, cur.lost = err, now.Add(cur.backoff), true
	p.turns++
	cur.turn = p.turns
	switch {
	case !errors.Is(err, errNoMessages) && !kafka.ContextEnded(err) && !kafka.WorthRetrying(err):
		p.fail(p.c.ExplainOn(cur.Topic, err))
	case now.Sub(cur.since) >= p.Window.Timeout:
		p.fail(sqlerr.From(p.c.TimedOut(cur.since, err), sqlerr.Timeout).In(cur.Topic, cur.Partition, cur.pos))
	}
}

// relocate looks up the leaders of cursors that failed, and checks a new
// leader's log before anything is fetched from it.
func (p *pump) relocate(cursors []*cursor) {
	var tps []kafka.TP
	var copies []cursor
	for _, cur := range cursors {
		tps, copies = append(tps, cur.TP), append(copies, *cur)
	}
	p.relocating = true
	sent := time.Now()
	p.spawn(func() func() {
		ctx, cancel := p.c.Patiently(p.ctx, p.Window.Timeout)
		defer cancel()
		leaders, refused, err := p.c.LookUpLeaders(ctx, kafka.TopicsOf(tps))
		var cuts map[kafka.TP]cutLog
		if err == nil {
			cuts, err = findCuts(ctx, p.c, leaders, copies, p.stable())
		}
		return func() {
			p.relocating = false
			for _, cur := range cursors {
				l, ok := leaders[cur.TP]
				switch refusal := refused[cur.Topic]; {
				case err != nil:
					p.stalled(cur, err, sent)
				case refusal != nil && !errors.Is(refusal, sqlerr.UnknownTable):
					p.fail(refusal)
				case !ok || l.TopicID != cur.leader.TopicID:
					p.vanished(cur, sent)
				case l.Node < 0:
					p.stalled(cur, kerr.LeaderNotAvailable, sent)
				default:
					if l.Epoch != cur.leader.Epoch {
						cur.dismissGuide()
					}
					cur.leader, cur.lost = l, false
					if log, ok := cuts[cur.TP]; ok {
						p.rewind(cur, log)
					}
				}
			}
		}
	})
}

// vanished deals with a topic that the cluster no longer knows. A broker may
// lag behind a topic's creation, so the first answers are not believed.
func (p *pump) vanished(cur *cursor, sent time.Time) {
	if cur.backoff < kafka.MaxBackoff {
		p.stalled(cur, kerr.UnknownTopicOrPartition, sent)
		return
	}
	if p.MoreTopics == nil || cur.backlog(p.live) > 0 {
		p.fail(p.lose(deletedTopic(cur.TP)))
	}
	if p.failure == nil {
		// Its queued chunks stay: they were read in time.
		p.cursors = slices.DeleteFunc(p.cursors, func(c *cursor) bool { return c == cur })
		p.passed += cur.pos - cur.began
		p.topicGone = true
	}
}

func deletedTopic(tp kafka.TP) *sqlerr.Error {
	return sqlerr.DataLoss.New("the topic was deleted during the read").In(tp.Topic, tp.Partition, -1)
}
