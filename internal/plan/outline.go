package plan

import (
	"slices"

	"github.com/kafkasql/kafkasql/schema"
)

// Outline is what all the levels of a query together do with its tables. It decides
// whether the query's window may be committed.
type Outline struct {
	// Readings says how often each scan is read: 1, or 2 for any more, as in a CTE that is named twice.
	Readings map[*Scan]int
	// Limit and Offset say that some level has one.
	Limit, Offset bool

	conditions []condition
	cteUses    map[*CTE]int
}

// condition drops rows. Those of the tables in kept stay, as in an outer join.
type condition struct {
	*Expr
	kept []*Table
}

// Outline looks through the whole tree.
func (q *Query) Outline() *Outline {
	o := &Outline{Readings: map[*Scan]int{}, cteUses: map[*CTE]int{}}
	o.query(q.Root)
	return o
}

func (o *Outline) query(s *Select) {
	o.Limit = o.Limit || s.Limit != nil
	o.Offset = o.Offset || s.Offset != nil && (s.Offset.Kind != Constant || s.Offset.Value.Int > 0)
	for _, e := range []*Expr{s.Where, s.Having, s.Qualify} {
		o.note(e, nil)
	}
	o.table(s.From)
	o.subqueries(s.Exprs())
}

func (o *Outline) note(e *Expr, kept []*Table) {
	if e != nil {
		o.conditions = append(o.conditions, condition{e, kept})
	}
}

// subqueries visits each once, though one expression may stand in several places.
func (o *Outline) subqueries(exprs []*Expr) {
	var seen map[*Select]bool
	var visit func(e *Expr) bool
	visit = func(e *Expr) bool {
		if e.Kind == GroupKey {
			e.More.Key.Find(visit)
		}
		if s := e.Query(); s != nil && !seen[s] {
			if seen == nil {
				seen = map[*Select]bool{}
			}
			seen[s] = true
			o.query(s)
		}
		return false
	}
	for _, e := range exprs {
		e.Find(visit)
	}
}

func (o *Outline) table(t *Table) {
	switch {
	case t == nil:
	case t.Scan != nil:
		o.Readings[t.Scan] = min(o.Readings[t.Scan]+1, 2)
	case t.Join != nil:
		o.join(t)
	case t.CTE != nil:
		o.cte(t.CTE)
	case t.Query != nil:
		o.query(t.Query)
	default:
		for _, side := range t.sides() {
			o.query(side)
		}
		o.subqueries(t.exprs())
	}
}

func (o *Outline) join(t *Table) {
	j := t.Join
	kept := map[string]*Table{"LEFT": j.Left, "RIGHT": j.Right, "FULL": t}[j.Kind]
	o.note(j.On, kept.Leaves())
	o.table(j.Left)
	o.table(j.Right)
	o.subqueries([]*Expr{j.On})
}

// cte counts a recursive one as read twice, since its step names it again.
func (o *Outline) cte(c *CTE) {
	o.cteUses[c]++
	if o.cteUses[c] > 2 {
		return
	}
	o.query(c.Query)
	if c.Step != nil {
		o.query(c.Step)
	}
}

// DropsLateRows reports whether some condition uses a scan's _offset or _timestamp as
// anything but a plain lower bound.
func (o *Outline) DropsLateRows(scan *Scan) bool {
	l := &lineage{scan: scan, known: map[*Column]descent{}, queries: map[*Select]descent{}}
	return slices.ContainsFunc(o.conditions, func(c condition) bool { return l.dropsLateRows(c.Expr, c.kept) })
}

// descent says how a value comes from a scan. Each implies those before it.
type descent uint8

const (
	unrelated descent = iota
	ofScan            // it is made from some column of the scan
	ofPlace           // it is made from _offset or _timestamp
	isPlace           // it is a copy of one of those, so later rows have larger values
)

type lineage struct {
	scan    *Scan
	known   map[*Column]descent
	queries map[*Select]descent
}

func (l *lineage) dropsLateRows(e *Expr, kept []*Table) bool {
	if e.Kind == And || e.Kind == Or {
		return slices.ContainsFunc(e.Args, func(term *Expr) bool { return l.dropsLateRows(term, kept) })
	}
	if e.Kind == Call && e.Func.Name != "=" && swapped[e.Func.Name] != "" {
		larger, smaller := e.Args[0], e.Args[1]
		if e.Func.Name[0] == '<' {
			larger, smaller = smaller, larger
		}
		if l.of(larger, kept) == isPlace && l.of(smaller, kept) == unrelated {
			return false
		}
	}
	return l.of(e, kept) >= ofPlace
}

// of takes the columns of the tables in kept for unrelated.
func (l *lineage) of(e *Expr, kept []*Table) descent {
	switch {
	case e.Kind == ColumnRef && slices.Contains(kept, e.Column.Table):
		return unrelated
	case e.Kind == ColumnRef:
		return l.ofColumn(e.Column)
	case e.Kind == GroupKey:
		return l.of(e.More.Key, nil)
	}
	var d descent
	for _, arg := range e.Args {
		d = max(d, l.of(arg, kept))
	}
	if s := e.Query(); s != nil && e.Kind != Exists {
		d = max(d, l.ofOutputs(s))
	}
	switch {
	case e.Kind == Aggregate && (e.More.Name == "min" || e.More.Name == "max"):
		return d
	case e.Kind == Aggregate:
		return min(d, ofScan)
	}
	return min(d, ofPlace)
}

func (l *lineage) ofOutputs(s *Select) descent {
	d, ok := l.queries[s]
	if !ok {
		for _, output := range s.Outputs {
			d = max(d, l.of(output.Expr, nil))
		}
		l.queries[s] = d
	}
	return d
}

func (l *lineage) ofColumn(c *Column) descent {
	t := c.Table
	if t.Scan == l.scan {
		if name := t.Scan.Source.Columns()[c.Index].Name; name == schema.Offset || name == schema.Timestamp {
			return isPlace
		}
		return ofScan
	}
	if d, ok := l.known[c]; ok {
		return d
	}
	l.known[c] = unrelated // a recursive CTE comes back to it
	var made []*Expr
	if inner := t.inner(); inner != nil {
		made = append(made, inner.Outputs[c.Index].Expr)
	}
	for _, side := range t.sides() {
		made = append(made, side.Outputs[c.Index].Expr)
	}
	for _, row := range t.Values {
		made = append(made, row[c.Index])
	}
	for _, e := range slices.Concat(made, t.Series) {
		l.known[c] = max(l.known[c], l.of(e, nil))
	}
	return l.known[c]
}
