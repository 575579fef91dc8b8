package cache

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/table"
)

// Need is what a scan reads.
type Need struct {
	Client *kafka.Client
	Spec   fetch.ReadSpec
	Table  *table.Table
	Want   table.Want
	// Question is set for an aggregate or a sort, which reads to its end without waiting for a caller.
	Question *narrow.Question
}

// Read is one scan's use of the cache, and the Guide of its fetches. A nil one does nothing.
type Read struct {
	cache *Cache
	need  Need
	check *check
	// keeps is false for a member of a group, which reads each message once.
	keeps bool

	// Begin sets these, and they do not change after it.
	tracks  map[kafka.TP]*track
	whyNot  map[string]string // by topic
	offsets float64           // in the window
	tests   []test
	sliding []slidingTest

	// full says that there was no room for a column, and off that the read has been stopped.
	full, off, closed atomic.Bool
	// drafted is the bytes of the columns that are not packed yet.
	drafted atomic.Int64
	partialPolicy
	hosting *host // nil unless it decodes for other reads too
}

// track is a read's way through one partition.
type track struct {
	kafka.Span
	halfRead bool // its first message gives only some of its rows
	// fetchTo is an offset before which all is to be fetched.
	fetchTo  int64
	log      *log
	identity *table.Identity
	question digest.ID // zero unless it has partials
	// groups is what earlier reads with the same question have found.
	groups groupCount

	// Only Take uses the range that the chunks are in, and the messages that a worker has taken in a row.
	recording *recording
	run       int64
}

// test is a condition on one of the wanted columns.
type test struct {
	narrow.Test
	slot int
	// hashes has those of the values that it looks for, or is nil.
	hashes []uint32
	// takesNulls is set where NULL passes after all, as it does a threshold under NULLS FIRST.
	takesNulls bool
}

// Read starts to check whether the scan may use the cache. The Read must be closed.
func (c *Cache) Read(n Need) *Read {
	r := &Read{cache: c, need: n, keeps: n.Spec.Member == nil, tracks: map[kafka.TP]*track{}, whyNot: map[string]string{}}
	r.check = c.startCheck(n.Client, &n.Spec, r.keeps)
	return r
}

// Begin finds what is known of the window. It may wait for another read to fetch it.
func (r *Read) Begin(ctx context.Context, window []fetch.Range) ([]bool, error) {
	if err := r.admitAll(ctx, window); err != nil {
		return nil, err
	}
	guided := make([]bool, len(window))
	for i := range window {
		guided[i] = r.tracks[window[i].TP] != nil
	}
	return guided, r.share(ctx)
}

func (r *Read) admitAll(ctx context.Context, window []fetch.Range) error {
	window = slices.DeleteFunc(slices.Clone(window), func(w fetch.Range) bool { return w.From == w.To })
	if r.check == nil || len(window) == 0 {
		return nil
	}
	identities := map[string]*table.Identity{}
	for _, w := range window {
		if _, known := identities[w.Topic]; !known {
			identities[w.Topic] = r.need.Table.Identity(w.Topic, &r.need.Want)
		}
	}
	if r.check.awaited {
		select {
		case <-r.check.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	var some *table.Identity
	for _, w := range window {
		p, whyNot := r.cache.admit(r.check, w)
		switch id := identities[w.Topic]; {
		case p == nil:
			r.whyNot[w.Topic] = whyNot
		case id == nil:
			r.whyNot[w.Topic] = "its format is not known yet"
		default:
			r.tracks[w.TP], some = r.newTrack(p, w, id), id
			r.offsets += float64(w.To - w.From)
		}
	}
	if some != nil {
		r.placeTests(some)
	}
	if r.streams() && r.need.Want.Follows {
		for _, t := range r.tracks {
			r.keepFirstChunkWhole(t)
		}
	}
	return nil
}

// streams reports that the caller gets rows before the read ends.
func (r *Read) streams() bool { return r.need.Want.Survey == nil }

func (r *Read) newTrack(p *partition, window fetch.Range, id *table.Identity) *track {
	key := logKey{r.need.Spec.Window.ReadUncommitted, id.Rows}
	if p.logs[key] == nil {
		p.logs[key] = &log{owner: p, questions: map[digest.ID]*answers{}}
	}
	t := &track{Span: window.Span, halfRead: window.HalfRead, log: p.logs[key], identity: id}
	if q := r.need.Question; q != nil && q.ID != 0 {
		t.question = q.ID.With(id.Batch)
		if a := t.log.questions[t.question]; a != nil {
			t.groups = a.groups
		}
	}
	return t
}

// placeTests finds the wanted column of each test. The window has applied those on a row's place.
func (r *Read) placeTests(id *table.Identity) {
	wanted := r.need.Want.Columns
	for _, given := range r.need.Spec.Bounds.Tests {
		t := test{Test: given, slot: slices.Index(wanted, given.Column())}
		if t.slot < 0 || id.Columns[t.slot].ID == 0 {
			continue
		}
		if values := t.Equals(); values != nil && values.Len() <= mostSought && hasFilter(values.Type) {
			t.hashes = appendHashes(nil, values)
		}
		r.tests = append(r.tests, t)
	}
	q := r.need.Question
	if q == nil {
		return
	}
	for _, s := range q.Sliding {
		r.sliding = append(r.sliding, slidingTest{s, slices.Index(wanted, s.Column())})
	}
	if q.Top != nil && len(r.tests) == len(r.need.Spec.Bounds.Tests) {
		r.addThreshold(q.Top, slices.Index(wanted, q.Top.Column))
	}
}

// mayKeep waits for the check. After a refusal the read spends no more on the cache.
func (r *Read) mayKeep(t *track) bool {
	<-r.check.done
	if r.check.refusal(t.log.owner.Topic) == "" {
		return true
	}
	if len(r.need.Table.Topics) == 1 {
		r.Stop()
	}
	return false
}

// Stop makes the read fetch all that it has not planned yet, and keep nothing of it.
func (r *Read) Stop() {
	if r != nil {
		r.off.Store(true)
		r.dismissGuests()
	}
}

// Close lets the reads go on that wait for this one. It may be called more than once.
func (r *Read) Close() {
	if r != nil {
		r.stopHosting()
		r.closed.Store(true)
		r.holdDrafted(0)
	}
}

// Outlook is what a read would get from the cache.
type Outlook struct {
	Messages int64
	// WhyNot has the reason for each topic that is not cached.
	WhyNot map[string]string
}

// Foresee tells what a read of the window would get from the cache now.
func (c *Cache) Foresee(ctx context.Context, n Need, window []fetch.Range) (Outlook, error) {
	n.Spec.Member = nil
	r := c.Read(n)
	r.check.awaited = true
	err := r.admitAll(ctx, window)
	o := Outlook{WhyNot: r.whyNot}
	r.eachLeg(r.legs, func(leg fetch.Leg) {
		if leg.Known {
			o.Messages += leg.Messages
		}
	})
	return o, err
}

// eachLeg visits the legs of the whole window.
func (r *Read) eachLeg(legsOf func(*track, kafka.Span) []fetch.Leg, visit func(fetch.Leg)) {
	for _, t := range r.tracks {
		for rest := t.Span; rest.From < rest.To; {
			for _, leg := range legsOf(t, rest) {
				visit(leg)
				rest.From = leg.To
			}
		}
	}
}
