// Package fetch works out where a read starts and ends in each partition, and
// fetches what lies between. It also samples topics.
package fetch

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/narrow"
)

// Why a read ended.
const (
	endedWindow      = "end of window"
	endedDuration    = "ReadDuration"
	endedIdle        = "IdleTimeout"
	endedMaxTime     = "MaxReadTime"
	endedMaxMessages = "MaxMessages"
)

// Stats is how far a read has come. It counts what Next has returned.
type Stats struct {
	Messages, Bytes int64
	Known           int64  // the messages that a Guide has spared it
	Done, Total     int64  // in offsets; Total grows during a live read
	Live            bool   // the read waits for new messages
	Ended           string // why Next gave io.EOF, or ""
}

// Reader hands out the chunks of a read, in order within each partition. Each
// partition is first announced by an empty chunk at its start, and again when a
// Member regains it.
type Reader struct {
	starts []kafka.Commit
	ends   map[kafka.TP]int64
	chunks chan *records.Chunk // unbuffered, so the pump decides until the last moment
	err    error               // set before chunks is closed
	stop   context.CancelFunc
	done   chan struct{}

	mu    sync.Mutex
	stats Stats
}

// Read starts a read and fixes its ends. For a Member it first waits for the
// assignment. The Reader outlives ctx and must be closed.
func Read(ctx context.Context, c *kafka.Client, spec ReadSpec) (*Reader, error) {
	began := time.Now()
	setUp := ctx
	if limit := spec.Window.MaxReadTime; limit > 0 && spec.Member != nil {
		var cancel context.CancelFunc
		setUp, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	w, err := newPlanner(ctx, c, spec)
	if err != nil {
		return nil, err
	}
	p := newPump(w, began)
	if w.Member != nil {
		p.assigned, err = w.Member.Subscribe(setUp, spec.Topics, w.first)
		if err != nil && ctx.Err() == nil && setUp.Err() != nil {
			w.notice("MaxReadTime passed before group %q had assigned its partitions, so nothing was read", w.Member.Group())
			p.ended = endedMaxTime
			return p.start(nil), nil
		} else if err != nil {
			return nil, err
		}
	}
	cursors, err := w.open(ctx, w.first, w.pick(w.first, p.assigned.Leases), p.assigned.Leases, false)
	if err != nil {
		return nil, err
	}
	w.noteShare(len(cursors))
	if err := w.engageGuide(ctx, cursors); err != nil {
		return nil, err
	}
	ends := make(map[kafka.TP]int64, len(cursors))
	for _, cur := range cursors {
		ends[cur.TP] = cur.end
	}
	r := p.start(cursors)
	r.ends = ends
	return r, nil
}

// noteShare tells a member that holds only some of the partitions to read.
func (w *planner) noteShare(held int) {
	if w.Member == nil {
		return
	}
	outside := *w
	outside.Member = nil
	const way = "without ConsumerGroupId a read has them all"
	switch all := len(outside.pick(w.first, nil)); held {
	case all:
	case 0:
		w.notice("the partitions to read belong to other members of group %q; %s", w.Member.Group(), way)
	default:
		w.notice("this read has %d of the %d partitions, and other members of group %q have the rest; %s", held, all, w.Member.Group(), way)
	}
}

// Next returns the next chunk, or io.EOF at the window's end. When ctx ends it
// returns ctx's error, and the Reader stays usable.
func (r *Reader) Next(ctx context.Context) (*records.Chunk, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case c, ok := <-r.chunks:
		if !ok {
			return nil, r.err
		}
		r.update(func(s *Stats) {
			s.Messages, s.Bytes, s.Done = s.Messages+c.Count(), s.Bytes+int64(c.Bytes), s.Done+c.Next-c.From
			s.Known += c.Known
		})
		return c, nil
	}
}

// Starts returns where the read began in each of its first partitions.
func (r *Reader) Starts() []kafka.Commit { return r.starts }

// Ends returns where the logs of those partitions ended then.
func (r *Reader) Ends() map[kafka.TP]int64 { return r.ends }

// Stats may be called from any goroutine.
func (r *Reader) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stats
}

// Close ends the read. It may be called from any goroutine, more than once.
func (r *Reader) Close() {
	r.stop()
	<-r.done
}

func (r *Reader) update(change func(*Stats)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.stats)
}

// scan visits the chunks of some cursors, for a look at the log that is no
// statement's read. It passes over what is deleted meanwhile.
func scan(ctx context.Context, c *kafka.Client, win Window, cursors []*cursor, wantRows int64, visit func(*records.Chunk) error) error {
	win.Window = config.Window{ReadUncommitted: win.ReadUncommitted, ContinueOnDataLoss: true}
	w := &planner{c: c, ReadSpec: ReadSpec{Window: win, Bounds: narrow.All(), WantRows: wantRows}}
	r := newPump(w, time.Now()).start(cursors)
	defer r.Close()
	for {
		chunk, err := r.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(chunk)
		}
		if err != nil {
			return err
		}
	}
}
