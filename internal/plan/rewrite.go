package plan

import "slices"

// rewriter makes expressions anew with some of their parts replaced. What was one node
// stays one, so that a volatile value is still computed once.
type rewriter struct {
	b *binder
	// replace returns nil for a node that stays, with its operands rewritten.
	replace func(*Expr) *Expr
	done    map[*Expr]*Expr
}

func (r *rewriter) rewrite(e *Expr) *Expr {
	if done := r.done[e]; done != nil {
		return done
	}
	result := r.replace(e)
	if result == nil {
		result = r.rebuild(e)
	}
	if result != e {
		if r.done == nil {
			r.done = map[*Expr]*Expr{}
		}
		r.done[e] = result
		r.b.hold(nameBytes, int(e.Pos))
	}
	return result
}

func (r *rewriter) rebuild(e *Expr) *Expr {
	if e.Kind == GroupKey {
		changed := *e
		changed.More = &More{Key: r.rewrite(e.More.Key)}
		return r.b.add(&changed, int(e.Pos))
	}
	before := e.Operands()
	after := mapped(before, r.rewrite)
	if slices.Equal(before, after) {
		return e
	}
	changed := *e
	changed.Args = after[:len(e.Args)]
	if len(after) > len(e.Args) {
		changed.More = e.More.clone()
		for i, place := range changed.More.places() {
			*place = after[len(e.Args)+i]
		}
	}
	return r.b.add(&changed, int(e.Pos))
}

func (m *More) clone() *More {
	clone := *m
	clone.OrderBy = slices.Clone(m.OrderBy)
	if m.Over != nil {
		clone.Over = new(*m.Over)
		clone.Over.PartitionBy, clone.Over.OrderBy = slices.Clone(m.Over.PartitionBy), slices.Clone(m.Over.OrderBy)
	}
	return &clone
}
