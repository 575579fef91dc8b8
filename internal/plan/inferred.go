package plan

import (
	"fmt"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// takesAnyType reports a value that is TEXT only because it has been nothing but null.
func (e *Expr) takesAnyType() bool { return e.onlyNull && e.Kind != Call && e.Type.Is(batch.Text) }

// givesItsArgument reports an aggregate whose result is one of its first argument's values, or NULL.
func givesItsArgument(name string, args []*Expr) bool {
	switch name {
	case "min", "max", "any_value", "first", "last", "arg_min", "arg_max", "mode", "first_value", "last_value", "nth_value":
		return true
	case "lag", "lead":
		return len(args) < 3
	}
	return false
}

// Origin returns the column of a table that c is a copy of, or nil. c may be nil.
func (c *Column) Origin() *schema.Column {
	switch {
	case c == nil:
		return nil
	case c.Table.Scan != nil:
		return &c.Table.Scan.Source.Columns()[c.Index]
	case c.Table.inner() != nil:
		return c.Table.inner().Outputs[c.Index].Expr.Column.Origin()
	case c.Table.SetOp != nil:
		return c.Table.SetOp.Left.Outputs[c.Index].Expr.Column.Origin()
	}
	return nil
}

// mayLack reports that a name which is no column's may be that of a field yet to be met.
func (b *binder) mayLack(s *scope, parts []sqlparse.Name) bool {
	if b.env.MayLack == nil {
		return false
	}
	for n := min(len(parts)-1, maxTableParts); n > 0; n-- {
		if table, _ := s.findTable(dotted(parts[:n])); table != nil && len(table.fields.list) > 0 {
			return b.lacksFields(table.fields.list[0].value.column.Table)
		}
	}
	for ; s != nil; s = s.parent {
		if b.lacksFields(s.from.table) {
			return true
		}
	}
	return false
}

// lacksFields reports a table that may lack fields, or passes on those of one by a *.
func (b *binder) lacksFields(t *Table) bool {
	return slices.ContainsFunc(t.Leaves(), func(leaf *Table) bool {
		if leaf.Scan != nil {
			return b.env.MayLack(leaf.Scan.Source)
		}
		return leaf.open
	})
}

func (b *binder) mayLackObject(s *scope, star *sqlparse.Star) bool {
	if star.Table == nil || b.env.MayLack == nil {
		return false
	}
	table, _ := s.findTable(dotted(star.Table))
	return table == nil && s.within(star.Table) == nil && b.mayLack(s, star.Table)
}

// assume returns the NULL that stands for a column which a table lacks.
func (b *binder) assume(name sqlparse.Name) *Expr {
	b.assumed = append(b.assumed, name.Text)
	null := b.given(batch.NullOf(batch.Unknown), name.Pos)
	null.onlyNull = true
	return null
}

// orAssumed returns f, or if that is nil a NULL for a side of a join that may lack it.
func (b *binder) orAssumed(f *field, side *source, name sqlparse.Name) *field {
	if f != nil || b.env.MayLack == nil || !b.lacksFields(side.table) {
		return f
	}
	return &field{name: name.Folded(), merged: b.assume(name)}
}

// doubted returns the column with a Doubt that e is a copy of, or nil.
func (e *Expr) doubted() *schema.Column {
	switch {
	case e.isCast:
		return nil
	case e.Kind == ColumnRef:
		return e.Column.doubted
	case e.Kind == GroupKey:
		return e.More.Key.doubted()
	case e.Kind == Coalesce, e.Kind == Case && e.Type.Is(batch.Text): // a WHEN is never one
		return firstDoubted(e.Args)
	case e.IsCall("nullif"), e.IsCall("btrim"), e.IsCall("trim"):
		return e.Args[0].doubted()
	}
	return nil
}

func firstDoubted(list []*Expr) *schema.Column {
	for _, e := range list {
		if c := e.doubted(); c != nil {
			return c
		}
	}
	return nil
}

// refuseDoubted asks for a cast where the order of text would pass for that of what it stands for.
func refuseDoubted(what string, pos int, values ...*Expr) {
	if c := firstDoubted(values); c != nil {
		fail(withDoubt(sqlerr.TypeMismatch.New("%s would compare column %q as text", what, c.Name).At(pos), values))
	}
}

func refuseUnsorted(key *Expr) *Expr {
	if c := key.doubted(); c != nil && c.Unsorted {
		refuseDoubted("ORDER BY", int(key.Pos), key)
	}
	return key
}

// withDoubt explains an error by the first value that is TEXT against its looks, if any.
func withDoubt(err *sqlerr.Error, values []*Expr) *sqlerr.Error {
	c := firstDoubted(values)
	if c == nil {
		return err
	}
	err.Message += fmt.Sprintf(": column %q is TEXT because it %s", c.Name, c.Doubt)
	name := sqlparse.QuoteName(c.Name)
	if c.Remedy != "" {
		return err.WithHint("%s; %s::text takes it as text", c.Remedy, name)
	}
	return err.WithHint("cast it: try_cast(%s AS numeric) makes the other values NULL, and %[1]s::text takes them all as text", name)
}
