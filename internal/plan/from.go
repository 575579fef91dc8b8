package plan

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// fromList binds a FROM. outer has the queries around it.
func (b *binder) fromList(list []*sqlparse.From, outer *scope) (all source) {
	for _, f := range list {
		next := b.source(f, outer, all)
		if all.table == nil {
			all = next
			continue
		}
		all = b.joined("INNER", all, next, f.Pos)
	}
	return all
}

// source binds a part of FROM, in which a function or LATERAL may refer to what came before.
func (b *binder) source(f *sqlparse.From, outer *scope, before source) source {
	if f.Join != nil {
		return b.join(f, outer, before)
	}
	lateral := &scope{parent: outer, from: before, clause: "FROM"}
	var table *Table
	var tableNames []string
	switch {
	case f.Table != nil:
		table, tableNames = b.namedTable(f.Table, outer, f.Pos)
	case f.Func != nil:
		table, tableNames = b.functionTable(f, lateral), []string{f.Func.Name}
	case f.Lateral:
		table = b.derived(b.query(f.Query, lateral), f.Pos)
	default:
		table = b.derived(b.query(f.Query, outer), f.Pos)
	}
	e := &entry{scan: table.Scan}
	if f.Sample != nil {
		table = b.sampled(table, f.Sample, outer)
	}
	if f.Alias.Name.Text != "" {
		tableNames = []string{f.Alias.Name.Folded()}
	}
	renameColumns(table, f.Alias)
	bound := sourceOf(table, e, tableNames)
	if only := table.Columns; f.Func != nil && len(only) == 1 && only[0].Name != tableNames[0] {
		// The alias of a function with one column also stands for that column.
		bound.fields.add(tableNames[0], &field{name: tableNames[0], hidden: true, entry: e, column: only[0]})
	}
	return bound
}

func sourceOf(table *Table, e *entry, tableNames []string) source {
	fields := make([]field, len(table.Columns))
	e.fields.list = make([]named[*field], len(fields))
	for i, c := range table.Columns {
		fields[i] = field{name: c.Name, hidden: c.hidden, entry: e, column: c}
		e.fields.list[i] = named[*field]{c.Name, &fields[i]}
	}
	bound := source{table: table, fields: e.fields}
	for _, name := range tableNames {
		bound.tables.add(name, e)
	}
	return bound
}

func renameColumns(table *Table, alias sqlparse.Alias) {
	if alias.Columns == nil {
		return
	}
	shown := slices.DeleteFunc(slices.Clone(table.Columns), func(c *Column) bool { return c.hidden })
	checkAlias(alias, len(shown))
	for i, name := range alias.Columns {
		shown[i].Name = name.Folded()
	}
}

func checkAlias(alias sqlparse.Alias, columns int) {
	if len(alias.Columns) > columns {
		fail(sqlerr.Syntax.New("%q has %d columns, but %d are named", alias.Name.Text, columns, len(alias.Columns)).
			WithCode("42P10").At(alias.Columns[columns].Pos))
	}
}

// newTable numbers a table, and gives it so many columns for the caller to name and type.
func (b *binder) newTable(table *Table, columns, pos int) *Table {
	b.hold(selectBytes+int64(columns)*columnBytes, pos)
	b.tables++
	table.Number, table.Columns = b.tables, make([]*Column, columns)
	all := make([]Column, columns)
	for i := range all {
		all[i] = Column{Table: table, Index: i, Slot: i}
		table.Columns[i] = &all[i]
	}
	return table
}

// tableOf gives a table the columns of a query's outputs.
func (b *binder) tableOf(table *Table, outputs []Output, pos int) *Table {
	for i, c := range b.newTable(table, len(outputs), pos).Columns {
		e := outputs[i].Expr
		c.Name, c.Type, c.headers = outputs[i].Name, e.Type, e.Kind == ColumnRef && e.Column.headers
		c.onlyNull, c.doubted = e.takesAnyType(), e.doubted()
	}
	return table
}

// derived makes a table of a query.
func (b *binder) derived(s *Select, pos int) *Table {
	return b.tableOf(&Table{Query: s, open: s.open}, b.settled(s).Outputs, pos)
}

