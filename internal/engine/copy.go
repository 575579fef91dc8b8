package engine

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// INSERT ... SELECT sends its records in runs of this size.
const (
	copyRecords = 10_000
	copyBytes   = 4 << 20
)

// tombstoneColumn is the name under which a copy selects `_value IS NULL`.
const tombstoneColumn = "\x00tombstone"

// copier is an INSERT ... SELECT.
type copier struct {
	*insert
	source *plan
	// picks has the source's column for each of the writer's.
	picks     []int
	tombstone int // the source's column, or -1
}

func (in *insert) planCopy(ctx context.Context) (*plan, error) {
	in.consumer = &consumer{onNewField: func(topic, field string) error {
		return sqlerr.UnknownColumn.New("%s, so the copy would lose it", newField(topic, field)).
			WithHint("the table has it from the next statement on; RowScanDepth = 0 finds every field first")
	}}
	if in.atomic() {
		if err := in.refuseEndless("an INSERT in a transaction"); err != nil {
			return nil, err
		}
		if in.cfg.Share {
			return nil, errShareInserts()
		}
	}
	source, err := in.planSource(ctx)
	if err != nil {
		return nil, err
	}
	c := &copier{insert: in, source: source, tombstone: -1}
	if err := c.mapColumns(); err != nil {
		source.free()
		return nil, err
	}
	return &plan{run: c.run, discard: source.discard, explain: func(ctx context.Context) ([]string, error) {
		lines, err := source.explain(ctx)
		return append([]string{in.explainTarget()}, lines...), err
	}}, nil
}

// planSource adds to a bare SELECT * what a faithful copy needs besides: which
// rows are tombstones, and between raw tables the headers.
func (in *insert) planSource(ctx context.Context) (*plan, error) {
	sel, ok := in.parsed.Source.(*sqlparse.Select)
	if !ok || in.parsed.Columns != nil || len(sel.Items) != 1 || sel.From == nil || systemTable(sel.From) != nil {
		return in.planBody(ctx, in.parsed.Source)
	}
	if _, star := sel.Items[0].Expr.(*sqlparse.Star); !star {
		return in.planBody(ctx, sel)
	}
	column := func(name string) sqlparse.Expr { return &sqlparse.Column{Parts: []sqlparse.Name{{Text: name}}} }
	extra := sqlparse.Item{Expr: &sqlparse.Is{X: column(schema.Value), What: "null"}, Alias: sqlparse.Name{Text: tombstoneColumn, Quoted: true}}
	if in.table.Kind == table.Raw {
		extra = sqlparse.Item{Expr: column(schema.Headers)}
	}
	fuller := *sel
	fuller.Items = []sqlparse.Item{sel.Items[0], extra}
	return in.planBody(ctx, &fuller)
}

func (c *copier) mapColumns() (err error) {
	names, columns := c.parsed.Columns, c.source.columns
	if names != nil && len(names) != len(columns) {
		return sqlerr.Syntax.New("the SELECT gives %d columns for %d", len(columns), len(names)).At(names[0].Pos)
	}
	for i, column := range columns {
		switch {
		case c.parsed.Columns != nil:
			c.picks = append(c.picks, i)
		case column.Name == tombstoneColumn:
			c.tombstone = i
		case column.Name == "?column?":
			return sqlerr.Syntax.New("column %d of the SELECT has no name", i+1).WithHint("give it one with AS, or list the INSERT's columns")
		case c.carries(column.Name):
			c.picks, names = append(c.picks, i), append(names, sqlparse.Name{Text: column.Name})
		}
	}
	c.writer, err = c.table.NewWriter(names)
	return err
}

