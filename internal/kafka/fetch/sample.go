package fetch

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// sampleBytes bounds a sample, though each end of a partition gives a message.
	sampleBytes = 16 << 20
	// sampleRounds bounds the search through gaps and aborted transactions.
	// Each round looks sampleWidening times as far.
	sampleRounds   = 8
	sampleWidening = 8
)

// sampling is one sample of a topic.
type sampling struct {
	c       *kafka.Client
	leaders kafka.Leaders
	stable  bool // leaves out open and aborted transactions
}

// sampler is one partition's part in a sample.
type sampler struct {
	tp       kafka.TP
	unread   kafka.Span // between the head and the tail
	want     int64      // the messages and bytes still to take from this end
	room     int64
	messages []records.Message
	size     int64

	// ahead has the messages of aheadSpan, which were fetched beside the head's.
	ahead     []records.Message
	aheadSpan kafka.Span
}

// Sample returns about depth committed messages, from both ends of every
// partition, in order of partition and offset. A depth of 0 is all of them.
func Sample(ctx context.Context, c *kafka.Client, topic string, depth int) ([]records.Message, error) {
	return takeSample(ctx, c, topic, depth, true)
}

// SampleUncommitted is Sample with the messages of open and aborted transactions.
func SampleUncommitted(ctx context.Context, c *kafka.Client, topic string, depth int) ([]records.Message, error) {
	return takeSample(ctx, c, topic, depth, false)
}

// HasCommitted reports that some partition has a committed message. Unlike a sample, it
// reads on through any number of aborted ones.
func HasCommitted(ctx context.Context, c *kafka.Client, leaders kafka.Leaders, extents map[kafka.TP]kafka.Extent) (found bool, err error) {
	var cursors []*cursor
	for tp, e := range extents {
		if e.Start < e.End {
			cursors = append(cursors, newCursor(tp, leaders[tp], kafka.Span{From: e.Start, To: e.End}))
		}
	}
	err = sampling{c, leaders, true}.scan(ctx, cursors, func(_ *records.Chunk, messages []records.Message) error {
		if found = len(messages) > 0; found {
			return io.EOF
		}
		return nil
	})
	if found {
		return true, nil
	}
	return false, err
}

func takeSample(ctx context.Context, c *kafka.Client, topic string, depth int, stable bool) ([]records.Message, error) {
	leaders, extents, err := c.List(ctx, kafka.ListOrder{Topics: []string{topic}, Stable: stable, Wants: func(kafka.TP) bool { return true }})
	if err != nil {
		return nil, err
	}
	var parts []*sampler
	for _, tp := range kafka.SortedTPs(leaders) {
		if e := extents[tp]; e.Start < e.End {
			parts = append(parts, &sampler{tp: tp, unread: kafka.Span{From: e.Start, To: e.End}})
		}
	}
	from := sampling{c, leaders, stable}
	if depth == 0 {
		err = from.all(ctx, parts)
	} else {
		err = from.ends(ctx, parts, int64(depth))
	}
	var sample []records.Message
	for _, s := range parts {
		slices.SortFunc(s.messages, func(a, b records.Message) int { return cmp.Compare(a.Offset, b.Offset) })
		sample = append(sample, s.messages...)
	}
	return sample, err
}

func (s *sampler) width() int64 { return s.unread.To - s.unread.From }

func (s *sampler) hungry() bool { return s.want > 0 && s.room > 0 && s.width() > 0 }

func (s *sampler) keep(m records.Message) {
	s.messages = append(s.messages, m.Clone())
	s.want, s.room, s.size = s.want-1, s.room-int64(m.Size()), s.size+int64(m.Size())
}

// scan passes over a batch that cannot be read: the read that needs it will say so.
func (from sampling) scan(ctx context.Context, cursors []*cursor, visit func(*records.Chunk, []records.Message) error) error {
	win := WindowOf(from.c.Config)
	win.ReadUncommitted = !from.stable
	var buf records.Buffer
	return scan(ctx, from.c, win, cursors, 0, func(chunk *records.Chunk) error {
		messages, _ := chunk.Messages(&buf)
		return visit(chunk, messages)
	})
}

func (from sampling) all(ctx context.Context, parts []*sampler) error {
	var cursors []*cursor
	byTP := map[kafka.TP]*sampler{}
	for _, s := range parts {
		cursors, byTP[s.tp] = append(cursors, newCursor(s.tp, from.leaders[s.tp], s.unread)), s
	}
	var size int64
	return from.scan(ctx, cursors, func(chunk *records.Chunk, messages []records.Message) error {
		for _, m := range messages {
			size += int64(m.Size()) + records.MessageOverhead
			if size > from.c.Config.MaxMemory {
				return sqlerr.Limit.New("sampling all of %q takes more than MaxMemory", chunk.Topic).
					WithHint("set RowScanDepth to a number of messages, or raise MaxMemory")
			}
			byTP[chunk.TP].keep(m)
		}
		return nil
	})
}