// selectAll returns the query of all of a table's columns.
func (b *binder) selectAll(table *Table, pos int) *Select {
	return &Select{From: table, open: table.open, Outputs: mapped(table.Columns, func(c *Column) Output { return Output{c.Name, b.columnRef(c, pos)} })}
}

// namedTable returns a CTE, a table of the catalog or a topic's, with the names that may qualify its columns.
func (b *binder) namedTable(ref *sqlparse.Table, outer *scope, pos int) (*Table, []string) {
	if c := outer.findCTE(dotted(ref.Parts)); c != nil && !ref.IsCall {
		c.read = true
		return b.tableOf(&Table{CTE: c.CTE, open: c.Query.open}, c.columns, pos), []string{c.Name}
	}
	var tableNames []string
	for i := max(len(ref.Parts)-maxTableParts, 0); i < len(ref.Parts); i++ {
		tableNames = append(tableNames, dotted(ref.Parts[i:]).Text)
	}
	if !ref.IsCall {
		if table := b.catalogTable(mapped(ref.Parts, sqlparse.Name.Folded), pos); table != nil {
			return table, tableNames
		}
	}
	if table, name := b.viewTable(ref, pos); table != nil {
		return table, append(tableNames, name, "public."+name)
	}
	source, err := b.env.Tables.Open(b.ctx, ref)
	if err != nil {
		failAt(err, pos)
	}
	return b.scan(source, pos), append(tableNames, source.Name(), "public."+source.Name())
}

// catalogTable returns nil unless the catalog has a table of that name.
func (b *binder) catalogTable(parts []string, pos int) *Table {
	if b.env.Catalog == nil {
		return nil
	}
	source, err := b.env.Catalog.Table(parts)
	if err != nil {
		failAt(err, pos)
	}
	if source == nil {
		return nil
	}
	table := b.scan(source, pos)
	for i, t := range source.Types() {
		table.Columns[i].Type = t
	}
	return table
}

func (b *binder) scan(source Source, pos int) *Table {
	columns := source.Columns()
	scan := &Scan{Source: source, Bounds: narrow.All()}
	scan.Table = b.newTable(&Table{Scan: scan}, len(columns), pos)
	for i, c := range scan.Table.Columns {
		c.Name, c.Type, c.hidden = columns[i].Name, sqltype.Of(columns[i]), columns[i].Hidden
		c.headers, c.onlyNull = c.Name == schema.Headers, columns[i].Untyped
		if columns[i].Doubt != "" {
			c.doubted = &columns[i]
		}
	}
	b.scans = append(b.scans, scan)
	return scan.Table
}

// sampled keeps each row with a chance. With a seed that hangs on the row's place
// in its topic, so that it is the same however the reading is shared out.
func (b *binder) sampled(table *Table, sample *sqlparse.Sample, outer *scope) *Table {
	pos := sample.Method.Pos
	if method := sample.Method.Folded(); method != "bernoulli" && method != "system" {
		fail(sqlerr.InvalidArgument.New("there is no sampling method %q", sample.Method.Text).WithCode("42704").At(pos).
			WithHint("write BERNOULLI or SYSTEM"))
	}
	if table.Scan == nil {
		fail(sqlerr.Unsupported.New("TABLESAMPLE takes a table, not a query or a function").At(pos).WithHint("write WHERE random() < 0.1"))
	}
	s := &scope{parent: outer, clause: "TABLESAMPLE"}
	percent := b.need(b.expr(sample.Percent, s), sqltype.Double, "TABLESAMPLE")
	valid := percent.Kind == Constant && !percent.IsNull() && percent.Value.Float >= 0 && percent.Value.Float <= 100
	if !valid && (!b.env.Describing || !percent.IsNull()) {
		fail(sqlerr.InvalidArgument.New("TABLESAMPLE takes a constant percentage from 0 to 100").WithCode("2202H").At(sample.Percent.Position()))
	}
	rank := b.call("random", pos)
	if sample.Seed != nil {
		seed := b.need(b.expr(sample.Seed, s), sqltype.Double, "REPEATABLE")
		rank = b.call("sample rank", pos, append([]*Expr{seed}, b.placeOfRow(table, pos)...)...)
	}
	query := b.selectAll(table, pos)
	query.Where = b.compare("<", b.call("*", pos, rank, b.integer(100, pos)), percent, pos)
	query.open = b.env.MayLack != nil && b.lacksFields(table)
	kept := b.derived(query, pos)
	for i, c := range kept.Columns {
		c.hidden = table.Columns[i].hidden
	}
	return kept
}

