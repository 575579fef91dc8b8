package plan

// Origin returns the column of a scan or of a view whose values e has unchanged, or nil.
func (e *Expr) Origin() *Column {
	switch {
	case e.Kind == GroupKey:
		return e.More.Key.Origin()
	case e.Kind != ColumnRef:
		return nil
	case e.Column.Table.Scan != nil, e.Column.Table.isView():
		return e.Column
	case e.Column.Table.inner() != nil:
		return e.Column.Table.inner().Outputs[e.Column.Index].Expr.Origin()
	}
	return nil
}

// Hidden reports a column that * leaves out.
func (c *Column) Hidden() bool { return c.hidden }
