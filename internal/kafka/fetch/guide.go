package fetch

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
)

// Guide tells a read which of its offsets it need not fetch. A partition is guided only
// under the leader and the epoch that it had at the start, since another may have cut its log.
type Guide interface {
	// Begin is given the window once it is fixed, and reports for each range whether to guide it.
	Begin(ctx context.Context, window []Range) ([]bool, error)
	// Legs returns the first legs of a span, in order and without gaps, or none to guide no more.
	Legs(tp kafka.TP, span kafka.Span) []Leg
}

// Leg is a stretch of a partition. No chunk has offsets of two.
type Leg struct {
	kafka.Span
	// Known makes it one empty chunk, which stands for so many Messages.
	Known    bool
	Messages int64
	// Bytes is about what fetching it takes, or 0 if that is not known.
	Bytes int64
	// Holds is the bytes that its Note keeps from the collector.
	Holds int64
	// Note goes with its chunks.
	Note any
}

const notAnswered = time.Duration(math.MaxInt64)

func (w *planner) engageGuide(ctx context.Context, cursors []*cursor) error {
	if w.Guide == nil {
		return nil
	}
	// Only the messages themselves tell where a read ends that stops at a time.
	cursors = slices.DeleteFunc(slices.Clone(cursors), func(c *cursor) bool { return c.stopTime != kafka.Unbounded || c.first > c.pos })
	window := make([]Range, len(cursors))
	for i, cur := range cursors {
		window[i] = cur.rest()
	}
	guided, err := w.Guide.Begin(ctx, window)
	if err != nil {
		return err
	}
	for i, cur := range cursors {
		cur.guided = guided[i]
		if cur.guided && cur.resume.Row > 0 && cur.pos < cur.limit(false) {
			cur.legs = []Leg{{Span: kafka.Span{From: cur.pos, To: cur.pos + 1}}}
		}
	}
	return nil
}

func (c *cursor) dismissGuide() { c.guided, c.legs = false, nil }

// leg returns a cursor's nth leg from its position on, or nil.
func (p *pump) leg(cur *cursor, n int) *Leg {
	for len(cur.legs) > 0 && cur.legs[0].To <= cur.pos {
		cur.legs[0] = Leg{}
		cur.legs = cur.legs[1:]
	}
	for cur.guided && len(cur.legs) <= n {
		rest := kafka.Span{From: cur.pos, To: cur.limit(false)}
		if len(cur.legs) > 0 {
			rest.From = cur.legs[len(cur.legs)-1].To
		}
		if rest.From >= rest.To {
			break
		}
		more := p.Guide.Legs(cur.TP, rest)
		if len(more) == 0 {
			more = []Leg{{Span: rest}}
		}
		cur.legs = append(cur.legs, more...)
	}
	if n >= len(cur.legs) || cur.pos >= cur.limit(false) {
		return nil
	}
	return &cur.legs[n]
}

func (p *pump) atKnownLeg(cur *cursor) bool {
	leg := p.leg(cur, 0)
	return leg != nil && leg.Known
}

// passKnownLegs queues a few, so that fetches further on start early, and so that a
// read which ends early has asked little of its guide.
func (p *pump) passKnownLegs() {
	const ahead, aheadOfLimit, mostHeld = 256, 8, 2 << 20
	if p.Guide == nil || p.failure != nil {
		return
	}
	room := ahead
	if p.WantRows > 0 {
		room = aheadOfLimit
	}
	for _, cur := range p.cursors {
		for len(p.queue) < room && p.noted < mostHeld && !cur.fetching && p.atKnownLeg(cur) {
			p.pass(cur, cur.legs[0])
		}
	}
}

func (p *pump) pass(cur *cursor, leg Leg) {
	c := cur.here()
	c.Next, c.Epoch, c.Note, c.Known = leg.To, cur.knownEpoch, leg.Note, leg.Messages
	p.enqueue(cur, c)
	p.queue[len(p.queue)-1].noted = leg.Holds
	p.noted += leg.Holds
}

// takeLegs queues all the legs that a response reaches.
func (p *pump) takeLegs(cur *cursor, fetched *records.Fetched) {
	end := max(fetched.End(), cur.pos+1)
	for cur.pos < end && p.failure == nil {
		switch leg := p.leg(cur, 0); {
		case leg == nil:
			return
		case leg.Known:
			p.pass(cur, *leg)
		default:
			p.takeUntil(cur, fetched, leg.To, leg.Note)
			if cur.pos < leg.To {
				return
			}
		}
	}
}

// bytesAhead returns how much to ask for a cursor, up to most. That takes in the known legs
// which are quicker to fetch than to leave out with another request.
func (p *pump) bytesAhead(cur *cursor, most int64) int64 {
	if !cur.guided {
		return min(cur.limit(p.live)-cur.pos, maxFetch) * bytesPerOffset
	}
	const leastBridge, bytesPerMicrosecond = 64 << 10, 50
	bridge := int64(leastBridge)
	if p.quickest != notAnswered {
		bridge = max(bridge, p.quickest.Microseconds()*bytesPerMicrosecond)
	}
	var bytes, gap int64
	for n := 0; bytes+gap < most && gap <= bridge; n++ {
		leg := p.leg(cur, n)
		if leg == nil {
			break
		}
		offsets := min(leg.To-max(leg.From, cur.pos), maxFetch)
		if leg.Bytes > 0 {
			gap += leg.Bytes*offsets/(leg.To-leg.From) + 1
		} else {
			gap += offsets * bytesPerOffset
		}
		if !leg.Known {
			bytes, gap = bytes+gap, 0
		}
	}
	// A leg may begin and end within a batch.
	return bytes + int64(max(2*p.largest, minFetch))
}