// carries reports whether a column is copied by its name alone.
func (c *copier) carries(name string) bool {
	key := c.cfg.MessageKeyColumn
	isField := func(column batch.Column) bool {
		return !slices.Contains(schema.MetaNames, column.Name) && column.Name != tombstoneColumn &&
			column.Name != key && !strings.HasPrefix(column.Name, key+".")
	}
	switch {
	case name == key:
		return true
	case strings.HasPrefix(name, key+"."):
		return !slices.ContainsFunc(c.source.columns, func(column batch.Column) bool { return column.Name == key })
	case name == schema.Value:
		return !slices.ContainsFunc(c.source.columns, isField)
	case name == schema.Headers:
		return c.table.Kind == table.Raw
	}
	return !slices.Contains(schema.MetaNames, name)
}

func (c *copier) run(ctx context.Context) (_ *Result, err error) {
	rows, err := c.source.run(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err = joined(err, rows.Close()); err != nil {
			rows.forget()
		}
	}()
	// The source's offsets and acknowledgements must wait for the writes.
	autoCommit := !rows.commitAt.IsZero()
	rows.commitAt = time.Time{}
	err = c.withProducer(ctx, func(p kafka.Producer) error { return c.copy(ctx, rows, p, autoCommit && !c.atomic()) })
	if err != nil {
		return nil, c.afterWrites(err)
	}
	if err := c.handOver(ctx, rows, autoCommit); err != nil {
		return nil, c.afterWrites(err)
	}
	return c.result(ctx)
}

func (c *copier) copy(ctx context.Context, rows *Result, producer kafka.Producer, autoCommit bool) error {
	values := make([]batch.Value, len(c.picks))
	for {
		b, row, err := rows.Next(ctx)
		if errors.Is(err, io.EOF) {
			return c.send(ctx, producer)
		}
		if err != nil {
			return c.stopAt(ctx, err, rows, producer, autoCommit)
		}
		for i, pick := range c.picks {
			values[i] = b.Cols[pick].Value(row)
		}
		if err := c.encode(ctx, values, c.tombstone >= 0 && b.Cols[c.tombstone].Ints[row] != 0); err != nil {
			return inRow(err, c.written+int64(len(c.records)), true)
		}
		full := len(c.records) >= copyRecords || c.writer.Pending() >= copyBytes
		if !full && (!c.live() || rows.Ready()) {
			continue
		}
		if err := c.flush(ctx, rows, producer, autoCommit); err != nil {
			return err
		}
	}
}

func (c *copier) flush(ctx context.Context, rows *Result, producer kafka.Producer, autoCommit bool) error {
	if err := c.send(ctx, producer); err != nil || c.atomic() {
		return err
	}
	return c.handOver(ctx, rows, autoCommit)
}

// stopAt writes the rows that came before a batch which cannot be read. The way on
// is to start after that batch, which would leave them out.
func (c *copier) stopAt(ctx context.Context, err error, rows *Result, producer kafka.Producer, autoCommit bool) error {
	e := sqlerr.From(err, sqlerr.Internal)
	unreadable := e.Topic != "" && e.Offset >= 0 && (errors.Is(e, sqlerr.Limit) || errors.Is(e, sqlerr.Broker))
	if !unreadable || c.atomic() {
		return err
	}
	return joined(err, c.flush(ctx, rows, producer, autoCommit))
}

// handOver counts the rows taken so far, which have all been written.
func (c *copier) handOver(ctx context.Context, rows *Result, autoCommit bool) error {
	rows.Deliver()
	if q, ok := rows.tracker.(*queue); ok {
		return q.acceptImplicit(ctx)
	}
	if autoCommit && rows.complete() {
		return rows.commitNews(ctx)
	}
	return nil
}

// afterWrites tells of the rows that a failed copy has written for good.
func (c *copier) afterWrites(err error) error {
	if c.written == 0 || c.atomic() {
		return err
	}
	e := sqlerr.From(err, sqlerr.Canceled)
	if e.Hint != "" {
		e.Hint += "; "
	}
	return e.WithHint("%sthe first %d rows were written and stay written (ProducerMode = Transactional writes all or none)", e.Hint, c.written)
}
