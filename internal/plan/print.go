package plan

import (
	"fmt"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// A printed plan is for reading, so what is very long is cut short.
const (
	maxLineBytes, maxLines       = 2000, 2000
	maxShownText, maxShownValues = 60, 8
)

// String prints the tree, with a line for each table and clause.
func (q *Query) String() string {
	p := &printer{qualify: q.Root.From == nil || q.Root.From.Scan == nil || len(q.Scans) > 1}
	p.query(q.Root, 0)
	return strings.Join(p.lines, "\n")
}

type printer struct {
	lines []string
	// qualify says to name each column's table.
	qualify bool
	// subqueries are those of the line being written, which follow it. numbered counts them all.
	subqueries []*Select
	numbered   int
}

func (p *printer) line(depth int, format string, args ...any) {
	switch {
	case len(p.lines) == maxLines:
		p.lines = append(p.lines, "...")
		fallthrough
	case len(p.lines) > maxLines:
		p.subqueries = nil
		return
	}
	p.lines = append(p.lines, strings.Repeat("  ", min(depth, maxShownText))+fmt.Sprintf(format, args...))
	subqueries, first := p.subqueries, p.numbered-len(p.subqueries)+1
	p.subqueries = nil
	for i, s := range subqueries {
		p.line(depth+1, "subquery %d", first+i)
		p.query(s, depth+2)
	}
}

func (p *printer) query(s *Select, depth int) {
	for _, c := range s.With {
		p.line(depth, "with %s", c.Name)
		p.query(c.Query, depth+1)
		if c.Step != nil {
			p.line(depth, "repeat %s%s", c.Name, when(c.All, ", keeping duplicates"))
			p.query(c.Step, depth+1)
		}
	}
	p.table(s.From, depth)
	p.clause(depth, "where", s.Where)
	if s.Grouped {
		p.line(depth, "group by (%s)%s", p.list(s.GroupBy), when(s.GroupingSets != nil, fmt.Sprint(" in sets ", s.GroupingSets)))
	}
	p.clause(depth, "having", s.Having)
	p.clause(depth, "qualify", s.Qualify)
	for _, output := range s.Outputs {
		p.line(depth, "output %s %s = %s", output.Name, typeName(output.Expr.Type), p.expr(output.Expr))
	}
	if s.Distinct || s.DistinctOn != nil {
		p.line(depth, "distinct%s", when(s.DistinctOn != nil, " on "+p.list(s.DistinctOn)))
	}
	if s.OrderBy != nil {
		p.line(depth, "%s", p.order(s.OrderBy))
	}
	p.clause(depth, "limit", s.Limit)
	p.clause(depth, "offset", s.Offset)
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (p *printer) clause(depth int, word string, e *Expr) {
	if e != nil {
		p.line(depth, "%s %s", word, p.expr(e))
	}
}

func (p *printer) table(t *Table, depth int) {
	switch {
	case t == nil:
	case t.Scan != nil:
		used := mapped(t.Scan.Used, func(i int) string { return t.Columns[i].Name })
		bounds := t.Scan.Bounds.String()
		p.line(depth, "scan %s%s%s (%s)%s", when(t.Scan.Source.Latest(), "latest "), t.Scan.Source.Name(),
			when(p.qualify, fmt.Sprint(" as t", t.Number)), strings.Join(used, ", "), when(bounds != "", " within "+bounds))
	case t.Join != nil:
		p.line(depth, "%s join", strings.ToLower(t.Join.Kind))
		p.table(t.Join.Left, depth+1)
		p.table(t.Join.Right, depth+1)
		p.clause(depth+1, "on", t.Join.On)
	case t.CTE != nil:
		p.line(depth, "read %s as t%d", t.CTE.Name, t.Number)
	case t.Query != nil:
		p.line(depth, "query as t%d", t.Number)
		p.query(t.Query, depth+1)
	case t.SetOp != nil:
		p.line(depth, "%s%s as t%d", strings.ToLower(t.SetOp.Op), when(t.SetOp.All, " all"), t.Number)
		for _, side := range t.sides() {
			p.line(depth+1, "side")
			p.query(side, depth+2)
		}
	case t.Rows != nil:
		p.line(depth, "%d rows of constants as t%d", t.Rows.Len, t.Number)
	case t.Series != nil:
		p.line(depth, "series (%s) as t%d", p.list(t.Series), t.Number)
	default:
		p.line(depth, "values as t%d", t.Number)
		for _, row := range t.Values {
			p.line(depth+1, "(%s)", p.list(row))
		}
	}
}

func typeName(t sqltype.Type) string {
	return strings.ToLower(t.String()) + when(t.Precision > 0, fmt.Sprintf("(%d,%d)", t.Precision, t.Scale))
}

func (p *printer) list(list []*Expr) string { return p.joined(list, ", ") }

func (p *printer) joined(list []*Expr, separator string) string {
	var text strings.Builder
	for i, e := range list {
		text.WriteString(when(i > 0, separator))
		if text.Len() > maxLineBytes {
			return strings.ToValidUTF8(text.String()[:maxLineBytes], "") + "..."
		}
		text.WriteString(p.expr(e))
	}
	return text.String()
}

func (p *printer) order(order []Order) string {
	return "order by " + strings.Join(mapped(order, func(o Order) string {
		return p.expr(o.Expr) + when(o.Desc, " desc") + when(o.NullsFirst && !o.Desc, " nulls first") + when(!o.NullsFirst && o.Desc, " nulls last")
	}), ", ")
}

func (p *printer) expr(e *Expr) string {
	switch e.Kind {
	case Constant:
		return constantText(*e.Value, e.Type)
	case ColumnRef:
		return when(p.qualify, fmt.Sprintf("t%d.", e.Column.Table.Number)) + e.Column.Name
	case Call:
		return p.call(e)
	case And:
		return "(" + p.joined(e.Args, " and ") + ")"
	case Or:
		return "(" + p.joined(e.Args, " or ") + ")"
	case In:
		return fmt.Sprintf("(%s in (%s))", p.expr(e.Args[0]), constantsText(e.More.Constants))
	case Let:
		return fmt.Sprintf("let(v%d = %s)", e.Index, p.list(e.Args))
	case LetValue:
		return fmt.Sprint("v", e.Index)
	case GroupKey:
		return fmt.Sprintf("key(%s)", p.expr(e.More.Key))
	case Aggregate, Windowed, Native:
		return p.aggregate(e)
	}
	name := kindNames[e.Kind]
	if e.Query() == nil {
		return name + "(" + p.list(e.Args) + ")"
	}
	if e.Kind == Quantified {
		name = fmt.Sprintf("(%s) %s %s", p.list(e.Args), e.More.Name, when(e.More.All, "all")+when(!e.More.All, "any"))
	}
	p.subqueries = append(p.subqueries, e.Query())
	p.numbered++
	return fmt.Sprintf("%s(subquery %d)", name, p.numbered)
}

var kindNames = map[Kind]string{Case: "case", Coalesce: "coalesce", Unnest: "unnest", Exists: "exists", ArrayOfRows: "array"}

func (p *printer) call(e *Expr) string {
	switch name := e.Func.Name; {
	case name == "::":
		return p.list(e.Args) + "::" + typeName(e.Type.Plain())
	case len(e.Args) == 2 && (function.IsOperator(name) || name == notDistinct):
		return "(" + p.joined(e.Args, " "+name+" ") + ")"
	default:
		return name + "(" + p.list(e.Args) + ")"
	}
}

func (p *printer) aggregate(e *Expr) string {
	m := e.More
	text := when(m.Native || e.Kind == Native, "duckdb.") + m.Name + "(" + when(m.Distinct, "distinct ") + p.list(e.Args)
	if m.OrderBy != nil {
		text += " " + p.order(m.OrderBy)
	}
	text += ")"
	if m.Filter != nil {
		text += " filter " + p.expr(m.Filter)
	}
	w := m.Over
	if w == nil {
		return text
	}
	var parts []string
	if w.PartitionBy != nil {
		parts = append(parts, "partition by "+p.list(w.PartitionBy))
	}
	if w.OrderBy != nil {
		parts = append(parts, p.order(w.OrderBy))
	}
	if w.Unit != "" {
		parts = append(parts, strings.ToLower(w.Unit), p.bound(w.Start), "to", p.bound(w.End)+when(w.Exclude != "", " exclude "+strings.ToLower(w.Exclude)))
	}
	return text + " over (" + strings.Join(parts, " ") + ")"
}

func (p *printer) bound(b Bound) string {
	if b.Offset == nil {
		return strings.ToLower(b.Words)
	}
	return p.expr(b.Offset) + " " + strings.ToLower(b.Words)
}

func constantText(v batch.Value, t sqltype.Type) string {
	if v.Null {
		return "null::" + typeName(t)
	}
	text := string(v.AppendText(nil))
	if len(text) > maxShownText {
		text = strings.ToValidUTF8(text[:maxShownText], "") + "..."
	}
	if t.Is(batch.Bigint) || t.Is(batch.Boolean) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'" + when(!t.Is(batch.Text), "::"+typeName(t))
}

func constantsText(list *batch.Vector) string {
	shown := make([]string, min(list.Len(), maxShownValues))
	for i := range shown {
		shown[i] = constantText(list.Value(i), sqltype.Type{Base: list.Type})
	}
	return strings.Join(shown, ", ") + when(list.Len() > len(shown), fmt.Sprintf(" and %d more", list.Len()-len(shown)))
}
