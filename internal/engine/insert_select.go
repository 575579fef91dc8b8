package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// INSERT ... SELECT sends its records in runs of this size.
const (
	runRecords = 10_000
	runBytes   = 4 << 20
)

// tombstoneColumn is the name under which a SELECT * gets `_value IS NULL`.
const tombstoneColumn = "\x00tombstone"

// insertSelect is an INSERT ... SELECT.
type insertSelect struct {
	st     *statement
	insert *insert
	source *prepared
	// columns are the source's, which may change. picks has the one for each of the
	// writer's, and objects those of the writer's that the binder has added.
	columns        []batch.Column
	picks, objects []int
	tombstone      int // the source's column, or -1
}

func (in *insert) planSelect(ctx context.Context) (*prepared, error) {
	in.st.consumer = &consumer{insert: in}
	if in.st.atomic() {
		if err := in.st.refuseEndless("an INSERT in a transaction"); err != nil {
			return nil, sqlerr.DueToTx(err)
		}
		if in.st.cfg.Share {
			return nil, errShareInserts()
		}
	}
	source, err := in.planSource(ctx)
	if err != nil {
		return nil, err
	}
	c := &insertSelect{st: in.st, insert: in, source: source}
	if err := c.mapColumns(source.tree); err != nil {
		source.free()
		return nil, err
	}
	return &prepared{run: c.run, tree: source.tree, discard: source.discard, explain: func(ctx context.Context) ([]string, error) {
		lines, err := source.explain(ctx)
		return append([]string{in.explainTarget()}, lines...), err
	}}, nil
}

// refuseNewField is for a field that cannot become a column.
func refuseNewField(topic, field string) error {
	return sqlerr.UnknownColumn.New("%s, so the copy would lose it", newField(topic, field)).
		WithHint("list the columns to copy, or copy the messages unchanged between raw. tables")
}

// spells reports that an output of the SELECT can be written as its message spelled it.
func (in *insert) spells(output int, name, source string) bool {
	if listed := in.parsed.Columns; listed != nil {
		return output < len(listed) && in.table.TakesSpelling(listed[output].Text, source)
	}
	return in.table.TakesSpelling(name, source)
}

// mapColumns makes the writer for the rows of a tree.
func (c *insertSelect) mapColumns(tree *plan.Query) (err error) {
	names, columns := c.insert.parsed.Columns, tree.Columns
	c.columns, c.picks, c.objects, c.tombstone = columns, nil, nil, -1
	if names != nil && len(names) != len(columns) {
		return sqlerr.Syntax.New("the SELECT gives %d columns for %d", len(columns), len(names)).At(names[0].Pos)
	}
	for i, column := range columns {
		switch {
		case c.insert.parsed.Columns != nil:
			c.picks = append(c.picks, i)
		case column.Name == tombstoneColumn:
			c.tombstone = i
		case column.Name == "?column?":
			return sqlerr.Syntax.New("column %d of the SELECT has no name", i+1).WithHint("give it one with AS, or list the INSERT's columns")
		case c.carries(column.Name):
			c.picks = append(c.picks, i)
			names = append(names, sqlparse.Name{Text: column.Name})
		}
	}
	if c.insert.writer, err = c.insert.table.NewWriter(names); err != nil {
		return err
	}
	for _, spelled := range tree.Spelled {
		place := slices.Index(c.picks, spelled.Output)
		c.insert.writer.Spell(place, spelled.Column)
		if spelled.Object {
			c.objects = append(c.objects, place)
		}
	}
	return nil
}

// pick puts a source's row into the writer's values.
func (c *insertSelect) pick(values []batch.Value, b *batch.Batch, row int) []batch.Value {
	for _, pick := range c.picks {
		values = append(values, b.Cols[pick].Value(row))
	}
	// An object with fields is written from those of them that were selected.
	for _, place := range c.objects {
		if text := string(values[place].Bytes); text != "null" && text != "{}" {
			values[place] = batch.NullOf(batch.JSON)
		}
	}
	return values
}

// carries reports whether a column is copied by its name alone.
func (c *insertSelect) carries(name string) bool {
	key := c.st.cfg.MessageKeyColumn
	isField := func(column batch.Column) bool {
		return !slices.Contains(schema.MetaNames, column.Name) && column.Name != tombstoneColumn &&
			column.Name != key && !strings.HasPrefix(column.Name, key+".")
	}
	switch {
	case name == key:
		return true
	case strings.HasPrefix(name, key+"."):
		return !slices.ContainsFunc(c.columns, func(column batch.Column) bool { return column.Name == key })
	case name == schema.Value:
		return !slices.ContainsFunc(c.columns, isField)
	case name == schema.Headers:
		return c.insert.table.Kind == table.Raw
	}
	return !slices.Contains(schema.MetaNames, name)
}

