package sqlparse

import (
	"fmt"
	"strings"
)

// printer shows a tree as nested lists, optionally with @positions.
type printer struct{ positions bool }

func (p printer) at(text string, pos int) string {
	if p.positions {
		return fmt.Sprintf("%s@%d", text, pos)
	}
	return text
}

// list leaves out empty items.
func list(head string, items ...string) string {
	for _, item := range items {
		if item != "" {
			head += " " + item
		}
	}
	return "(" + head + ")"
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// section is a list, or nothing if it would be empty.
func section(head string, items ...string) string {
	return when(strings.Join(items, "") != "", list(head, items...))
}

func each[T any](values []T, show func(T) string) []string {
	var out []string
	for _, v := range values {
		out = append(out, show(v))
	}
	return out
}

func (p printer) name(n Name) string {
	if n.Quoted {
		return p.at(`"`+n.Text+`"`, n.Pos)
	}
	return when(n.Text != "", p.at(n.Text, n.Pos))
}

func (p printer) names(parts []Name) string { return strings.Join(each(parts, p.name), "/") }

// lacking is what no SQL can hold.
const lacking = "\x00"

func isWhole(e Expr) bool {
	switch e := e.(type) {
	case nil:
		return true
	case *Unary:
		return e.X != nil
	case *Binary:
		return e.L != nil && e.R != nil
	case *Like:
		return e.X != nil && e.Pattern != nil
	case *Between:
		return e.X != nil && e.Low != nil && e.High != nil
	case *Cast:
		return e.X != nil && e.Type.Name != ""
	case *Param:
		return e.Index >= 0
	}
	return e.Position() > 0
}

func (p printer) expr(e Expr) string {
	if !isWhole(e) {
		return lacking
	}
	node := func(head string, children ...Expr) string {
		return list(p.at(head, e.Position()), each(children, p.expr)...)
	}
	switch e := e.(type) {
	case *Literal:
		return p.at([]string{"NULL", strings.ToUpper(e.Text), e.Text, fmt.Sprintf("'%s'", e.Text)}[e.Kind], e.Pos)
	case *Param:
		return p.at(fmt.Sprint("$", e.Index+1), e.Pos)
	case *Column:
		return p.names(e.Parts)
	case *Star:
		return p.names(e.Table) + p.at("*", e.Pos) + section("exclude", each(e.Exclude, p.name)...)
	case *Logic:
		return node(e.Op, e.Terms...)
	case *Quantified:
		return list(p.at(e.Op+when(e.All, "all")+when(!e.All, "any"), e.Pos), p.expr(e.X), p.expr(e.Array), p.query(e.Query))
	case *Subquery:
		return list(p.at(when(e.Exists, "exists-")+"subquery", e.Pos), p.query(e.Query))
	case *Array:
		return list(p.at("array", e.Pos), p.list(e.Elements), p.query(e.Query))
	case *Row:
		return node("row", e.Fields...)
	case *Grouping:
		return node(e.Kind, e.Entries...)
	case *Field:
		return node("."+p.name(e.Name), e.X)
	case *Subscript:
		return list(p.at("[]", e.Pos), p.expr(e.X), p.expr(e.Index), when(e.Slice, ":"), p.expr(e.End), section("or-alias", p.name(e.Alias)))
	case *Unary:
		return node(e.Op, e.X)
	case *Binary:
		return node(e.Op, e.L, e.R)
	case *Is:
		return node("is-"+when(e.Not, "not-")+e.What, e.X)
	case *In:
		return list(p.at(when(e.Not, "not-")+"in", e.Pos), p.expr(e.X), p.list(e.List), p.query(e.Query))
	case *Between:
		return node(when(e.Not, "not-")+"between"+when(e.Symmetric, "-symmetric"), e.X, e.Low, e.High)
	case *Like:
		return node(when(e.Not, "not-")+when(e.Fold, "i")+"like", e.X, e.Pattern, e.Escape)
	case *Case:
		items := []string{p.expr(e.Operand)}
		for i := range e.When {
			items = append(items, list("when", p.expr(e.When[i]), p.expr(e.Then[i])))
		}
		return list(p.at("case", e.Pos), append(items, section("else", p.expr(e.Else)))...)
	case *Cast:
		return node(when(e.Try, "try")+"::"+typeText(e.Type), e.X)
	case *Func:
		c := e.Clauses
		if c == nil {
			return node(e.Name+"()", e.Args...)
		}
		return list(p.at(e.Name+"()"+when(c.Distinct, " distinct")+when(c.Star, " *"), e.Pos), append(each(e.Args, p.expr),
			section(when(c.WithinGroup, "within-")+"order", each(c.OrderBy, p.order)...), section("filter", p.expr(c.Filter)), p.window(c.Over))...)
	}
	return ""
}

func typeText(t TypeName) string {
	return t.Name + when(t.Mods != nil, fmt.Sprint(t.Mods)) + when(t.Array, "[]")
}

func (p printer) list(l List) string {
	var entries []string
	for _, e := range l.All() {
		entries = append(entries, p.expr(e))
	}
	return strings.Join(entries, " ")
}

func (p printer) window(w *Window) string {
	if w == nil {
		return ""
	}
	return list("over", p.name(w.Base), section("partition", each(w.PartitionBy, p.expr)...), section("order", each(w.OrderBy, p.order)...),
		section(w.Unit, p.expr(w.Start.Offset), w.Start.Words, p.expr(w.End.Offset), w.End.Words), section("exclude", w.Exclude))
}

func (p printer) item(i Item) string {
	if i.Alias.Text != "" {
		return list("as", p.expr(i.Expr), p.name(i.Alias))
	}
	return p.expr(i.Expr)
}

func (p printer) argument(a Argument) string {
	return when(a.Name.Text != "", p.name(a.Name)+"=>") + p.expr(a.Value)
}

func (p printer) table(t *Table) string {
	if t == nil {
		return ""
	}
	text := p.names(t.Parts)
	if t.IsCall {
		text = list(text+"()", each(t.Args, p.argument)...)
	}
	return text
}

func (p printer) alias(a Alias) string {
	text := p.name(a.Name) + section("columns", each(a.Columns, p.name)...) + section("types", each(a.Types, typeText)...)
	return when(text != "", " as "+text)
}

func (p printer) from(f *From) string {
	text := when(f.Lateral, "lateral ") + p.table(f.Table) + p.query(f.Query)
	if f.Func != nil {
		text += p.expr(f.Func) + when(f.Ordinality, " ordinality")
	}
	if j := f.Join; j != nil {
		text += list(p.at(when(j.Natural, "natural-")+j.Kind, f.Pos), p.from(j.Left), p.from(j.Right),
			section("on", p.expr(j.On)), section("using", each(j.Using, p.name)...))
	}
	text += p.alias(f.Alias)
	if s := f.Sample; s != nil {
		text += " " + list("sample", p.name(s.Method), p.expr(s.Percent), p.expr(s.Seed))
	}
	return text
}

func (p printer) order(o Order) string {
	return p.expr(o.Expr) + when(o.Desc, ":desc") + when(o.NullsFirst, ":nulls-first")
}

func (p printer) rows(v *Values) string {
	if v == nil {
		return ""
	}
	var rows []string
	for _, row := range v.Rows() {
		rows = append(rows, list("row", each(row, p.expr)...))
	}
	return strings.Join(rows, " ")
}

func (p printer) query(q *Query) string {
	if q == nil {
		return ""
	}
	head, parts := "inner", []string{p.query(q.Inner)}
	switch s := q.Select; {
	case q.Values != nil:
		head, parts = "values", []string{p.rows(q.Values)}
	case q.SetOp != nil:
		head, parts = q.SetOp.Op+when(q.SetOp.All, "-all"), []string{p.query(q.SetOp.Left), p.query(q.SetOp.Right)}
	case s != nil:
		head = "select" + when(s.Distinct, "-distinct")
		parts = append(each(s.Items, p.item), section("distinct-on", each(s.DistinctOn, p.expr)...),
			section("from", each(s.From, p.from)...), section("where", p.expr(s.Where)),
			section("group", append(each(s.GroupBy, p.expr), when(s.GroupByAll, "ALL"))...),
			section("having", p.expr(s.Having)), section("qualify", p.expr(s.Qualify)),
			section("windows", each(s.Windows, func(w NamedWindow) string { return p.name(w.Name) + p.window(w.Window) })...))
	}
	return list(head, append(parts, section("order", each(q.OrderBy, p.order)...),
		section("limit", p.expr(q.Limit)), section("offset", p.expr(q.Offset)),
		section("with"+when(q.Recursive, "-recursive"), each(q.With, func(c CTE) string { return p.query(c.Query) + p.alias(c.Alias) })...))...)
}

func (p printer) body(b Body) string {
	switch b := b.(type) {
	case Definition:
		return list(strings.ToLower(b.Command()))
	case *Query:
		return p.query(b)
	case *Insert:
		return list("insert", p.table(&b.Table)+p.alias(Alias{Name: b.Alias}), section("columns", each(b.Columns, p.name)...), p.rows(b.Rows),
			p.query(b.Source), section("returning", each(b.Returning, p.item)...))
	case *Command:
		return list(string(b.Kind), b.Name, when(b.Count != 0, fmt.Sprint(b.Count)), when(b.Hold, "hold"), when(b.Binary, "binary"), p.query(b.Query),
			p.copy(b.Copy))
	case *Set:
		modes := ""
		if b.Modes != nil {
			modes = p.body(b.Modes)
		}
		return fmt.Sprintf("Set{Name:%s Value:%s Reset:%t Local:%t}", b.Name, b.Value, b.Reset, b.Local) + when(b.Interval, " interval") + modes
	case *Begin:
		return fmt.Sprintf("Begin{ReadOnly:%t}", b.ReadOnly) + when(b.ReadWrite, " read-write")
	case *Call:
		return list("call "+p.name(b.Name), each(b.Args, p.argument)...)
	case *Explain:
		return list("explain", when(b.Analyze, "analyze"), when(b.Verbose, "verbose"), p.body(b.Body))
	case *Describe:
		return list("describe", p.table(&b.Table))
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", b), "*sqlparse.") + strings.TrimPrefix(fmt.Sprintf("%+v", b), "&")
}

func (p printer) copy(c *Copy) string {
	if c == nil {
		return ""
	}
	option := func(o CopyOption) string {
		return list(o.Name, when(o.HasValue, fmt.Sprintf("%q", o.Value)), when(o.Star, "*"), section("columns", each(o.Columns, p.name)...))
	}
	return list("copy", p.table(&c.Table), section("columns", each(c.Columns, p.name)...), section("options", each(c.Options, option)...))
}

func (p printer) parse(sql string) string {
	s, err := Parse(sql)
	if err != nil {
		return "error " + err.Error()
	}
	return p.body(s.Body) + when(s.With != nil, " "+list("with", each(s.With, p.argument)...)) +
		when(s.Params != nil, fmt.Sprintf(" params %q", s.Params))
}
