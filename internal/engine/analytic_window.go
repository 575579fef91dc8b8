package engine

import (
	"context"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/internal/plan"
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
	spec.Kept = a.st.ownCommits(sources[0].scope.cfg, a.key)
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

// beginRead makes a result the latest read, and returns the scan whose window a commit of
// it would pass, or nil if it cannot be committed.
func (a *analytic) beginRead(r *Result) *plan.Scan {
	st, outline := a.st, a.tree.Outline()
	if st.cfg.ConsumerGroupID == "" {
		a.key = st.keyOf(a.bound.query)
	}
	scans, others := followed(a.tree, outline)
	topics := topicsOf(scans)
	st.window.refreshLookUps(topics, topicsOf(others))
	st.beginRead(r, topics)
	r.blocking, r.refusal = true, st.joinRefusal(outline, scans, others)
	if r.refusal != nil {
		return nil
	}
	r.ledger = offsets.NewLedger(st.groupID(), nil, a.key, nil)
	r.tracker = r.ledger
	return scans[0]
}

func topicsOf(scans []*plan.Scan) (topics []string) {
	for _, use := range scans {
		topics = kafka.Union(topics, topicTableOf(use.Table).Topics)
	}
	return topics
}

// enterWindow takes a scan's whole window into the ledger, since DuckDB leaves unread only
// the rows that could not change its answer. The scan may be nil.
func (a *analytic) enterWindow(ctx context.Context, committed *plan.Scan, ledger *offsets.Ledger) error {
	if committed == nil {
		return nil
	}
	source := committed.Source.(*topicSource)
	spec := source.spec(committed.Bounds)
	stretches, err := fetch.Stretches(ctx, a.st.db.client, spec)
	if err != nil {
		return err
	}
	for _, stretch := range stretches {
		ledger.Take(stretch.Start, stretch.End)
	}
	if spec.Window.MaxMessages > 0 { // another read could take other messages
		a.bound.tables.snapshots[source.key] = scan.SnapshotOf(stretches)
	}
	return nil
}

// checkBlank returns the change that the first message of a table makes, if the plan has NULL
// for its columns. DuckDB would not find it, since it skips a scan that NULL rules out.
func (a *analytic) checkBlank(ctx context.Context) error {
	tables := a.bound.tables
	for _, use := range a.tree.Scans {
		source, ok := use.Source.(*topicSource)
		if !ok || !tables.assumes || !source.table.Blank() {
			continue
		}
		scanner, err := source.Scan(ctx, use.Used, use.Bounds, use.Star)
		if err != nil {
			return err
		}
		for rows := new(batch.Batch); err == nil; {
			err = scanner.Next(ctx, rows)
		}
		scanner.Close()
		if change := tables.survey.Change(); change != nil {
			return change
		}
		if err := unlessEOF(err); err != nil {
			return err
		}
	}
	return nil
}
