package plan

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/narrow"
)

// Question describes an aggregate or a sort of one scan, whose LIMIT and OFFSET are constants.
// Parameters and now() have become constants too.
func (s *Select) Question(env *Env) narrow.Question {
	q := narrow.Question{Top: s.top()}
	w := newQuestionWriter(env)
	for _, term := range termsOf(s.Where) {
		var test *columnTest
		if !mayFail(term) {
			test = newColumnTest(term, env.Zone, func(c *Column) *Column { return c })
		}
		if test == nil || !test.column.Type.Held().HasDate() || len(q.Sliding) == maxTests {
			w.exprs(term)
			continue
		}
		own := newQuestionWriter(env)
		own.exprs(term)
		q.Sliding = append(q.Sliding, narrow.Sliding{Test: test, ID: own.id()})
		w.print("sliding", test.column.Slot)
	}
	switch {
	case s.Grouped:
		w.print("groups")
		w.exprs(s.GroupBy...)
		w.exprs(s.Aggregates...)
	case s.Distinct || s.Limit != nil:
		w.print("rows", s.Distinct)
		w.exprs(s.Limit, s.Offset)
		for _, output := range s.Outputs {
			w.exprs(output.Expr)
		}
		for _, key := range s.OrderBy {
			w.print(key.Desc, key.NullsFirst)
			w.exprs(key.Expr)
		}
	default:
		return q // a sort keeps every row
	}
	q.ID = w.id()
	return q
}

func (s *Select) top() *narrow.Top {
	if s.Grouped || s.Distinct || s.Limit == nil || s.OrderBy == nil || s.OrderBy[0].Expr.Kind != ColumnRef ||
		len(termsOf(s.Where)) != len(s.From.Scan.Bounds.Tests) || slices.ContainsFunc(s.Exprs(), mayFail) {
		return nil
	}
	first := s.OrderBy[0]
	top := &narrow.Top{Column: first.Expr.Column.Index, Desc: first.Desc, NullsFirst: first.NullsFirst, Rows: s.Limit.Value.Int}
	if s.Offset != nil {
		top.Rows += min(s.Offset.Value.Int, math.MaxInt64-top.Rows)
	}
	return top
}

// questionWriter writes out all that the values of expressions depend on, but for their columns.
type questionWriter struct {
	text []byte
	// unrepeatable is set by a function that may give other values next time.
	unrepeatable bool
}

func newQuestionWriter(env *Env) *questionWriter {
	// A zone with a fixed offset may have no name.
	zone := cmp.Or(env.Zone, time.UTC)
	_, offset := time.Unix(0, 0).In(zone).Zone()
	return &questionWriter{text: fmt.Appendf(nil, "%q %d", zone, offset)}
}

func (w *questionWriter) id() digest.ID {
	if w.unrepeatable {
		return 0
	}
	return digest.IDOfBytes(w.text)
}

func (w *questionWriter) print(values ...any) { w.text = fmt.Appendln(w.text, values...) }

func (w *questionWriter) exprs(list ...*Expr) {
	w.print(len(list))
	for _, e := range list {
		w.expr(e)
	}
}

func (w *questionWriter) expr(e *Expr) {
	if e == nil {
		w.print("none")
		return
	}
	w.print(e.Kind, e.Type.Base, e.Type.Array, e.Type.Precision, e.Type.Scale, e.Type.OID, e.Index)
	switch e.Kind {
	case Constant:
		w.value(*e.Value)
	case ColumnRef:
		w.print(e.Column.Slot)
	case Call:
		w.print(e.Func.Name)
		// What is left of the calls without a column to read could not be folded.
		w.unrepeatable = w.unrepeatable || e.Func.Volatile || e.Func.OfCatalog || allConstant(e.Args)
	case In:
		w.print(e.More.Constants.Len())
		for i := range e.More.Constants.Len() {
			w.value(e.More.Constants.Value(i))
		}
	case Aggregate:
		w.print(e.More.Name, e.More.Distinct)
		w.expr(e.More.Filter)
	}
	w.exprs(e.Args...)
}

func (w *questionWriter) value(v batch.Value) {
	w.text = strconv.AppendBool(w.text, v.Null)
	for _, n := range [...]int64{v.Int, int64(v.Nanos), int64(math.Float64bits(v.Float)), int64(len(v.Bytes))} {
		w.text = binary.AppendVarint(w.text, n)
	}
	w.text = append(w.text, v.Bytes...)
}