func (c *insertSelect) run(ctx context.Context) (_ *Result, err error) {
	rows, err := c.source.run(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		err = joined(err, rows.Close())
		if err != nil {
			rows.forget()
		}
	}()
	// The source's offsets and acknowledgements must wait for the writes.
	autoCommit := !rows.commitAt.IsZero()
	rows.commitAt = time.Time{}
	err = c.st.withProducer(ctx, func(p produce.Producer) error {
		err := c.insertAll(ctx, rows, p, autoCommit && !c.st.atomic())
		// A run that is still on its way has earlier rows, so its failure comes first.
		return cmp.Or(c.insert.awaitSent(ctx), err)
	})
	if err != nil {
		return nil, c.afterWrites(err)
	}
	if creating := c.st.creating; creating != nil {
		creating.filled = true
	}
	if err := c.handOver(ctx, rows, autoCommit); err != nil {
		return nil, c.afterWrites(err)
	}
	return c.insert.result(ctx)
}

func (c *insertSelect) insertAll(ctx context.Context, rows *Result, producer produce.Producer, autoCommit bool) error {
	var values []batch.Value
	// Rows may be taken while others are being written, unless each run is to be handed
	// over, or the source and the producer share a session's transaction.
	overlaps := !autoCommit && !c.st.live() && c.insert.parsed.Returning == nil && c.st.session.tx == nil
	for {
		b, row, err := rows.Next(ctx)
		if errors.Is(err, io.EOF) {
			return c.insert.send(ctx, producer)
		}
		if errors.Is(err, ErrNewColumns) {
			if err := c.takeNewColumns(ctx, rows, producer, autoCommit); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return c.stopAt(ctx, err, rows, producer, autoCommit)
		}
		values = c.pick(values[:0], b, row)
		tombstone := c.tombstone >= 0 && b.Cols[c.tombstone].Ints[row] != 0
		if err := c.insert.encode(ctx, values, tombstone); err != nil {
			if err := c.insert.awaitSent(ctx); err != nil {
				return err
			}
			return inRow(err, c.insert.written+int64(len(c.insert.records)))
		}
		full := len(c.insert.records) >= runRecords || c.insert.writer.Pending() >= runBytes
		switch {
		case full && overlaps:
			err = c.insert.sendBehind(ctx, producer)
		case full, c.st.live() && !rows.Ready():
			err = c.flush(ctx, rows, producer, autoCommit)
		}
		if err != nil {
			return err
		}
	}
}

// takeNewColumns does not let rows wait for a live read's next message.
func (c *insertSelect) takeNewColumns(ctx context.Context, rows *Result, producer produce.Producer, autoCommit bool) error {
	if c.st.live() {
		if err := c.flush(ctx, rows, producer, autoCommit); err != nil {
			return err
		}
	}
	if creating := c.st.creating; creating != nil {
		if err := creating.follow(ctx, rows.bound.tree.Columns); err != nil {
			return err
		}
	}
	return c.mapColumns(rows.bound.tree)
}

func (c *insertSelect) flush(ctx context.Context, rows *Result, producer produce.Producer, autoCommit bool) error {
	if err := c.insert.send(ctx, producer); err != nil || c.st.atomic() {
		return err
	}
	return c.handOver(ctx, rows, autoCommit)
}

// stopAt writes the rows that came before messages which cannot be read. The
// error tells the user to go on after those messages, so the rows would be missed.
func (c *insertSelect) stopAt(ctx context.Context, err error, rows *Result, producer produce.Producer, autoCommit bool) error {
	e := sqlerr.From(err, sqlerr.Internal)
	unreadable := e.Topic != "" && e.Offset >= 0 && (errors.Is(e, sqlerr.Limit) || errors.Is(e, sqlerr.Broker))
	if !unreadable || c.st.atomic() {
		return err
	}
	return joined(err, c.flush(ctx, rows, producer, autoCommit))
}

// handOver counts the rows taken so far, which have all been written.
func (c *insertSelect) handOver(ctx context.Context, rows *Result, autoCommit bool) error {
	rows.Deliver()
	if q, ok := rows.tracker.(*shareQueue); ok {
		return q.acceptImplicit(ctx)
	}
	if autoCommit && rows.complete() {
		return rows.commitNew(ctx)
	}
	return nil
}

// afterWrites tells of the rows that a failed statement has written for good.
func (c *insertSelect) afterWrites(err error) error {
	if c.insert.written == 0 || c.st.atomic() {
		return err
	}
	e := sqlerr.From(err, sqlerr.Canceled)
	if e.Hint != "" {
		e.Hint += "; "
	}
	return e.WithHint("%sthe first %d rows were written and stay written (ProducerMode = Transactional writes all or none)", e.Hint, c.insert.written)
}
