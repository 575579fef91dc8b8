package fetch

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// pump is the goroutine behind a Reader. It alone touches the state below, and
// never waits for a broker: each request runs in a task, which sends back what
// to do with the answer.
//
// A read ends with io.EOF only when every cursor has reached its limit and the
// queue is empty, or for a reason that the user set. Chunks fetched before an
// error are handed out before it.
type pump struct {
	*planner
	out     *Reader
	ctx     context.Context
	tasks   sync.WaitGroup
	results chan func()
	buf     records.Buffer

	cursors []*cursor
	queue   []queuedChunk
	queued  int   // the queue's weight
	noted   int64 // the bytes that the notes of its known legs hold
	handed  int64 // messages
	passed  int64 // offsets handed out or queued for cursors that are gone

	began     time.Time
	idleSince time.Time // zero unless caught up
	ended     string
	failure   error

	fetcher
	follower
}

// queuedChunk is a chunk that Next has yet to return.
type queuedChunk struct {
	*records.Chunk
	weight  int // the bytes that it keeps from the collector
	noted   int64
	trimmed bool // MaxMessages took messages off its end
}

func newPump(w *planner, began time.Time) *pump {
	p := &pump{planner: w, began: began, results: make(chan func())}
	p.out = &Reader{chunks: make(chan *records.Chunk), done: make(chan struct{})}
	p.fetcher = newFetcher(w.c.NewLanes(), w.WantRows, w.Window.MaxMessages)
	p.held = w.Memory.Working(nil)
	p.follower = follower{live: w.waits(), topics: w.Topics, leaders: w.first, surveyed: began}
	return p
}

func (p *pump) start(cursors []*cursor) *Reader {
	p.ctx, p.out.stop = context.WithCancel(p.c.Raw.Context())
	for _, cur := range cursors {
		p.out.starts = append(p.out.starts, cur.here().Start())
	}
	p.add(cursors)
	go p.run()
	return p.out
}

func (p *pump) add(cursors []*cursor) {
	for _, cur := range cursors {
		cur.began = cur.pos
		p.cursors = append(p.cursors, cur)
		p.queue = append(p.queue, queuedChunk{Chunk: cur.here()})
	}
	p.publish()
}

// publish brings the total of the Stats up to date.
func (p *pump) publish() {
	total := p.passed
	for _, cur := range p.cursors {
		total += cur.pos - cur.began + cur.backlog(p.live)
	}
	p.out.update(func(s *Stats) { s.Total, s.Live = total, p.live })
}

// spawn runs work in the background, and then what it returns in the pump.
func (p *pump) spawn(work func() (then func())) {
	p.tasks.Go(func() { p.report(work()) })
}

func (p *pump) report(then func()) {
	select {
	case p.results <- then:
	case <-p.ctx.Done():
	}
}

// fail keeps the first error, and ignores nil.
func (p *pump) fail(err error) {
	if p.failure == nil {
		p.failure = err
	}
}

func (p *pump) run() {
	defer close(p.out.done)
	p.out.err = p.loop()
	p.held.Note(0)
	p.out.update(func(s *Stats) { s.Ended = p.ended })
	close(p.out.chunks)
	p.out.stop()
	p.tasks.Wait()
	p.pollLanes.Close()
}

func (p *pump) loop() error {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for p.ended == "" {
		now := time.Now()
		var wake alarm
		p.follow(now, &wake)
		p.passKnownLegs()
		p.limitMessages()
		p.checkTime(now, &wake)
		var head *records.Chunk
		var count int64 // taken now, as head is the receiver's once it is sent
		var out chan *records.Chunk
		switch {
		case p.ended != "":
			return io.EOF
		case len(p.queue) > 0:
			head, count, out = p.queue[0].Chunk, p.queue[0].Count(), p.out.chunks
		case p.ctx.Err() != nil:
			return p.closed()
		case p.failure != nil:
			return p.failure
		case p.drained(now, &wake):
			return io.EOF
		}
		if p.failure == nil {
			p.fetch(now, &wake)
		}
		p.held.Note(int64(p.queued+p.inFlight) + p.noted)
		timer.Stop()
		if !wake.IsZero() {
			timer.Reset(wake.Sub(now))
		}
		select {
		case out <- head:
			p.pop(count)
		case then := <-p.results:
			then()
		case <-p.assigned.Changed:
		case <-timer.C:
		case <-p.ctx.Done():
			return p.closed()
		}
	}
	return io.EOF
}