func (from sampling) ends(ctx context.Context, parts []*sampler, depth int64) error {
	// What a short partition cannot use of its share goes to the longer ones.
	parts = slices.SortedStableFunc(slices.Values(parts), func(a, b *sampler) int { return cmp.Compare(a.width(), b.width()) })
	shares := make([]int64, len(parts))
	for i, s := range parts {
		shares[i] = min(s.width(), max(2, depth/int64(len(parts)-i)))
		depth -= shares[i]
	}
	var readingAhead sync.WaitGroup
	defer readingAhead.Wait()
	tails := from.likelyTails(parts, shares)
	readingAhead.Go(func() { _ = from.readAhead(ctx, parts, tails) })
	for _, tail := range []bool{false, true} {
		if tail {
			readingAhead.Wait()
		}
		for i, s := range parts {
			s.want, s.room = shares[i]-int64(len(s.messages)), sampleBytes/2/int64(len(parts))
			if !tail && shares[i] < s.width() {
				s.want = (s.want + 1) / 2
			}
		}
		reach := int64(1)
		for range sampleRounds {
			if !slices.ContainsFunc(parts, (*sampler).hungry) {
				break
			}
			if err := from.round(ctx, parts, tail, reach); err != nil {
				return err
			}
			reach *= sampleWidening
		}
	}
	return nil
}

// withMarkers returns how many offsets to read for so many messages: markers take some too.
func withMarkers(messages int64) int64 { return messages + messages/8 + 1 }

// likelyTails returns cursors for what the tails will want if the messages are small.
func (from sampling) likelyTails(parts []*sampler, shares []int64) (cursors []*cursor) {
	for i, s := range parts {
		if n := withMarkers(shares[i] / 2); n < s.width() && shares[i] < s.width() {
			cur := newCursor(s.tp, from.leaders[s.tp], kafka.Span{From: s.unread.To - n, To: s.unread.To})
			cur.quota = min(2*n*bytesPerOffset, sampleBytes/2/int64(len(parts)))
			cursors = append(cursors, cur)
		}
	}
	return cursors
}

// readAhead spares the tails a round trip of their own. What it fails to get, they fetch.
func (from sampling) readAhead(ctx context.Context, parts []*sampler, tails []*cursor) (err error) {
	defer sqlerr.Recover(&err)
	byTP := map[kafka.TP]*sampler{}
	for _, s := range parts {
		byTP[s.tp] = s
	}
	for _, cur := range tails {
		byTP[cur.TP].aheadSpan = kafka.Span{From: cur.pos, To: cur.pos}
	}
	room := int64(sampleBytes)
	return from.scan(ctx, tails, func(chunk *records.Chunk, messages []records.Message) error {
		s := byTP[chunk.TP]
		for _, m := range messages {
			if room -= int64(m.Size()); room < 0 {
				return io.EOF
			}
			s.ahead = append(s.ahead, m.Clone())
		}
		s.aheadSpan.To = chunk.Next
		return nil
	})
}

// round reads further in from one end of each partition that wants more.
func (from sampling) round(ctx context.Context, parts []*sampler, tail bool, reach int64) error {
	var cursors []*cursor
	byTP, newest := map[kafka.TP]*sampler{}, map[kafka.TP]*sampler{}
	for _, s := range parts {
		if !s.hungry() {
			continue
		}
		n := withMarkers(s.want)
		if tail && s.size > 0 {
			n = min(n, 1+s.room*int64(len(s.messages))/s.size)
		}
		n = min(n*reach, s.width())
		cur := newCursor(s.tp, from.leaders[s.tp], kafka.Span{From: s.unread.From, To: s.unread.From + n})
		cur.quota = s.room
		if tail {
			cur = newCursor(s.tp, from.leaders[s.tp], kafka.Span{From: s.unread.To - n, To: s.unread.To})
			cur.quota, s.unread.To = 2*s.room, cur.pos
			newest[s.tp] = &sampler{want: s.want, room: s.room}
			if s.aheadSpan.From <= cur.pos && cur.end <= s.aheadSpan.To {
				outside := func(m records.Message) bool { return m.Offset < cur.pos || m.Offset >= cur.end }
				newest[s.tp].keepLast(slices.DeleteFunc(slices.Clone(s.ahead), outside))
				cur.pos = cur.end
			}
		}
		cursors, byTP[s.tp] = append(cursors, cur), s
	}
	err := from.scan(ctx, cursors, func(chunk *records.Chunk, messages []records.Message) error {
		s := byTP[chunk.TP]
		if tail {
			newest[s.tp].keepLast(messages)
			return nil
		}
		for _, m := range messages {
			if !s.hungry() {
				return nil
			}
			s.keep(m)
			s.unread.From = m.Offset + 1
		}
		if s.hungry() {
			s.unread.From = chunk.Next
		}
		return nil
	})
	for tp, last := range newest {
		s := byTP[tp]
		s.messages, s.want, s.room, s.size = append(s.messages, last.messages...), last.want, last.room, s.size+last.size
	}
	return err
}

// keepLast keeps messages, and lets the oldest go when there are too many.
func (s *sampler) keepLast(messages []records.Message) {
	for _, m := range messages {
		s.keep(m)
		for len(s.messages) > 1 && (s.want < 0 || s.room < 0) {
			size := int64(s.messages[0].Size())
			s.messages[0] = records.Message{}
			s.messages, s.want, s.room, s.size = s.messages[1:], s.want+1, s.room+size, s.size-size
		}
	}
}
