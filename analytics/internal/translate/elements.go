package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// json_array_elements does not go by way of an array, which would quote each element
// only for DuckDB to unquote it. One call into Go makes a list of records. Their fields are
// the parts of an element that the query reads, so the JSON is walked once for them all.

// elements is one such call. It gains parts while the query is written.
type elements struct {
	index int                // in Functions
	set   *function.Function // the general one
	pos   int                // of the call in the statement
	parts []part
}

// part is an element, or its member of a name, as JSON or as TEXT.
type part struct {
	member bool
	name   string
	typ    batch.Type
}

func unnestsJSON(e *plan.Expr) bool {
	if e.Kind != plan.Unnest || e.Args[0].Kind != plan.Call {
		return false
	}
	name, _, _ := strings.Cut(e.Args[0].Func.Name, " ") // its column follows
	return name == "json_array_elements" || name == "json_array_elements_text"
}

// jsonRecords writes the list of the records of an expression that unnestsJSON.
func (w *writer) jsonRecords(e *plan.Expr) (string, *elements) {
	call := e.Args[0]
	json := w.expr(call.Args[0])
	index := w.formulas.Add(e)
	if index == len(w.Functions) {
		w.keep(functionBytes)
		w.elements[index] = &elements{index: index, set: call.Func, pos: int(call.Pos)}
		w.Functions = append(w.Functions, storage.Function{Args: []batch.Type{batch.JSON}, Spread: w.elements[index].spread})
	}
	return fmt.Sprintf("%s%s)", w.elements[index].opening(storage.Texts(0)), json.sql), w.elements[index]
}

func (el *elements) opening(shape storage.Shape) string {
	return fmt.Sprintf("%s(%d, ", shape.FunctionName(), el.index)
}

// settleElements gives each call its shape, now that its parts are known.
func (w *writer) settleElements() {
	if len(w.elements) == 0 {
		return
	}
	var pairs []string
	for index, el := range w.elements {
		if len(el.parts) == 0 {
			el.parts = []part{{typ: batch.JSON}}
		}
		w.Functions[index].Shape = storage.Texts(len(el.parts))
		pairs = append(pairs, el.opening(storage.Texts(0)), el.opening(w.Functions[index].Shape))
	}
	replacer := strings.NewReplacer(pairs...)
	w.SQL = replacer.Replace(w.SQL)
	for _, in := range w.Inputs {
		in.Subjects = replacer.Replace(in.Subjects)
	}
}

// field returns a part of a record.
func (el *elements) field(record string, p part) value {
	i := slices.Index(el.parts, p)
	if i < 0 {
		i, el.parts = len(el.parts), append(el.parts, p)
	}
	return typed(sqltype.Type{Base: p.typ}, "(%s).%s", record, storage.FieldName(i))
}

// subquery writes a query in FROM. Where it gives elements as they are, it gives their records.
func (w *writer) subquery(s *plan.Select) table {
	compares := s.Grouped || s.Distinct || len(s.DistinctOn)+len(s.OrderBy) > 0
	if compares || !slices.ContainsFunc(s.Outputs, func(o plan.Output) bool { return unnestsJSON(o.Expr) }) {
		return w.derived(w.selection(s))
	}
	own := *s
	own.Outputs = slices.Clone(s.Outputs)
	for i, o := range own.Outputs {
		if unnestsJSON(o.Expr) {
			// The same Expr may stand elsewhere for the element itself.
			own.Outputs[i].Expr = o.Expr.WithArgs(o.Expr.Args...)
			w.records[own.Outputs[i].Expr] = nil
		}
	}
	tab := w.derived(w.selection(&own))
	tab.elements = mapped(own.Outputs, func(o plan.Output) *elements { return w.records[o.Expr] })
	return tab
}

// element writes an expression that unnestsJSON.
func (w *writer) element(e *plan.Expr) value {
	list, el := w.jsonRecords(e)
	record := "unnest(" + list + ")"
	if _, asRecord := w.records[e]; asRecord {
		w.records[e] = el
		return value{sql: record, typ: e.Type}
	}
	return el.field(record, part{typ: e.Type.Base})
}

// member returns the field of a record that e reads, if it is a column -> 'name' or ->> 'name'.
func (w *writer) member(e *plan.Expr) (_ value, ok bool) {
	if !e.IsCall("->") && !e.IsCall("->>") {
		return value{}, false
	}
	column, name := e.Args[0], e.Args[1]
	if column.Kind != plan.ColumnRef || name.Kind != plan.Constant || name.IsNull() || !name.Type.Is(batch.Text) {
		return value{}, false
	}
	tab, i := w.tables[column.Column.Table], column.Column.Index
	if tab.elements == nil || tab.elements[i] == nil {
		return value{}, false
	}
	// One field stays free for the element itself.
	el, p := tab.elements[i], part{member: true, name: string(name.Value.Bytes), typ: e.Type.Base}
	if len(el.parts) >= storage.MaxTexts-1 && !slices.Contains(el.parts, p) {
		return value{}, false
	}
	return el.field(tab.column(i).sql, p), true
}
