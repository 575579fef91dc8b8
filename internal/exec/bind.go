package exec

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// maxWeight refuses a short expression with a huge cost: BETWEEN uses its operand
// twice, so each level of nesting doubles the work.
const maxWeight = 1 << 22

// binder turns syntax into typed nodes.
type binder struct {
	in  Input
	env *Env
	// clause names the place being bound if it allows no aggregate.
	clause       string
	hasAggregate bool
	used         []int
	paramTypes   []batch.Type
	ids          map[string]int
	uses         int
	folder       *frame

	// size is what the nodes take. refused is set once the meter has no room for it.
	size    int64
	meter   memory.Meter
	refused error
}

func newBinder(in Input, env *Env) *binder {
	b := &binder{in: in, env: env, ids: map[string]int{}, paramTypes: make([]batch.Type, len(env.Args)), meter: env.Memory.Working(planning)}
	for i, arg := range env.Args {
		b.paramTypes[i] = arg.Type
	}
	return b
}

func needsAnalytics(format string, args ...any) *sqlerr.Error {
	return sqlerr.NeedsAnalytics.New("%s is not in the pure-Go executor", fmt.Sprintf(format, args...))
}

func (b *binder) newUse() int {
	b.uses++
	return b.uses
}

// add completes a node, and folds it if it is constant. One that fails is left to
// fail when it is reached, as it may stand in a branch that is never taken.
func (b *binder) add(n *node) *node {
	key := append([]byte{byte(n.kind), byte(n.typ)}, n.name...)
	n.use, n.weight = b.newUse(), 1
	switch {
	case n.kind == constantNode:
		key = appendIdentity(key, n.value)
	case n.volatile:
		key = strconv.AppendInt(key, int64(n.use), 10)
	case n.distinct:
		key = append(key, '!')
	}
	for _, arg := range n.args {
		key = strconv.AppendInt(append(key, ' '), int64(arg.id), 10)
		n.weight += arg.weight
	}
	if n.id = b.ids[string(key)]; n.id == 0 {
		n.id = len(b.ids) + 1
		b.ids[string(key)] = n.id
	}
	b.charge(n, len(key))
	if n.kind != constantNode && n.kind != columnNode && n.kind != aggregateNode && !n.volatile && allConstant(n.args) && b.refused == nil {
		if v, err := b.compute(n); err == nil {
			b.refund(n)
			b.refund(n.args...)
			return b.constant(v, n.pos)
		}
	}
	return n
}

// compute evaluates a node that reads no column.
func (b *binder) compute(n *node) (batch.Value, error) {
	if b.folder == nil {
		b.folder = newFrame(b.env)
	}
	f := b.folder
	f.start(nil, 1)
	defer f.forget()
	result, err := f.eval(n, f.skip)
	if err != nil {
		return batch.Value{}, err
	}
	v := result.at(0)
	v.Bytes = bytes.Clone(v.Bytes)
	return v, nil
}

func (b *binder) constant(v batch.Value, pos int) *node {
	n := &node{kind: constantNode, typ: v.Type, value: &batch.Vector{Type: v.Type}, pos: pos}
	n.value.Append(v)
	return b.add(n)
}

func (b *binder) column(i, pos int) *node {
	c := b.in.Columns[i]
	n := &node{kind: columnNode, typ: c.Type, name: c.Name, index: slices.Index(b.used, i), pos: pos}
	if n.index < 0 {
		n.index, b.used = len(b.used), append(b.used, i)
	}
	if c.Precision > 0 {
		n.precision, n.scale = c.Precision, c.Scale
	}
	return b.add(n)
}

func literalValue(e *sqlparse.Literal) (v batch.Value, err error) {
	switch e.Kind {
	case sqlparse.NullLiteral:
		return batch.NullOf(batch.Unknown), nil
	case sqlparse.BoolLiteral:
		return batch.OfBool(e.Text == "true"), nil
	case sqlparse.StringLiteral:
		v, err = batch.Parse(batch.Text, []byte(e.Text))
	default:
		if !strings.ContainsAny(e.Text, ".eE") {
			if n, err := strconv.ParseInt(e.Text, 10, 64); err == nil {
				return batch.OfInt(n), nil
			}
		}
		v, err = batch.Parse(batch.Decimal, []byte(e.Text))
	}
	return v, placed(err, e.Pos)
}

func paramValue(e *sqlparse.Param, args []batch.Value) (batch.Value, error) {
	if e.Index >= len(args) {
		return batch.Value{}, sqlerr.InvalidArgument.New("parameter %d has no value", e.Index+1).WithCode("42P02").At(e.Pos)
	}
	return args[e.Index], nil
}

// placed gives an error a position in the SQL, if it has none.
func placed(err error, pos int) error {
	if err == nil {
		return nil
	}
	e := sqlerr.From(err, sqlerr.Internal)
	if e.Position == 0 {
		e.Position = pos
	}
	return e
}

// bindTyped is bind where nothing says what type a string or NULL has.
func (b *binder) bindTyped(e sqlparse.Expr) (*node, error) {
	n, err := b.bind(e)
	if err == nil && n.untyped {
		return b.convert(n, batch.Text)
	}
	return n, err
}

