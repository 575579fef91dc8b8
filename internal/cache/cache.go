// Package cache keeps what reading has shown of a log, by partition and range of offsets:
// summaries, columns and partial aggregates. It guides later reads past what they need not fetch.
//
// It changes no answer. What a partition held under one leader epoch stays as it was, unless
// it is compacted or deleted from its start. So each read still gets its window from the
// broker, and a Check of its own. A range is left out only if it has been decoded before, by
// the same table.Identity, for each column that a message could fail in or teach.
package cache

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
)

// Life is how long a partition's entries are kept. It bounds the harm of what no
// statement can see: a topic that was compacted for a while, between two of them.
const Life = time.Hour

// Options say how much a cache keeps.
type Options struct {
	Size int64
	// Eager keeps columns from the first time that a range is read, and not from the second.
	Eager bool
}

// Cache is safe for concurrent use.
type Cache struct {
	Options
	fetched, spared atomic.Int64 // messages
	drafted         atomic.Int64 // bytes, of all reads

	// mu guards all that can be reached from here, but for what is said never to change.
	mu         sync.Mutex
	room       room
	partitions map[kafka.TP]*partition
	crowds     map[crowdKey]*crowd
	// unasked has until when a topic's policy counts as unreadable.
	unasked map[string]time.Time
}

// partition is what is known of a log under one leader.
type partition struct {
	kafka.TP
	leader kafka.Leader
	// reach is an offset that the log has reached, and no entry lies beyond.
	reach int64
	// expires goes by the wall clock, since the timer that frees it stops while a machine sleeps.
	expires time.Time
	expiry  *time.Timer
	logs    map[logKey]*log
	items   map[*item]struct{} // nil once it is dropped
}

// logKey is a way to read a partition.
type logKey struct {
	uncommitted bool
	rows        digest.ID
}

// New returns an empty cache.
func New(o Options) *Cache {
	c := &Cache{Options: o, partitions: map[kafka.TP]*partition{}, crowds: map[crowdKey]*crowd{}, unasked: map[string]time.Time{}}
	c.room.limit.Store(o.Size)
	return c
}

func (c *Cache) open(r fetch.Range) *partition {
	p := &partition{TP: r.TP, leader: r.Leader, expires: time.Now().Add(Life).Truncate(time.Second), logs: map[logKey]*log{}, items: map[*item]struct{}{}}
	p.expiry = time.AfterFunc(Life, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.drop(p)
	})
	c.partitions[r.TP] = p
	return p
}

// drop leaves the reads under way with nothing more to find, and nowhere to keep anything.
func (c *Cache) drop(p *partition) {
	if p == nil || p.items == nil {
		return
	}
	p.expiry.Stop()
	for it := range p.items {
		c.room.remove(it)
	}
	for _, l := range p.logs {
		l.ranges, l.questions = nil, nil
	}
	p.items = nil
	delete(c.partitions, p.TP)
}

func (c *Cache) dropAll(matches func(topic string) bool) {
	for tp, p := range c.partitions {
		if matches(tp.Topic) {
			c.drop(p)
		}
	}
}

// Clear drops the entries of the topics that match, and returns their bytes.
func (c *Cache) Clear(matches func(topic string) bool) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.room.used.Load()
	c.dropAll(matches)
	maps.DeleteFunc(c.unasked, func(topic string, _ time.Time) bool { return matches(topic) })
	return before - c.room.used.Load()
}

// Fit holds the cache to so many bytes, or to its Size if that is less. It is quick
// unless something has to go.
func (c *Cache) Fit(bytes int64) {
	limit := max(0, min(bytes, c.Size))
	c.room.limit.Store(limit)
	if c.room.used.Load() > limit {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.room.makeFor(0, summaries)
	}
}

// Count adds a read's messages to the Totals.
func (c *Cache) Count(stats fetch.Stats) {
	c.fetched.Add(stats.Messages)
	c.spared.Add(stats.Known)
}

// Totals has the messages that reads have fetched and been spared, and the bytes held now.
type Totals struct{ Fetched, Cached, Bytes int64 }

// Totals counts a read once it has ended.
func (c *Cache) Totals() Totals { return Totals{c.fetched.Load(), c.spared.Load(), c.room.used.Load()} }

// Usage is what the cache holds of a partition.
type Usage struct {
	kafka.TP
	// Ranges and Messages are the most that any one way of reading has covered.
	Ranges, Messages                        int64
	SummaryBytes, ColumnBytes, PartialBytes int64
	Expires                                 time.Time
}

// Usage lists the partitions of which anything is held, in order.
func (c *Cache) Usage() (all []Usage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, tp := range kafka.SortedTPs(c.partitions) {
		p := c.partitions[tp]
		u := Usage{TP: tp, Expires: p.expires}
		bytes := [...]*int64{columns: &u.ColumnBytes, filters: &u.SummaryBytes, partials: &u.PartialBytes, summaries: &u.SummaryBytes}
		for it := range p.items {
			*bytes[it.kind] += it.size
		}
		for _, l := range p.logs {
			var messages int64
			for _, r := range l.ranges {
				messages += r.messages
			}
			u.Ranges, u.Messages = max(u.Ranges, int64(len(l.ranges))), max(u.Messages, messages)
		}
		if len(p.items) > 0 {
			all = append(all, u)
		}
	}
	return all
}
