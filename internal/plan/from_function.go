package plan

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

func isSet(name string) bool { return name == "unnest" || function.IsSet(name) }

// recordFunctions take their columns from the query.
var recordFunctions = []string{"json_to_record", "jsonb_to_record", "json_to_recordset", "jsonb_to_recordset"}

func isRecordFunction(name string) bool { return slices.Contains(recordFunctions, name) }

// setColumns binds a function that returns rows as an array for each of its columns,
// named if the function names them.
func (b *binder) setColumns(name string, args []*Expr, pos int) []Output {
	if name == "unnest" && len(args) > 0 {
		return mapped(args, func(array *Expr) Output { return Output{Expr: needArray(array, name)} })
	}
	columns := function.ResolveSet(name, typesOf(args))
	if columns == nil {
		fail(noSignature(name, args, pos))
	}
	return mapped(columns, func(c function.SetColumn) Output { return Output{c.Name, b.callResolved(c.Func, pos, args...)} })
}

func (b *binder) unnest(array *Expr) *Expr {
	return b.add(&Expr{Kind: Unnest, Type: array.Type.Element(), Args: []*Expr{array}}, int(array.Pos))
}

// setInList binds a function that returns rows, within a select list.
func (b *binder) setInList(e *sqlparse.Func, s *scope) *Expr {
	if s.clause != "" {
		fail(sqlerr.Unsupported.New("%s returns rows, so it cannot stand in %s", e.Name, s.clause).At(e.Pos))
	}
	columns := b.setColumns(e.Name, b.exprs(e.Args, s), e.Pos)
	if e.Name == "_pg_expandarray" {
		return b.unnest(b.call("array numbered", e.Pos, columns[0].Expr))
	}
	if len(columns) > 1 {
		fail(sqlerr.Unsupported.New("%s returns several columns", e.Name).At(e.Pos).WithHint("call it in FROM"))
	}
	return b.unnest(columns[0].Expr)
}

// functionTable binds a function in FROM.
func (b *binder) functionTable(f *sqlparse.From, s *scope) *Table {
	e := f.Func
	if len(e.Args) == 0 {
		if table := b.catalogTable([]string{e.Name + "()"}, e.Pos); table != nil {
			return table
		}
	}
	if isRecordFunction(e.Name) || f.Alias.Types != nil {
		return b.records(f, s)
	}
	var outputs []Output
	var from *Table
	ordinal := b.integer(1, e.Pos)
	if isSet(e.Name) {
		args := b.exprs(e.Args, s)
		if isSeries(f, args) {
			return b.series(f, args)
		}
		from = b.computeFirst(args, e.Pos)
		outputs = b.setColumns(e.Name, args, e.Pos)
		if f.Ordinality {
			ordinal = b.ordinal(outputs, e.Pos)
		}
		for i := range outputs {
			outputs[i].Expr = b.unnest(outputs[i].Expr)
		}
	} else {
		outputs = []Output{{Expr: b.expr(e, s)}}
	}
	for i := range outputs {
		if outputs[i].Name == "" {
			outputs[i].Name = unnamedColumn(f, len(outputs))
		}
	}
	if f.Ordinality {
		outputs = append(outputs, Output{"ordinality", ordinal})
	}
	return b.derived(&Select{From: from, Outputs: outputs}, e.Pos)
}

// computeFirst moves the volatile arguments into a table, or returns nil. Each column
// of a set takes the arguments, and all must get the same.
func (b *binder) computeFirst(args []*Expr, pos int) *Table {
	if !slices.ContainsFunc(args, (*Expr).Volatile) {
		return nil
	}
	table := b.derived(&Select{Outputs: mapped(args, func(arg *Expr) Output { return Output{unnamed, arg} })}, pos)
	for i, arg := range args {
		if arg.volatile {
			args[i] = b.columnRef(table.Columns[i], pos)
		}
	}
	return table
}

// isSeries reports a series of integers, which streams and needs no array.
func isSeries(f *sqlparse.From, args []*Expr) bool {
	columns := function.ResolveSet(f.Func.Name, typesOf(args))
	return f.Func.Name == "generate_series" && !f.Ordinality && columns != nil && columns[0].Func.Result.Base == batch.Bigint
}

func (b *binder) series(f *sqlparse.From, args []*Expr) *Table {
	if len(args) == 2 {
		args = append(args, b.integer(1, f.Pos))
	}
	args = mapped(args, func(arg *Expr) *Expr { return b.convert(arg, sqltype.Bigint) })
	table := b.newTable(&Table{Series: args}, 1, f.Pos)
	table.Columns[0].Name, table.Columns[0].Type = unnamedColumn(f, 1), sqltype.Bigint
	return table
}

func unnamedColumn(f *sqlparse.From, columns int) string {
	if columns == 1 && f.Alias.Name.Text != "" {
		return f.Alias.Name.Folded()
	}
	return f.Func.Name
}

// ordinal numbers the rows of some arrays.
func (b *binder) ordinal(arrays []Output, pos int) *Expr {
	lengths := mapped(arrays, func(array Output) *Expr { return b.call("cardinality", pos, array.Expr) })
	longest := b.callResolved(function.Extreme("greatest", sqltype.Bigint), pos, lengths...)
	return b.unnest(b.setColumns("generate_series", []*Expr{b.integer(1, pos), longest}, pos)[0].Expr)
}

// records binds jsonb_to_recordset and its kin.
func (b *binder) records(f *sqlparse.From, s *scope) *Table {
	e := f.Func
	args := b.exprs(e.Args, s)
	switch {
	case !isRecordFunction(e.Name):
		fail(sqlerr.Syntax.New("the columns of %s have types of their own", e.Name).At(e.Pos).WithHint("list only their names"))
	case f.Alias.Types == nil || f.Ordinality:
		fail(sqlerr.Syntax.New("%s needs a list of columns with their types, and takes no WITH ORDINALITY", e.Name).At(e.Pos).
			WithHint("write %s(...) AS x(a int, b text)", e.Name))
	case len(args) != 1:
		fail(noSignature(e.Name, args, e.Pos))
	}
	object := b.need(args[0], sqltype.JSON, e.Name)
	if strings.HasSuffix(e.Name, "set") {
		object = b.unnest(b.setColumns("json_array_elements", []*Expr{object}, e.Pos)[0].Expr)
	}
	objects := b.derived(&Select{Outputs: []Output{{"value", object}}}, e.Pos)
	query := &Select{From: objects}
	for i, name := range f.Alias.Columns {
		to := f.Alias.Types[i]
		value := b.call("record field", name.Pos, b.columnRef(objects.Columns[0], name.Pos), b.text(name.Folded(), name.Pos))
		if !to.Array && b.target(to, name.Pos).Type.Base != batch.JSON {
			value = b.call("#>>", name.Pos, value, b.given(batch.OfText("{}"), name.Pos))
		}
		query.Outputs = append(query.Outputs, Output{name.Folded(), b.cast(value, to, false, name.Pos)})
	}
	return b.derived(query, e.Pos)
}
