package translate

import (
	"slices"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// A scalar subtree runs either in DuckDB's own SQL or in Go. DuckDB keeps the few
// operations that it gets right, as long as all that is below them crosses to Go at most
// once. Otherwise the whole subtree crosses, as one call.

const (
	// DuckDB gives each constant and each operator vectors of its own, some 30 kB a term,
	// and may plan for minutes. So it gets no subtree of more than maxNodes.
	maxNodes = 768
	// maxLevels leaves most of maxHeight to the queries around an expression.
	maxLevels = 100
)

// route says where the top of an expression runs.
type route struct {
	typ  sqltype.Type // in which its value is kept
	inGo bool
	top  *plan.Expr // what DuckDB runs, unless inGo
	// crossings counts its calls into Go, and nodes its parts, the constants of an IN too.
	crossings, nodes int
}

// isScalar reports that Go can run the top of e.
func isScalar(e *plan.Expr) bool { return e.Kind <= plan.LetValue && e.Kind != plan.ColumnRef }

// isCostly reports that e holds something of DuckDB's that may fail or take long.
func isCostly(e *plan.Expr) bool {
	return e.Has(plan.Native, plan.Subquery, plan.Exists, plan.ArrayOfRows, plan.Quantified)
}

// guards reports that e decides whether something costly runs. As an argument of a
// call into Go, that would run for every row.
func guards(e *plan.Expr) bool {
	lazy := e.Kind == plan.And || e.Kind == plan.Or || e.Kind == plan.Case || e.Kind == plan.Coalesce
	return lazy && slices.ContainsFunc(e.Args[1:], isCostly)
}

func (w *writer) route(e *plan.Expr) route {
	switch {
	case e.Kind == plan.Constant:
		return route{typ: unwritten(e.Value, e.Type).typ, nodes: 1}
	case w.isLeaf(e):
		return route{typ: w.leaf(e).typ, nodes: 1}
	}
	r, known := w.routes[e]
	if !known {
		w.step()
		r = w.chooseRoute(e)
		w.routes[e] = r
	}
	return r
}

func (w *writer) chooseRoute(e *plan.Expr) route {
	whole := route{typ: e.Type.Plain(), inGo: true, crossings: 1, nodes: e.Weight()}
	if e.Kind == plan.Call && e.Func.Result.Base == e.Type.Base && e.Func.Result.Precision > 0 {
		whole.typ = storage.Of(e.Func.Result)
	}
	if e.Kind == plan.In {
		whole.nodes += 3 * e.More.Constants.Len()
	}
	stays := guards(e)
	if !stays && (whole.nodes > maxNodes || e.Height() > maxLevels || !mayStay(e)) {
		return whole
	}
	if e.Kind == plan.Case && e.Weight() > maxNodes && !e.Volatile() {
		e = condensed(e)
	}
	own := route{top: e, nodes: whole.nodes}
	operands := make([]value, len(e.Args))
	for i, arg := range e.Args {
		r := w.route(arg)
		operands[i] = value{typ: r.typ, constant: arg.Value}
		own.crossings += r.crossings
		own.nodes += r.nodes - min(r.nodes, arg.Weight())
	}
	typ, ok := typeInDuckDB(e, operands)
	if !ok {
		return whole
	}
	own.typ, whole.typ, whole.nodes = typ, typ, own.nodes
	// DuckDB works out every term of an AND or OR, though one may be there to guard the next.
	logic := e.Kind == plan.And || e.Kind == plan.Or
	if !stays && (own.crossings > 1 || logic && own.crossings > 0 || own.nodes > maxNodes) {
		return whole
	}
	return own
}

// condensed makes one WHEN of each run of those that hold nothing costly, so that the
// run can cross to Go.
func condensed(e *plan.Expr) *plan.Expr {
	var args, run, conditions []*plan.Expr
	for pair := range slices.Chunk(e.Args, 2) {
		if len(pair) == 2 && !slices.ContainsFunc(pair, isCostly) {
			run, conditions = append(run, pair...), append(conditions, pair[0])
			continue
		}
		if len(conditions) > 1 {
			either, null := plan.Expr{Kind: plan.Or, Type: sqltype.Boolean}, plan.NewConstant(batch.NullOf(e.Type.Held()), e.Type)
			run = []*plan.Expr{either.WithArgs(conditions...), e.WithArgs(append(run, null)...)}
		}
		args = append(append(args, run...), pair...)
		run, conditions = nil, nil
	}
	return e.WithArgs(args...)
}

var (
	comparisons = []string{"=", "<>", "<", "<=", ">", ">=", "is not distinct from"}
	// tests has the SQL of the functions of one value that give a BOOLEAN.
	tests = map[string]string{"not": "(NOT %s)", "is null": "(%s IS NULL)", "is true": "(%s IS TRUE)", "is false": "(%s IS FALSE)"}
)

func isComparison(e *plan.Expr) bool {
	return e.Kind == plan.Call && slices.Contains(comparisons, e.Func.Name)
}

// mayStay reports that DuckDB has the operation at the top of e.
func mayStay(e *plan.Expr) bool {
	if e.Kind != plan.Call {
		return e.Kind != plan.Let && e.Kind != plan.LetValue
	}
	alike := !slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool { return arg.Type.Plain() != e.Type.Plain() })
	switch e.Func.Name {
	case "+", "-", "*":
		return len(e.Args) == 2 && alike && e.Type.IsExact()
	case "::":
		from := e.Args[0].Type
		return from.IsExact() && e.Type.Is(batch.Double) || from.Is(batch.Bigint) && e.Type.Is(batch.Decimal)
	case "greatest", "least":
		return alike
	case "nullif": // its SQL repeats the first argument
		return alike && e.Args[0].Weight() == 1
	}
	return isComparison(e) || tests[e.Func.Name] != ""
}

