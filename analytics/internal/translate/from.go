package translate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/schema"
)

// table is an entry of FROM, with the columns c0, c1 and so on.
type table struct {
	sql, name string
	types     []sqltype.Type
	latest    *Latest // nil for any other table
	// elements, unless nil, has an entry for each column, which is set if that holds records.
	elements []*elements
	flat     bool // in a spread
}

func (t table) column(i int) value {
	if t.flat {
		return value{sql: t.name + "_c" + strconv.Itoa(i), typ: t.types[i]}
	}
	return value{sql: t.name + ".c" + strconv.Itoa(i), typ: t.types[i]}
}

func (t table) columns() []value {
	columns := make([]value, len(t.types))
	for i := range columns {
		columns[i] = t.column(i)
	}
	return columns
}

func (w *writer) named(sql string, types []sqltype.Type) table {
	w.steps += len(types)
	name := w.newName()
	return table{sql: sql + " AS " + name, name: name, types: types}
}

// derived makes a table of a query.
func (w *writer) derived(r relation) table { return w.named("("+r.sql+")", r.types) }

// renamed makes a table of SQL whose columns have other names.
func (w *writer) renamed(sql string, types []sqltype.Type) table {
	names := make([]string, len(types))
	for i := range names {
		names[i] = "c" + strconv.Itoa(i)
	}
	tab := w.named(sql, types)
	tab.sql += "(" + strings.Join(names, ", ") + ")"
	return w.derived(selecting("SELECT ", tab.columns(), " FROM "+tab.sql))
}

// from takes the terms of a WHERE that may be tested on the table's own rows.
func (w *writer) from(t *plan.Table, where []*plan.Expr) string {
	if t.Join == nil {
		w.tables[t] = w.table(t)
		return w.tables[t].sql
	}
	defer w.descend()()
	j := t.Join
	if w.spreads(j) {
		return w.spreadJoin(j, where)
	}
	onLeft, onRight := where, where
	if j.Kind == "RIGHT" || j.Kind == "FULL" {
		onLeft = nil
	}
	if j.Kind == "LEFT" || j.Kind == "FULL" {
		onRight = nil
	}
	left, right := w.from(j.Left, onLeft), w.from(j.Right, onRight)
	if j.Right.Join != nil && !w.spreads(j.Right.Join) {
		right = "(" + right + ")"
	}
	if j.On == nil && j.Kind == "INNER" {
		return left + " CROSS JOIN " + right
	}
	on := "true"
	if j.On != nil {
		on = w.condition(j.On)
	}
	w.sampling.noteJoin(t)
	return fmt.Sprintf("%s %s JOIN %s ON %s", left, j.Kind, right, on)
}

func (w *writer) table(t *plan.Table) table {
	switch {
	case t.Scan != nil:
		return w.scan(t)
	case t.Query != nil:
		return w.subquery(t.Query)
	case t.CTE != nil:
		return w.named(w.ctes[t.CTE].sql, w.ctes[t.CTE].types)
	case t.Rows != nil:
		return w.rows(t)
	case t.SetOp != nil:
		return w.derived(w.setOperation(t.SetOp))
	case t.Series != nil:
		return w.renamed("generate_series("+joined(w.exprs(t.Series), ", ")+")", []sqltype.Type{sqltype.Bigint})
	}
	rows := mapped(t.Values, w.exprs)
	types := make([]sqltype.Type, len(t.Columns))
	for i := range types {
		types[i] = common(mapped(rows, func(row []value) value { return row[i] }), toShow)
		for _, row := range rows {
			row[i] = row[i].as(types[i])
		}
	}
	lines := mapped(rows, func(row []value) string { return joined(row, ", ") })
	return w.renamed("(VALUES ("+strings.Join(lines, "), (")+"))", types)
}

// input returns the call by which DuckDB reads a table of ours.
func (w *writer) input(in *Input) string {
	w.Inputs = append(w.Inputs, in)
	return fmt.Sprintf("%s(%d)", storage.ScanName, len(w.Inputs)-1)
}

// rows hands DuckDB a VALUES of constants as data, which costs it far less than SQL.
func (w *writer) rows(t *plan.Table) table {
	in := &Input{Rows: &batch.Batch{Len: t.Rows.Len}}
	for _, c := range t.Columns {
		cells, typ := t.Rows.Cols[c.Slot], c.Type.Plain()
		if typ.Is(batch.Decimal) {
			numbers := make([]value, t.Rows.Len)
			for i := range numbers {
				numbers[i] = unwritten(new(cells.Value(i)), typ)
			}
			typ = common(numbers, toShow)
		}
		in.Rows.Cols, in.Names, in.Types = append(in.Rows.Cols, cells), append(in.Names, c.Name), append(in.Types, typ)
	}
	return w.named(w.input(in), in.Types)
}

func (w *writer) scan(t *plan.Table) table {
	in := &Input{
		Scan:  t.Scan,
		Names: mapped(t.Scan.Source.Columns(), func(c schema.Column) string { return c.Name }),
		Types: mapped(t.Columns, func(c *plan.Column) sqltype.Type { return storage.Of(c.Type) }),
	}
	w.sampling.noteScan(in)
	tab := w.named(w.input(in), in.Types)
	if t.Scan.Source.Latest() {
		return w.latest(tab, in)
	}
	return tab
}
