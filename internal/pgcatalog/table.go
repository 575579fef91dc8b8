package pgcatalog

import (
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/schema"
)

// row has values by column. A column left out is NULL, or zero if it is NOT NULL.
type row map[string]any

// Table is one mention of a catalog table, as a bridge.Source.
type Table struct {
	catalog  *Catalog
	relation *relation
	outline  bool
	subjects map[string]bool // nil is all
}

// Name returns the table's name, without its schema.
func (t *Table) Name() string { return t.relation.Name }

// Columns returns the table's columns.
func (t *Table) Columns() []schema.Column { return t.relation.columns }

// Types returns the types of the columns.
func (t *Table) Types() []sqltype.Type { return t.relation.types }

// Latest is false.
func (*Table) Latest() bool { return false }

// KeyColumns is nil.
func (*Table) KeyColumns() []int { return nil }

// Samples reports whether the table lists columns, and so must sample topics.
func (t *Table) Samples() bool { return describers[t.relation.qualified()].table != nil }

// Outline returns a table of the same shape that samples nothing. It has a row
// for each table that t describes, with only the columns that say which.
func (t *Table) Outline() *Table {
	return &Table{catalog: t.catalog, relation: t.relation, outline: true}
}

// InOutline reports whether the outline has the values of a column.
func (t *Table) InOutline(column int) bool {
	_, has := describers[t.relation.qualified()].table(t.catalog, t.relation)[t.relation.columns[column].Name]
	return has
}

// SubjectColumn returns the column of the outline whose values Restrict takes.
func (t *Table) SubjectColumn() int { return len(t.relation.columns) - 1 }

// Restrict makes the table describe only some tables.
func (t *Table) Restrict(subjects []string) {
	t.subjects = map[string]bool{}
	for _, name := range subjects {
		t.subjects[name] = true
	}
}

// Size estimates the rows. Clients join many tables, and a join that keeps its larger
// side in memory makes the query too large to run without a turn.
func (t *Table) Size(ctx context.Context, _ narrow.Bounds) (int64, error) {
	const columnsPerTable, fewRows = 12, 5
	name := t.relation.qualified()
	if fixedRows[name] != nil {
		return fewRows, nil
	}
	if listedRows[name] == nil && !t.Samples() {
		return int64(len(staticRows()[name])), nil
	}
	relations, err := t.catalog.list(ctx)
	if t.Samples() && !t.outline {
		return int64(columnsPerTable * len(relations)), err
	}
	return int64(len(relations)), err
}

// Scan gives all the rows in one batch.
func (t *Table) Scan(ctx context.Context, columns []int, _ narrow.Bounds, _ bool) (bridge.Scanner, error) {
	out := &batch.Batch{Cols: make([]batch.Vector, len(columns))}
	all := make([]int, len(columns))
	for i, c := range columns {
		out.Cols[i].Type, all[i] = t.relation.columns[c].Type, i
	}
	err := t.rows(ctx, func(r row) {
		r[tableOID] = t.relation.oid
		for i, c := range columns {
			out.Cols[i].Append(cell(t.relation.columns[c], r))
		}
		out.Len++
	})
	return bridge.ScanRows(out, all), err
}

func cell(c schema.Column, r row) batch.Value {
	x, given := r[c.Name]
	if !given && c.NotNull {
		return batch.Value{Type: c.Type}
	}
	if v, ok := x.(batch.Value); ok {
		return v
	}
	v, _ := batch.FromGo(x) // only plain values are put in a row
	return v
}

func (t *Table) rows(ctx context.Context, emit func(row)) error {
	name := t.relation.qualified()
	if fixed := fixedRows[name]; fixed != nil {
		fixed(t.catalog, emit)
		return nil
	}
	if rows := staticRows()[name]; rows != nil {
		emitStatic(rows, emit)
		return nil
	}
	listed := listedRows[name]
	if listed == nil && !t.Samples() {
		return nil
	}
	relations, err := t.catalog.list(ctx)
	if err != nil {
		return err
	}
	if listed != nil {
		for _, r := range relations {
			listed(t.catalog, r, emit)
		}
		return nil
	}
	if t.subjects != nil {
		relations = slices.DeleteFunc(slices.Clone(relations), func(r *relation) bool { return !t.subjects[r.qualified()] })
	}
	return t.describe(ctx, relations, emit)
}