// typeInDuckDB returns the type that DuckDB gives an operation that mayStay. ok is false
// if it would get these operands wrong.
func typeInDuckDB(e *plan.Expr, operands []value) (typ sqltype.Type, ok bool) {
	switch {
	case e.Kind == plan.Case:
		return common(caseResults(operands), toShow), true
	case e.Kind == plan.Coalesce:
		return common(operands, toShow), true
	case e.Kind == plan.In:
		operands = append(operands, mapped(constantsOf(e), func(x batch.Value) value { return unwritten(&x, e.Args[0].Type) })...)
		return sqltype.Boolean, !needsKey(common(operands, toCompare))
	case e.Kind != plan.Call || tests[e.Func.Name] != "":
		return sqltype.Boolean, true
	case isComparison(e):
		return sqltype.Boolean, !needsKey(common(operands, toCompare))
	case e.IsCall("nullif"):
		return operands[0].typ, !needsKey(common(operands, toCompare))
	case e.IsCall("greatest") || e.IsCall("least"):
		typ = common(operands, toShow)
		return typ, !needsKey(typ)
	case !e.Type.Is(batch.Decimal):
		return e.Type.Plain(), true
	case e.IsCall("::"):
		return storage.Fixed(bigintDigits, 0), true
	}
	wholeA, scaleA, okA := digits(operands[0].typ)
	wholeB, scaleB, okB := digits(operands[1].typ)
	whole, scale := wholeA+wholeB, scaleA+scaleB
	if !e.IsCall("*") {
		whole, scale = max(wholeA, wholeB)+1, max(scaleA, scaleB)
	}
	typ = storage.Fixed(whole+scale, scale)
	return typ, okA && okB && !storage.Loose(typ)
}

// caseResults picks what follows THEN and ELSE.
func caseResults(args []value) (results []value) {
	for pair := range slices.Chunk(args, 2) {
		results = append(results, pair[len(pair)-1])
	}
	return results
}

// constantsOf returns the list of an IN.
func constantsOf(e *plan.Expr) []batch.Value {
	list := make([]batch.Value, e.More.Constants.Len())
	for i := range list {
		list[i] = e.More.Constants.Value(i)
	}
	return list
}
