package engine

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/sqlparse"
)

func (st *statement) planExplain(ctx context.Context, e *sqlparse.Explain) (*prepared, error) {
	if e.Analyze {
		if err := st.startAnalyzing(e.Body); err != nil {
			return nil, err
		}
	}
	started := time.Now()
	inner, err := st.planBody(ctx, e.Body)
	if err != nil {
		return nil, err
	}
	planning := time.Since(started)
	if st.live() {
		st.window = nil // it hands over no row, so it must not extend the window
	}
	p := st.planRows("EXPLAIN", st.explainColumns(e.Format), func(out *batch.Batch) error {
		r := &report{options: e, tree: inner.tree, planning: planning}
		err := st.describePlan(ctx, inner, r)
		if err == nil && e.Analyze {
			err = st.analyze(ctx, inner, r)
		} else {
			inner.free()
		}
		if err != nil {
			return err
		}
		return r.write(out)
	})
	p.discard = inner.discard
	return p, nil
}

func (st *statement) explainColumns(format string) []batch.Column {
	columns := textColumns("QUERY PLAN")
	if format == "json" {
		columns[0].Type = batch.JSON
	} else if format == "xml" && st.session.client != nil {
		columns[0].OID = pgoid.XML
	}
	return columns
}

func (st *statement) describePlan(ctx context.Context, p *prepared, r *report) (err error) {
	if r.lines, err = p.explain(ctx); err != nil {
		return err
	}
	if r.options.Verbose && p.tree != nil {
		r.lines = append(r.lines, "Plan:")
		for line := range strings.SplitSeq(p.tree.String(), "\n") {
			r.lines = append(r.lines, "  "+line)
		}
	}
	// Programs expect the costs that PostgreSQL gives unasked. People have no use for them.
	if isOn(r.options.Costs, st.session.client != nil || r.options.Format != "text") {
		r.estimate, err = st.estimate(ctx, p)
	}
	return err
}

func (st *statement) estimate(ctx context.Context, p *prepared) (*plan.Estimate, error) {
	if p.tree == nil {
		return &plan.Estimate{}, nil
	}
	sizes := map[*plan.Scan]int64{}
	for _, use := range p.tree.Scans {
		source, ok := use.Source.(*topicSource)
		if !ok || st.cfg.Share {
			continue
		}
		spec := source.spec(use.Bounds)
		if rd, ok := p.backEnd.(*read); ok {
			spec = rd.scanOptions().Read
		}
		size, err := fetch.Size(ctx, st.db.client, spec)
		if err != nil {
			return nil, err
		}
		sizes[use] = size
	}
	return new(p.tree.Estimate(sizes)), nil
}

// startAnalyzing makes sure that running the statement changes nothing: nobody gets its rows.
func (st *statement) startAnalyzing(body sqlparse.Body) error {
	if _, inserts := body.(*sqlparse.Insert); inserts {
		return sqlerr.Unsupported.New("EXPLAIN ANALYZE would write the rows of an INSERT").WithHint("analyze its SELECT, or leave out ANALYZE")
	}
	if st.cfg.Share {
		return sqlerr.Unsupported.New("EXPLAIN ANALYZE would use up a delivery of the share group's messages").WithHint("leave out ANALYZE")
	}
	st.analyzing, st.cfg.AutoCommit = true, false
	return nil
}

// analyze runs a query to its end, and adds what that took to the report.
func (st *statement) analyze(ctx context.Context, query *prepared, r *report) error {
	// The result that a commit would take stays the one before.
	defer func(current *Result) { st.session.current = current }(st.session.current)
	started := time.Now()
	rows, err := query.run(ctx)
	if err != nil {
		return err
	}
	r.rows, err = rows.Drain(ctx)
	if err != nil {
		return err
	}
	st.record.rows.Store(0) // sys_queries counts the rows that the caller gets
	took := st.record.snapshot()
	r.execution = time.Since(started)
	r.lines = append(r.lines,
		fmt.Sprintf("Read: %d messages, %d bytes, %d skipped as bad", took.Messages, took.Bytes, took.Skipped),
		fmt.Sprintf("Cached: %d messages", took.Cached),
		fmt.Sprintf("Result: %d rows; ended: %s", r.rows, took.Ended))
	return nil
}

func (rd *read) explain(ctx context.Context) ([]string, error) {
	how := "streaming"
	switch {
	case rd.st.cfg.Share:
		return []string{
			"Executor: " + pureGo + ", " + how, describeColumns(rd.table, rd.compiled.Used),
			fmt.Sprintf("Share group %q chooses the messages", rd.st.cfg.ConsumerGroupID),
		}, nil
	case rd.readsTails():
		how = "sorting the tails, which widen backwards within these offsets"
	case rd.compiled.Blocking:
		how = "aggregating or sorting"
	}
	lines, err := rd.st.explainScan(ctx, rd.scanOptions())
	if rd.joins() {
		lines = append(lines, fmt.Sprintf("Joins group %q, and reads the partitions that it is assigned", rd.st.cfg.ConsumerGroupID))
	}
	return append([]string{"Executor: " + pureGo + ", " + how}, lines...), err
}

func (st *statement) explainScan(ctx context.Context, o scan.Options) ([]string, error) {
	ranges, err := fetch.Plan(ctx, st.db.client, o.Read)
	if err != nil {
		return nil, err
	}
	lines := []string{describeColumns(o.Table, o.Want.Columns)}
	for _, r := range ranges {
		span := "nothing to read"
		if r.From < r.To {
			span = fmt.Sprintf("offsets %d to %d", r.From, r.To-1)
		}
		lines = append(lines, fmt.Sprintf("  %s partition %d: %s", r.Topic, r.Partition, span))
	}
	if d := st.cfg.ReadDuration; d == config.Forever {
		lines = append(lines, "  then new messages, without end")
	} else if d > 0 {
		lines = append(lines, fmt.Sprintf("  then new messages, for %v", d))
	}
	cached, err := st.explainCache(ctx, o, ranges)
	return append(lines, cached...), err
}

func describeColumns(t *table.Table, columns []int) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = t.Columns[c].Name
	}
	if len(names) == 0 {
		names = []string{"none"}
	}
	return fmt.Sprintf("Table %s, columns decoded: %s", t.Name, strings.Join(names, ", "))
}
