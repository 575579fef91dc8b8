package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/sqlparse"
)

func (st *statement) planExplain(ctx context.Context, e *sqlparse.Explain) (*prepared, error) {
	inner, err := st.planBody(ctx, e.Body)
	if err != nil {
		return nil, err
	}
	p := st.planRows("EXPLAIN", textColumns("QUERY PLAN"), func(out *batch.Batch) error {
		defer inner.free()
		if inner.explain == nil {
			return sqlerr.Unsupported.New("EXPLAIN takes a SELECT or an INSERT")
		}
		lines, err := inner.explain(ctx)
		for _, line := range lines {
			out.AppendRow(batch.OfText(line))
		}
		return err
	})
	p.discard = inner.discard
	return p, nil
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
	lines, err := rd.st.explainScan(ctx, rd.table, rd.compiled.Used, rd.spec())
	if rd.joins() {
		lines = append(lines, fmt.Sprintf("Joins group %q, and reads the partitions that it is assigned", rd.st.cfg.ConsumerGroupID))
	}
	return append([]string{"Executor: " + pureGo + ", " + how}, lines...), err
}

func (st *statement) explainScan(ctx context.Context, t *table.Table, columns []int, spec fetch.ReadSpec) ([]string, error) {
	ranges, err := fetch.Plan(ctx, st.db.client, spec)
	lines := []string{describeColumns(t, columns)}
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
	return lines, err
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
