package cache

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/schema"
)

const (
	// Fewer offsets than this are quicker to fetch than to wait for.
	leastShared = 1024
	// mostWaits is one for the fetch under way, and one for the part of it that had gone by.
	mostWaits = 2
	// A read waits no longer for one that has got nowhere in this time.
	patience = time.Second
)

type crowdKey struct {
	topic string
	logKey
}

// crowd is the reads that need much of one topic at the same time. A host fetches, and decodes
// the columns of all the guests too. A guest waits for that, and then reads from the cache.
type crowd struct {
	hosts  []*host
	guests []*Read
}

type host struct {
	read    *Read
	key     crowdKey
	missing int64
	chunks  atomic.Int64
	// delay is how far its own work has outweighed that for its guests.
	delay     atomic.Int64
	dismissed atomic.Bool
	done      chan struct{}
}

func (r *Read) noteProgress() {
	if r.hosting == nil {
		return
	}
	r.hosting.chunks.Add(1)
	if r.full.Load() {
		r.dismissGuests()
	}
}

// Spent tells how long a chunk took for the Others, and then for the read itself. Guests do not
// wait for a host whose own work takes far longer than theirs would.
func (k *Ticket) Spent(forOthers, own time.Duration) {
	const slower, slack = 4, 200 * time.Millisecond
	if time.Duration(k.read.hosting.delay.Add(int64(own-slower*forOthers))) > slack {
		k.read.dismissGuests()
	}
}

// dismissGuests has them fetch for themselves.
func (r *Read) dismissGuests() {
	if r.hosting != nil && !r.hosting.dismissed.Swap(true) {
		r.stopHosting()
	}
}

// share makes the read wait for a host, or become one, if it has much to fetch. A stream does
// neither, as its first row is wanted at once, and its caller may take its time.
func (r *Read) share(ctx context.Context) error {
	spec := &r.need.Spec
	if len(r.need.Table.Topics) != 1 || r.offsets < leastShared || r.streams() || spec.Window.MaxReadTime > 0 {
		return nil
	}
	var key crowdKey
	mayWait := true
	for tp, t := range r.tracks {
		// A host does not look out for new fields.
		key, mayWait = crowdKey{tp.Topic, logKey{spec.Window.ReadUncommitted, t.identity.Rows}}, t.identity.Complete == 0
	}
	defer r.leave(key)
	for waits := 0; ; waits++ {
		h := r.join(key, mayWait && waits < mostWaits)
		if h == nil {
			return nil
		}
		var err error
		if mayWait, err = h.await(ctx); err != nil {
			return err
		}
	}
}

// missing guesses how many offsets the read has to fetch.
func (r *Read) missing() (offsets int64) {
	r.eachLeg(func(t *track, span kafka.Span) []fetch.Leg {
		leg, f := r.firstLeg(t, span)
		canSift := func(t test) bool { return t.hashes != nil && f.columns[t.slot].filter != nil }
		leg.Known = leg.Known || f != nil && (f.hasRows(t.identity) || r.need.Question == nil && slices.ContainsFunc(r.tests, canSift))
		return []fetch.Leg{leg}
	}, func(leg fetch.Leg) {
		if !leg.Known {
			offsets += leg.To - leg.From
		}
	})
	return offsets
}

// join returns the host to wait for, or nil.
func (r *Read) join(key crowdKey, mayWait bool) *host {
	c := r.cache
	c.mu.Lock()
	alone := c.crowds[key] == nil
	c.mu.Unlock()
	if alone && r.need.Question == nil {
		return nil
	}
	missing := r.missing()
	if missing < leastShared {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.crowds[key] == nil {
		c.crowds[key] = &crowd{}
	}
	all := c.crowds[key]
	for _, h := range all.hosts {
		if mayWait && h.suits(r, missing) {
			if !slices.Contains(all.guests, r) {
				all.guests = append(all.guests, r)
			}
			return h
		}
	}
	// Analytics may leave a scan idle, and so may not keep others waiting.
	if r.need.Question != nil {
		r.hosting = &host{read: r, key: key, missing: missing, done: make(chan struct{})}
		all.hosts = append(all.hosts, r.hosting)
	}
	return nil
}

// suits reports that the host is worth one of a read's waits. A short read must not wait for a
// much longer one. Guests that wait for a much shorter one would then each fetch the rest.
func (h *host) suits(r *Read, missing int64) bool {
	spared := min(r.overlap(h.read), h.missing)
	return h.missing <= 4*missing && 2*spared >= missing
}

func (r *Read) overlap(other *Read) (offsets int64) {
	for tp, own := range r.tracks {
		if t := other.tracks[tp]; t != nil {
			offsets += max(0, min(own.To, t.To)-max(own.From, t.From))
		}
	}
	return offsets
}

// await reports whether it is worth waiting for another host after this one.
func (h *host) await(ctx context.Context) (worthIt bool, err error) {
	tick := time.NewTicker(patience)
	defer tick.Stop()
	for chunks := h.chunks.Load(); ; chunks = h.chunks.Load() {
		select {
		case <-h.done:
			return !h.dismissed.Load(), nil
		case <-ctx.Done():
			return false, ctx.Err()
		case <-tick.C:
			if h.chunks.Load() == chunks {
				return false, nil
			}
		}
	}
}

func (r *Read) leave(key crowdKey) {
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	if all := r.cache.crowds[key]; all != nil {
		all.guests = slices.DeleteFunc(all.guests, func(guest *Read) bool { return guest == r })
		r.cache.tidy(key)
	}
}

func (r *Read) stopHosting() {
	h, c := r.hosting, r.cache
	if h == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if all := c.crowds[h.key]; all != nil && slices.Contains(all.hosts, h) {
		all.hosts = slices.DeleteFunc(all.hosts, func(other *host) bool { return other == h })
		close(h.done)
		c.tidy(h.key)
	}
}

func (c *Cache) tidy(key crowdKey) {
	if all := c.crowds[key]; len(all.hosts)+len(all.guests) == 0 {
		delete(c.crowds, key)
	}
}

// othersWant returns the columns that guests wait for, with a table for each set of format
// properties among them. It needs the cache's mutex.
func (r *Read) othersWant() (others []Other) {
	const mostTables = 3
	if r.hosting == nil || r.cache.crowds[r.hosting.key] == nil || r.hosting.dismissed.Load() {
		return nil
	}
	for _, guest := range r.cache.crowds[r.hosting.key].guests {
		t := guest.need.Table
		i := slices.IndexFunc(others, func(o Other) bool { return o.Table.SameSettings(t) })
		if i < 0 {
			i, others = len(others), append(others, Other{Table: t})
		}
		for _, column := range guest.need.Want.Columns {
			place := slices.IndexFunc(others[i].Table.Columns, func(c schema.Column) bool { return c.Name == t.Columns[column].Name })
			if place >= 0 && !slices.Contains(others[i].Columns, place) {
				others[i].Columns = append(others[i].Columns, place)
			}
		}
	}
	return others[:min(len(others), mostTables)]
}