func (b *binder) bindAll(list ...sqlparse.Expr) (nodes []*node, err error) {
	nodes = make([]*node, len(list))
	for i, e := range list {
		if nodes[i], err = b.bind(e); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (b *binder) bind(e sqlparse.Expr) (*node, error) {
	n, err := b.bindKind(e)
	err = cmp.Or(err, b.refused)
	if err == nil && n.weight > maxWeight {
		err = sqlerr.Limit.New("the expression is too complex").WithCode("54001")
	}
	return n, placed(err, e.Position())
}

func (b *binder) bindKind(e sqlparse.Expr) (*node, error) {
	switch e := e.(type) {
	case *sqlparse.Literal:
		v, err := literalValue(e)
		return b.given(v, 0, e.Pos), err
	case *sqlparse.Param:
		v, err := paramValue(e, b.env.Args)
		if err == nil && b.env.Describing {
			v = batch.NullOf(b.paramTypes[e.Index])
		}
		return b.given(v, e.Index+1, e.Pos), err
	case *sqlparse.Column:
		i, err := b.findColumn(e)
		if err != nil {
			return nil, err
		}
		return b.column(i, e.Pos), nil
	case *sqlparse.Unary:
		if e.Op != "not" {
			return b.bindCall(e.Op, e.Pos, e.X)
		}
		x, err := b.condition(e.X, "NOT")
		return b.notIf(true, x, err)
	case *sqlparse.Binary:
		return b.binary(e)
	case *sqlparse.Is:
		return b.is(e)
	case *sqlparse.In:
		n, err := b.inList(e)
		return b.notIf(e.Not, n, err)
	case *sqlparse.Between:
		n, err := b.between(e)
		return b.notIf(e.Not, n, err)
	case *sqlparse.Like:
		name, escape := "like", e.Escape
		if e.Fold {
			name = "ilike"
		}
		if escape == nil {
			escape = &sqlparse.Literal{Kind: sqlparse.StringLiteral, Text: `\`}
		}
		n, err := b.bindCall(name, e.Pos, e.X, e.Pattern, escape)
		return b.notIf(e.Not, n, err)
	case *sqlparse.Case:
		return b.caseOf(e)
	case *sqlparse.Cast:
		return b.cast(e)
	case *sqlparse.Func:
		return b.function(e)
	}
	return nil, needsAnalytics("* inside an expression")
}

// given makes the node of a literal or a parameter.
func (b *binder) given(v batch.Value, param, pos int) *node {
	n := b.constant(v, pos)
	n.untyped, n.param = v.Type == batch.Text || v.Type == batch.Unknown, param
	return n
}

// convert casts a node to a type.
func (b *binder) convert(n *node, to batch.Type) (*node, error) {
	if n.untyped {
		if n.param > 0 && b.paramTypes[n.param-1] == batch.Unknown {
			b.paramTypes[n.param-1] = to
		}
		if n.value.Nulls[0] {
			return b.constant(batch.NullOf(to), n.pos), nil
		}
		v, err := batch.ParseIn(to, n.value.Bytes(0), b.env.Zone)
		return b.constant(v, n.pos), placed(err, n.pos)
	}
	if n.typ == to {
		return n, nil
	}
	cast := function.Cast(n.typ, to)
	if cast == nil {
		return nil, sqlerr.TypeMismatch.New("cannot cast type %s to %s", n.typ, to).WithCode("42846")
	}
	return b.call("::", to, cast, n.pos, n), nil
}

func (b *binder) call(name string, result batch.Type, scalar function.Scalar, pos int, args ...*node) *node {
	return b.add(&node{kind: callNode, typ: result, name: name, scalar: scalar, kernel: kernelFor(name, result, args), pos: pos, args: args})
}

// unify converts nodes in place to the one type that all of them promote to.
func (b *binder) unify(nodes []*node, what string) (common batch.Type, err error) {
	for _, n := range nodes {
		switch {
		case n.untyped || n.typ == common || function.Promotes(n.typ, common):
		case common == batch.Unknown || function.Promotes(common, n.typ):
			common = n.typ
		default:
			return common, sqlerr.TypeMismatch.New("%s cannot match types %s and %s", what, common, n.typ).
				WithHint("cast one of them, as in x::text")
		}
	}
	if common == batch.Unknown {
		common = batch.Text
	}
	for i, n := range nodes {
		if nodes[i], err = b.convert(n, common); err != nil {
			return common, err
		}
	}
	return common, nil
}

func (b *binder) cast(e *sqlparse.Cast) (*node, error) {
	target, ok := function.TargetNamed(e.Type)
	if !ok {
		return nil, needsAnalytics("type %s", e.Type)
	}
	n, err := b.bind(e.X)
	if err != nil {
		return nil, err
	}
	if n, err = b.convert(n, target.Type); err != nil {
		return nil, err
	}
	fit, err := target.Fit(e.Mods)
	if fit == nil {
		return n, err
	}
	n = b.call(fmt.Sprint(target.Name, e.Mods), target.Type, fit, e.Pos, n)
	if target.Type == batch.Decimal {
		n.precision, n.scale = e.Mods[0], append(slices.Clip(e.Mods), 0)[1]
	}
	return n, nil
}
