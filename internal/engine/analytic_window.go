package engine

import (
	"context"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/scan"
)

func (a *analytic) readsTopics() bool {
	return slices.ContainsFunc(a.sources, func(s *topicSource) bool { return len(s.table.Topics) > 0 })
}

func (a *analytic) longestWait() (wait time.Duration) {
	for _, s := range a.sources {
		wait = max(wait, s.scope.cfg.ReadDuration)
	}
	return wait
}

// sourcesWith returns those that have topics and are wanted.
func (a *analytic) sourcesWith(wanted func(*topicSource) bool) []*topicSource {
	return slices.DeleteFunc(slices.Clone(a.sources), func(s *topicSource) bool { return len(s.table.Topics) == 0 || !wanted(s) })
}

// specOf describes a read of the topics of some tables, with the properties of the first.
func (a *analytic) specOf(sources []*topicSource) fetch.ReadSpec {
	spec := a.st.readSpec(sources[0].table, narrow.All())
	spec.MoreTopics, spec.Window.ReadDuration = nil, a.st.cfg.ReadDuration
	for _, s := range sources {
		spec.Topics = kafka.Union(spec.Topics, s.table.Topics)
	}
	return spec
}

// fixWindow gives each scope its snapshot.
func (a *analytic) fixWindow(ctx context.Context) error {
	snapshots := map[string]*scan.Snapshot{}
	a.bound.tables.snapshots = snapshots
	for _, first := range a.sources {
		key := first.scope.key
		if snapshots[key] != nil {
			continue
		}
		snapshots[key] = &scan.Snapshot{}
		// A latest table always starts at the beginning.
		windowed := a.sourcesWith(func(s *topicSource) bool { return s.scope.key == key && !s.Latest() })
		if len(windowed) == 0 {
			continue
		}
		if err := snapshots[key].FixStarts(ctx, a.st.db.client, a.specOf(windowed)); err != nil {
			return err
		}
	}
	return a.fixEnds(ctx)
}

// fixEnds lists each log's end once, so that two tables of one topic agree on it.
func (a *analytic) fixEnds(ctx context.Context) error {
	for _, uncommitted := range []bool{false, true} {
		sources := a.sourcesWith(func(s *topicSource) bool { return s.scope.cfg.ReadUncommitted == uncommitted })
		if len(sources) == 0 {
			continue
		}
		spec := a.specOf(sources)
		var snapshots []*scan.Snapshot
		for _, s := range sources {
			snapshots = append(snapshots, a.bound.tables.snapshots[s.scope.key])
			if !slices.Equal(s.scope.cfg.Partitions, spec.Window.Partitions) {
				spec.Window.Partitions = nil
			}
		}
		if err := scan.FixEnds(ctx, a.st.db.client, spec, snapshots); err != nil {
			return err
		}
	}
	return nil
}

// awaitMessages lets ReadDuration pass.
func (a *analytic) awaitMessages(ctx context.Context) error {
	wait := a.st.cfg.ReadDuration
	if wait == 0 || !a.readsTopics() {
		return nil
	}
	if err := kafka.Sleep(ctx, time.Until(a.st.env.Now.Add(wait))); err != nil {
		return err
	}
	return a.fixEnds(ctx)
}
