package engine

import (
	"context"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// FilledTable is the Command of a CREATE TABLE AS that has run its query.
const FilledTable = "SELECT INTO"

// describeQuery takes the columns of CREATE TABLE AS from its query.
func (c *creation) describeQuery(ctx context.Context) error {
	st := c.st
	for _, arg := range st.with {
		if name := arg.Name.Text; strings.EqualFold(name, "Partitions") || strings.EqualFold(name, formatProperty) {
			return sqlerr.Syntax.New("%s could be meant for the new table or for the SELECT", name).At(arg.Name.Pos).
				WithHint("write CREATE TABLE t WITH (%s = ...) AS SELECT ..., or read FROM topics('source', %[1]s => ...)", name)
		}
	}
	if err := st.refuseEndless("CREATE TABLE AS"); err != nil {
		return err
	}
	if st.cfg.Share {
		return sqlerr.Unsupported.New("CREATE TABLE AS cannot read a share group").WithHint("create the table first, and use INSERT ... SELECT")
	}
	bound, err := st.bindQuery(ctx, c.parsed.Query, nil)
	if err != nil {
		return err
	}
	defer bound.free()
	st.expectAll(bound.tree.ParamTypes)
	if names, n := c.parsed.Names, len(bound.tree.Columns); len(names) > n {
		return sqlerr.Syntax.New("the SELECT gives %d columns for %d names", n, len(names)).At(names[n].Pos)
	}
	if st.env.Describing {
		return nil
	}
	return c.takeColumns(bound.tree.Columns)
}

// fill checks that the new table can be written, and writes the rows of its query.
func (c *creation) fill(ctx context.Context) (*Result, error) {
	st := c.st
	t, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.CheckWritable(ctx); err != nil {
		return nil, err
	}
	if c.parsed.Query == nil || c.parsed.NoData {
		return st.fixedResult(c.parsed.Command(), nil, nil), nil
	}
	st.into, st.creating = &c.parsed.Table, c
	parsed := &sqlparse.Insert{Table: c.parsed.Table, Columns: c.renamed, Source: c.parsed.Query}
	c.insert = &insert{st: st, parsed: parsed, table: t, lastOffset: -1, unsent: st.memory.Working(inserting)}
	p, err := c.insert.planSelect(ctx)
	if err != nil {
		return nil, err
	}
	r, err := p.run(ctx)
	if err != nil {
		return nil, err
	}
	r.command = FilledTable
	return r, nil
}

// follow declares the columns anew, when reading has changed those of the query.
// Types only widen, so the rows already written still fit, unless they are Avro.
func (c *creation) follow(ctx context.Context, columns []batch.Column) (err error) {
	before := schema.ColumnsClause(c.file.Value.Columns)
	if err := c.takeColumns(columns); err != nil {
		return err
	}
	after := schema.ColumnsClause(c.file.Value.Columns)
	if after == before {
		return nil
	}
	if c.file.Value.Format == "Avro" && (c.insert.sent > 0 || len(c.insert.records) > 0) {
		return sqlerr.TypeMismatch.New("the query's columns changed after rows were written in Avro").WithHint("end the statement with WITH (%s)", after)
	}
	if err := schema.Rewrite(c.st.cfg.Location, c.file); err != nil {
		return err
	}
	t, err := c.open(ctx)
	if err == nil {
		c.insert.table = t
	}
	return err
}

// writtenByOthers reports that the topic has messages which are not this statement's or its
// transaction's. That transaction has been aborted.
func (c *creation) writtenByOthers(ctx context.Context) (bool, error) {
	client, topic := c.st.db.client, c.file.Table
	var leaders kafka.Leaders
	err := client.Retry(ctx, func(ctx context.Context) (err error) {
		leaders, _, err = client.LookUpLeaders(ctx, []string{topic})
		return err
	})
	if err != nil {
		return false, err
	}
	extents, err := client.Extents(ctx, leaders, kafka.SortedTPs(leaders), true)
	if err != nil {
		return false, err
	}
	var offsets, own int64
	for _, e := range extents {
		if e.End < e.High {
			return true, nil // a transaction is open
		}
		offsets += e.High
	}
	if c.transactional {
		return fetch.HasCommitted(ctx, client, leaders, extents)
	}
	if c.insert != nil {
		own = c.insert.sent
	}
	return offsets > own, nil
}