func (p *pump) closed() error {
	if p.c.Raw.Context().Err() != nil {
		return p.c.Explain(kgo.ErrClientClosed)
	}
	return sqlerr.Canceled.New("the read was closed")
}

// alarm is the earliest time at which the pump has something to do.
type alarm struct{ time.Time }

// due reports whether at has come, and otherwise sets the alarm for it.
func (a *alarm) due(now, at time.Time) bool {
	if !now.Before(at) {
		return true
	}
	if a.IsZero() || at.Before(a.Time) {
		a.Time = at
	}
	return false
}

// pop takes the first chunk off the queue, once its count of messages is handed out.
func (p *pump) pop(count int64) {
	sent := p.queue[0]
	p.queue[0] = queuedChunk{}
	p.queue, p.queued, p.handed = p.queue[1:], p.queued-sent.weight, p.handed+count
	p.noted -= sent.noted
	if count > 0 {
		p.idleSince = time.Time{}
	}
	if sent.trimmed {
		p.ended = endedMaxMessages
		p.notice("MaxMessages stopped the read after %d messages, and there are more", p.handed)
	}
}

// limitMessages trims the next chunk to MaxMessages. At exactly that number the
// read goes on until it finds one more, which tells whether to give a notice.
func (p *pump) limitMessages() {
	if p.Window.MaxMessages == 0 || len(p.queue) == 0 {
		return
	}
	head := &p.queue[0]
	cut, err := head.KeepFirst(&p.buf, p.Window.MaxMessages-p.handed)
	head.trimmed = head.trimmed || cut
	if err != nil {
		p.queue, p.failure = p.queue[:1], err
	}
}

func (p *pump) behind() bool {
	return slices.ContainsFunc(p.cursors, func(c *cursor) bool { return c.backlog(p.live) > 0 })
}

// checkTime applies MaxReadTime.
func (p *pump) checkTime(now time.Time, wake *alarm) {
	limit := p.Window.MaxReadTime
	if limit == 0 || limit == config.Forever || p.failure != nil || !wake.due(now, p.began.Add(limit)) {
		return
	}
	unread := p.behind() || slices.ContainsFunc(p.queue, func(c queuedChunk) bool { return c.Count() > 0 })
	switch {
	case !unread && (len(p.queue) > 0 || !p.live && !p.surveying && p.joined()):
		// The window is ending by itself.
	case !unread:
		p.ended = endedMaxTime
	case p.Complete:
		p.queue = nil
		p.fail(sqlerr.Limit.New("MaxReadTime (%v) passed before every message was read, so the answer would be wrong", limit).
			WithHint("raise MaxReadTime, or read less with StartFrom, EndAt or a condition on _timestamp"))
	default:
		p.ended = endedMaxTime
		p.notice("MaxReadTime (%v) stopped the read after %d messages, and there are more", limit, p.handed)
	}
}

// drained decides, when the queue is empty, whether the read is over.
func (p *pump) drained(now time.Time, wake *alarm) bool {
	failing := slices.ContainsFunc(p.cursors, func(c *cursor) bool { return c.cause != nil })
	if p.behind() || p.opening || !p.joined() {
		p.idleSince = time.Time{}
		return false
	}
	waitsForPartitions := len(p.cursors) == 0 && (p.Member != nil || p.MoreTopics != nil || p.topicGone)
	switch {
	case !p.live && p.waits():
		p.ended = endedDuration
	case !p.live, !waitsForPartitions && !slices.ContainsFunc(p.cursors, func(c *cursor) bool { return c.pos < c.stop }):
		p.ended = endedWindow
	case p.Window.MaxMessages > 0 && p.handed == p.Window.MaxMessages:
		p.ended = endedMaxMessages
	case p.Window.IdleTimeout == 0, failing, p.Member != nil && (!p.assigned.Settled || len(p.cursors) == 0):
		p.idleSince = time.Time{}
	default:
		if p.idleSince.IsZero() {
			p.idleSince = now
		}
		if wake.due(now, p.idleSince.Add(p.Window.IdleTimeout)) && !p.receivingPoll() {
			p.ended = endedIdle
		}
	}
	return p.ended != ""
}
