package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

const (
	// parallelSamples bounds the topics that one statement, or the background
	// refresh, samples at once.
	parallelSamples = 8
	maxWitnessBytes = 4 << 20
	maxEntries      = 20_000
)

// Catalog keeps the layouts of topics for all the connections of a DB.
type Catalog struct {
	cfg      *config.Config
	client   *kafka.Client
	registry *registry.Client

	background context.Context
	stop       context.CancelFunc
	refreshing sync.WaitGroup
	slots      chan struct{}

	mu      sync.Mutex
	entries map[entryKey]*entry
}

type entryKey struct {
	topic, file string
	format      config.Format
	uncommitted bool
}

// entry is a cached layout. Its turn is held while sampling, so that
// concurrent statements share one sample.
type entry struct {
	turn       chan struct{}
	refreshing atomic.Bool

	mu         sync.Mutex
	layout     *layout
	sampled    time.Time // when the sample began
	outdated   time.Time // a sample that began before this is known to be wrong
	witnesses  [][]byte
	remembered remembered
}

// NewCatalog returns an empty catalog.
func NewCatalog(cfg *config.Config, client *kafka.Client) (*Catalog, error) {
	c := &Catalog{cfg: cfg, client: client, entries: map[entryKey]*entry{}, slots: make(chan struct{}, parallelSamples)}
	if cfg.RegistryURL != "" {
		var err error
		c.registry, err = registry.New(registry.ConfigOf(cfg))
		if err != nil {
			return nil, err
		}
	}
	c.background, c.stop = context.WithCancel(context.Background())
	return c, nil
}

// Close ends the background refresh.
func (c *Catalog) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.refreshing.Wait()
	if c.registry != nil {
		c.registry.Close()
	}
}

// Forget drops what is known of a topic that was created or deleted.
func (c *Catalog) Forget(topic string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.entries {
		if key.topic == topic {
			delete(c.entries, key)
		}
	}
}

func (c *Catalog) entry(r recipe) *entry {
	key := entryKey{topic: r.topic, format: r.format, uncommitted: r.uncommitted}
	key.format.OnBadMessage, key.format.MessageKeyColumn, key.format.Columns = "", "", ""
	if r.file != nil {
		key.file = fmt.Sprintf("%#v", *r.file)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil || e.outlived(c.client.KnownID(r.topic)) {
		if e != nil {
			c.forgetSubjects(r.topic)
		}
		if len(c.entries) >= maxEntries {
			clear(c.entries)
		}
		e = &entry{turn: make(chan struct{}, 1)}
		c.entries[key] = e
	}
	return e
}

// layout returns a layout whose sample began at or after since.
func (c *Catalog) layout(ctx context.Context, r recipe, since time.Time) (*layout, error) {
	e := c.entry(r)
	if l := e.cached(since); l != nil {
		return l, nil
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l := e.cached(since); l != nil {
		return l, nil
	}
	e.mu.Lock()
	began, witnesses, again := time.Now(), e.witnesses, e.layout != nil
	e.mu.Unlock()
	if again {
		c.forgetSubjects(r.topic)
	}
	l, err := c.watchedLayout(ctx, r, e, witnesses)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.layout, e.sampled = e.remembered.widen(l), began
	return e.layout, nil
}

// watchedLayout samples a topic for a layout that can follow its data.
func (c *Catalog) watchedLayout(ctx context.Context, r recipe, e *entry, witnesses [][]byte) (*layout, error) {
	var declared [2][]schema.Column
	if r.file != nil {
		r.file = new(*r.file)
		for s, part := range []*schema.Part{valueSide: &r.file.Value, keySide: &r.file.Key} {
			if part.InferOthers {
				declared[s], part.Columns = part.Columns, nil
			}
		}
	}
	l, err := c.build(ctx, r, witnesses)
	if err != nil {
		return nil, err
	}
	l.entry = e
	if l, err = l.declaring(declared); err != nil {
		return nil, inTopic(err, r.topic)
	}
	l.sampled = l
	return l, nil
}

func (c *Catalog) forgetSubjects(topic string) {
	if c.registry != nil {
		c.registry.Forget(topic + "-value")
		c.registry.Forget(topic + "-key")
	}
}

// anyLayout returns the layout at hand, however old, and refreshes an old one
// in the background.
func (c *Catalog) anyLayout(ctx context.Context, r recipe, since time.Time) (*layout, error) {
	e := c.entry(r)
	l := e.cached(time.Time{})
	if l == nil {
		return c.layout(ctx, r, since)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.cached(since) != nil || c.background.Err() != nil || !e.refreshing.CompareAndSwap(false, true) {
		return l, nil
	}
	c.refreshing.Go(func() {
		defer e.refreshing.Store(false)
		c.slots <- struct{}{}
		defer func() { <-c.slots }()
		if _, err := c.layout(c.background, r, since); err != nil {
			e.outdate(nil) // the next statement samples, and gets the error
		}
	})
	return l, nil
}

// outlived reports that the layout is of an earlier topic than the one with this id.
func (e *entry) outlived(id kafka.TopicID) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.layout != nil && e.layout.topicID.Differs(id)
}

func (e *entry) cached(since time.Time) *layout {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.layout == nil || e.layout.value.Provisional() || e.sampled.Before(since) || e.sampled.Before(e.outdated) {
		return nil
	}
	return e.layout
}

// outdate makes the next statement sample again. A witness joins that sample,
// which may otherwise miss the message once more.
func (e *entry) outdate(witness []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.outdated = time.Now()
	if witness == nil {
		return
	}
	size := len(witness)
	for i := len(e.witnesses) - 1; i >= 0; i-- {
		size += len(e.witnesses[i])
		if size > maxWitnessBytes {
			e.witnesses = e.witnesses[i+1:]
			break
		}
	}
	e.witnesses = append(e.witnesses, bytes.Clone(witness))
}

// inTopic names the topic in an error that does not name one.
func inTopic(err error, topic string) error {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok && e.Topic == "" {
		return sqlerr.From(e, sqlerr.Internal).In(topic, -1, -1)
	}
	return err
}
