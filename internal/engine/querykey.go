package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"reflect"
	"strconv"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// keyOf names a query in the own group. It leaves out LIMIT, the spacing, the window's
// properties, and the values of parameters that choose no rows.
func (st *statement) keyOf(q *sqlparse.Query) offsets.QueryKey {
	shape, sel := *q, sqlparse.Select{}
	if q.Select != nil {
		sel = *q.Select
	}
	// What a subquery selects may be what the query around it filters on.
	choosing := []any{q.With, q.Inner, sel.From, sel.Where, sel.Having}
	shape.With, shape.Inner, shape.Limit, shape.Select = nil, nil, nil, &sel
	sel.From, sel.Where, sel.Having = nil, nil, nil
	w := &treeWriter{hash: sha256.New()}
	w.write(reflect.ValueOf([]any{shape, st.into, st.cfg.RowPath}))
	w.args = st.env.Args
	w.write(reflect.ValueOf(append(choosing, w.filters...)))
	w.hash.Write(w.pending)
	return offsets.QueryKey(w.hash.Sum(nil))
}

// treeWriter hashes a syntax tree without its places in the text. A parameter is
// written as its value in args, if there are any.
type treeWriter struct {
	hash    hash.Hash
	pending []byte
	args    []batch.Value
	filters []any // the conditions of the aggregates met so far
}

func (w *treeWriter) number(n int) { w.pending = binary.AppendVarint(w.pending, int64(n)) }

func (w *treeWriter) text(s string) {
	const block = 4 << 10
	w.number(len(s))
	w.pending = append(w.pending, s...)
	if len(w.pending) > block {
		w.hash.Write(w.pending)
		w.pending = w.pending[:0]
	}
}

func (w *treeWriter) write(v reflect.Value) {
	w.number(int(v.Kind()))
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		w.write(v.Elem())
	case reflect.Slice:
		w.number(v.Len())
		for i := range v.Len() {
			w.write(v.Index(i))
		}
	case reflect.Struct:
		w.node(v)
	case reflect.String:
		w.text(v.String())
	case reflect.Int:
		w.number(int(v.Int()))
	case reflect.Uint8:
		w.number(int(v.Uint()))
	case reflect.Bool:
		w.text(strconv.FormatBool(v.Bool()))
	}
}

func (w *treeWriter) node(v reflect.Value) {
	w.text(v.Type().Name())
	switch v.Type() {
	case reflect.TypeFor[sqlparse.At]():
	case reflect.TypeFor[sqlparse.Name]():
		name := v.Interface().(sqlparse.Name)
		w.text(name.Text)
		w.text(strconv.FormatBool(name.Quoted))
	case reflect.TypeFor[sqlparse.Param]():
		if i := v.Interface().(sqlparse.Param).Index; i < len(w.args) {
			w.text(strconv.FormatBool(w.args[i].Null))
			w.text(string(w.args[i].AppendText(nil)))
		}
	case reflect.TypeFor[sqlparse.List]():
		list := v.Interface().(sqlparse.List)
		w.number(list.Len())
		for _, entry := range list.All() {
			w.write(reflect.ValueOf(entry))
		}
	case reflect.TypeFor[sqlparse.CallClauses]():
		w.filters = append(w.filters, v.Interface().(sqlparse.CallClauses).Filter)
		fallthrough
	default:
		for i := range v.NumField() {
			w.write(v.Field(i))
		}
	}
}
