package fetch

import (
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
)

// cursor is a read's place in one partition.
type cursor struct {
	kafka.TP
	leader kafka.Leader
	lease  kafka.Lease
	origin kafka.Origin

	pos    int64        // the next offset to fetch
	resume kafka.Resume // applies while pos is where the read began
	first  int64        // a StartFrom that the log had not yet reached

	// The epochs in which the log was seen to reach pos and known.
	epoch, knownEpoch kafka.Epoch
	rewinds           int32 // how often the log was cut back past pos

	end      int64 // as last listed
	known    int64 // the latest end seen, in a listing or a fetch
	stop     int64 // from EndAt and the conditions
	stopTime int64 // an EndAt that no message has reached yet
	quota    int64 // the bytes that a sample may still take

	began    int64 // the first pos
	turn     int64 // when it was last served; the lowest is asked for first
	fetching bool
	stall

	// While the cursor is guided, legs are what is known of its way, from pos on.
	guided bool
	legs   []Leg
}

func newCursor(tp kafka.TP, l kafka.Leader, s kafka.Span) *cursor {
	return &cursor{
		TP: tp, leader: l, origin: kafka.Origin{TopicID: l.TopicID},
		pos: s.From, end: s.To, known: s.To, stop: kafka.Unbounded, stopTime: kafka.Unbounded, quota: kafka.Unbounded,
	}
}

// limit is the offset before which the cursor is done.
func (c *cursor) limit(live bool) int64 {
	if live {
		return c.stop
	}
	return min(c.end, c.stop)
}

// backlog is how many offsets are known to exist and are still to fetch.
func (c *cursor) backlog(live bool) int64 { return max(0, min(c.known, c.limit(live))-c.pos) }

// rest is what the cursor has still to cover of the messages that were listed.
func (c *cursor) rest() Range {
	return Range{c.TP, kafka.Span{From: c.pos, To: max(c.pos, c.limit(false))}, c.end, c.leader, c.resume.Row > 0}
}

// here returns an empty chunk at the cursor's position.
func (c *cursor) here() *records.Chunk {
	return &records.Chunk{
		TP: c.TP, Origin: c.origin, From: c.pos, Next: c.pos, Resume: c.resume,
		Epoch: c.epoch, Rewinds: c.rewinds, Lease: c.lease,
	}
}
