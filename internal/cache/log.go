package cache

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/kafka"
)

// log is what one way of reading has shown of a partition.
type log struct {
	owner *partition
	// ranges are in order, and do not overlap.
	ranges    []*logRange
	questions map[digest.ID]*answers
}

// extent is a span of offsets, with its messages, and about their bytes and batches as fetched.
type extent struct {
	kafka.Span
	messages, bytes, batches int64
}

func emptyAt(offset int64) extent { return extent{Span: kafka.Span{From: offset, To: offset}} }

// extend takes in the extent that follows.
func (e *extent) extend(next extent) {
	e.To, e.messages, e.bytes, e.batches = next.To, e.messages+next.messages, e.bytes+next.bytes, e.batches+next.batches
}

// part guesses the extent of some of the offsets. The messages are exact if there are no gaps.
func (e extent) part(s kafka.Span) extent {
	share := func(n int64) int64 { return int64(float64(n)*float64(s.To-s.From)/float64(e.To-e.From) + 0.5) }
	return extent{s, share(e.messages), share(e.bytes), share(e.batches)}
}

// logRange is some thousands of messages. Its extent never changes.
type logRange struct {
	extent
	item *item
	// firstRead is when the statement began that read it first.
	firstRead time.Time
	// readings has the one for regular messages under 0, and others under their Identity.Irregular.
	readings map[digest.ID]*reading
}

// reading is the rows of a range.
type reading struct {
	outline
	places  slot[places]
	columns map[digest.ID]*column
}

// outline is what all the columns of a reading share.
type outline struct {
	rows, skipped int
	tombstones    bool
	fingerprint   string
}

// add takes in the rows that follow.
func (o *outline) add(more outline) {
	o.rows, o.skipped = o.rows+more.rows, o.skipped+more.skipped
	o.tombstones, o.fingerprint = o.tombstones || more.tombstones, cmp.Or(more.fingerprint, o.fingerprint)
}

// column is there once it has been decoded, even if none of its values are kept.
type column struct {
	summary *summary // nil unless it has numbers or times
	values  slot[packed]
	filter  slot[filter]
}

// search returns the index of the first range that ends after an offset.
func (l *log) search(offset int64) int {
	return sort.Search(len(l.ranges), func(i int) bool { return l.ranges[i].To > offset })
}

// at returns the range that has an offset, or else nil and where the next begins.
func (l *log) at(offset int64) (r *logRange, next int64) {
	switch i := l.search(offset); {
	case i == len(l.ranges):
		return nil, kafka.Unbounded
	case l.ranges[i].From > offset:
		return nil, l.ranges[i].From
	default:
		return l.ranges[i], 0
	}
}

// rangeFor returns the range of just this extent, which it adds if need be. It returns nil if
// there is no room, or if another read has divided these offsets otherwise.
func (l *log) rangeFor(room *room, e extent, read time.Time) *logRange {
	if r, next := l.at(e.From); r != nil && r.Span == e.Span {
		return r
	} else if r != nil || next < e.To {
		return nil
	}
	r := &logRange{extent: e, firstRead: read, readings: map[digest.ID]*reading{}}
	r.item = room.add(l.owner, summaries, summaries, 0, func() { l.forget(room, r) })
	if r.item == nil {
		return nil
	}
	l.ranges = slices.Insert(l.ranges, l.search(e.From), r)
	return r
}

func (l *log) forget(room *room, r *logRange) {
	for _, rd := range r.readings {
		room.remove(rd.places.item)
		for _, c := range rd.columns {
			room.remove(c.values.item)
			room.remove(c.filter.item)
		}
	}
	if i := l.search(r.From); i < len(l.ranges) && l.ranges[i] == r {
		l.ranges = slices.Delete(l.ranges, i, i+1)
	}
}

// kept reports that the range has not been evicted.
func (r *logRange) kept() bool { return r.item.place != nil }
