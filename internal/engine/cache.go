package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/cache"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/scan"
)

// Cache returns what the connections have read.
func (db *DB) Cache() *cache.Cache { return db.cache }

// whyUncached returns "" if a table's properties let its read use the cache.
func whyUncached(cfg *config.Config) string {
	switch {
	case cfg.CacheSize == 0:
		return "CacheSize is 0"
	case !cfg.Cache:
		return "Cache is false"
	case isLive(cfg):
		return "the read waits for new messages"
	case cfg.MaxMessages > 0:
		return "MaxMessages counts the messages as they come"
	}
	return ""
}

func (st *statement) explainCache(ctx context.Context, o scan.Options, window []fetch.Range) (lines []string, err error) {
	if why := whyUncached(o.Table.Config()); why != "" {
		return []string{"  not cached: " + why}, nil
	}
	outlook, err := scan.Foresee(ctx, o, window)
	for _, topic := range slices.Sorted(maps.Keys(outlook.WhyNot)) {
		lines = append(lines, fmt.Sprintf("  %s is not cached: %s", topic, outlook.WhyNot[topic]))
	}
	if !st.analyzing && outlook.Messages > 0 {
		lines = append(lines, fmt.Sprintf("  Cached: %d messages", outlook.Messages))
	}
	return lines, err
}

// CacheUsage lists what is kept of the topics that the user can see.
func (st *statement) CacheUsage() []cache.Usage {
	return slices.DeleteFunc(st.db.cache.Usage(), func(u cache.Usage) bool { return !st.session.seesTopic(u.Topic) })
}

// ClearCache drops what is kept of a topic, or for "" of all that the user can see.
func (st *statement) ClearCache(ctx context.Context, topic string) (int64, error) {
	if topic == "" {
		return st.db.cache.Clear(st.session.seesTopic), nil
	}
	// A topic that has been deleted may still have entries.
	freed := st.db.cache.Clear(func(name string) bool { return name == topic && st.session.seesTopic(name) })
	if freed > 0 {
		return freed, nil
	}
	return 0, st.view.CheckTopic(ctx, topic)
}

// aggregator is one worker's part of an aggregate or a sort.
type aggregator struct {
	plan *exec.Plan
	// into is whole, or aside while a partial is being made. aside is made when first needed.
	whole, aside, into *exec.Worker
}

func (a *aggregator) Consume(rows *batch.Batch) (int, error) { return a.into.Consume(rows) }

func (a *aggregator) Merge(state cache.State) error { return a.into.AddPartial(state.(*exec.Partial)) }

func (a *aggregator) SetAside() {
	if a.aside == nil {
		a.aside = a.plan.NewWorker()
	}
	a.into = a.aside
}

func (a *aggregator) Entries() int { return a.aside.Entries() }

func (a *aggregator) TakeBack() (cache.State, error) {
	partial := a.aside.TakePartial()
	a.into = a.whole
	// An empty worker keeps its memory for the next rows.
	const mostReused = 1 << 20
	if partial.Size() > mostReused {
		a.close()
	}
	return partial, a.whole.AddPartial(partial)
}

func (a *aggregator) close() {
	if a.aside != nil {
		a.aside.Close()
		a.aside = nil
	}
}