// placeOfRow returns the columns that tell a row from the others: its place, or else all.
func (b *binder) placeOfRow(table *Table, pos int) []*Expr {
	columns := slices.DeleteFunc(slices.Clone(table.Columns), func(c *Column) bool {
		return !slices.Contains([]string{schema.Topic, schema.Partition, schema.Offset, schema.Row}, c.Name)
	})
	if len(columns) == 0 {
		columns = table.Columns
	}
	return mapped(columns, func(c *Column) *Expr { return b.columnRef(c, pos) })
}

func (b *binder) joined(kind string, left, right source, pos int) source {
	both := b.beside(left, right, pos)
	both.table = b.newTable(&Table{Join: &Join{Kind: kind, Left: left.table, Right: right.table}}, 0, pos)
	if len(both.table.Leaves()) > maxTables {
		fail(sqlerr.Limit.New("a FROM may have at most %d tables", maxTables).WithCode("54001").At(pos))
	}
	return both
}

// beside returns the names of both sources.
func (b *binder) beside(left, right source, pos int) source {
	// The lists soon become garbage, and are counted to bound the time that they take.
	b.hold(int64(len(left.fields.list)+len(right.fields.list)), pos)
	return source{tables: left.tables.and(right.tables), fields: left.fields.and(right.fields)}
}

func (b *binder) join(f *sqlparse.From, outer *scope, before source) source {
	j := f.Join
	if f.Alias.Name.Text != "" {
		fail(sqlerr.Unsupported.New("a join cannot have an alias").At(f.Alias.Name.Pos).WithHint("make it a subquery"))
	}
	left := b.source(j.Left, outer, before)
	right := b.source(j.Right, outer, b.beside(before, left, f.Pos))
	both := b.joined(j.Kind, left, right, f.Pos)
	if j.On != nil {
		both.table.Join.On = b.condition(j.On, &scope{parent: outer, from: both, clause: "ON"}, "ON")
	} else if j.Natural || j.Using != nil {
		b.using(f, &left, &right, &both)
	}
	return both
}

// using gives a join the condition and the columns of USING or NATURAL.
func (b *binder) using(f *sqlparse.From, left, right, both *source) {
	shared := f.Join.Using
	if f.Join.Natural {
		for _, l := range left.fields.list {
			name := sqlparse.Name{Text: l.name, Quoted: true, Pos: f.Pos}
			if r := findField(&right.fields, name); r != nil && !r.hidden && !l.value.hidden {
				shared = append(shared, name)
			}
		}
	}
	var conditions []*Expr
	var fields names[*field]
	taken := map[*field]bool{}
	for _, name := range shared {
		l, r := findField(&left.fields, name), findField(&right.fields, name)
		l, r = b.orAssumed(l, left, name), b.orAssumed(r, right, name)
		if l == nil || r == nil {
			fail(sqlerr.UnknownColumn.New("column %q of USING is not on both sides", name.Text).At(name.Pos))
		}
		if taken[l] {
			fail(sqlerr.Syntax.New("USING names %q twice", name.Text).WithCode("42701").At(name.Pos))
		}
		taken[l], taken[r] = true, true
		pair := []*Expr{b.refer(l, name.Pos), b.refer(r, name.Pos)}
		conditions = append(conditions, b.compare("=", pair[0], pair[1], name.Pos))
		fields.add(l.name, &field{name: l.name, merged: b.usingColumn(f.Join.Kind, pair, name.Pos)})
	}
	for _, rest := range both.fields.list {
		if !taken[rest.value] {
			fields.add(rest.name, rest.value)
		}
	}
	both.fields, both.table.Join.On = fields, b.logic(And, conditions, f.Pos)
}

func (b *binder) usingColumn(kind string, pair []*Expr, pos int) *Expr {
	t := b.unify(pair, "USING", pos)
	switch kind {
	case "FULL":
		return b.add(&Expr{Kind: Coalesce, Type: t, Args: pair}, pos)
	case "RIGHT":
		return pair[1]
	}
	return pair[0]
}
