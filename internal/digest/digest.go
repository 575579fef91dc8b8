// Package digest tells whether two pieces of SQL say the same, however they are spaced,
// and whether two ways to read a message are the same.
package digest

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"reflect"
	"slices"
	"strconv"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Sum is equal for syntax trees that differ only in their places in the text.
type Sum [sha256.Size]byte

// Summer sums up syntax trees.
type Summer struct {
	// Args are what the parameters count as. Without them all are alike.
	Args []batch.Value
	// Ignores, if set, reports the named arguments of a table that do not count.
	Ignores func(name string) bool
	// Filters are the conditions of the aggregates met so far.
	Filters []any
	// queries keeps a deep query from being read again for each one around it.
	queries map[*sqlparse.Query]Sum
}

// Of takes parts of a tree, and plain values.
func (s *Summer) Of(parts ...any) Sum {
	w := &treeWriter{Summer: s, hash: sha256.New()}
	w.write(reflect.ValueOf(parts))
	w.hash.Write(w.pending)
	return Sum(w.hash.Sum(nil))
}

// OfQuery is quick for a query that has been met before.
func (s *Summer) OfQuery(q *sqlparse.Query) Sum {
	if s.queries == nil {
		s.queries = map[*sqlparse.Query]Sum{}
	}
	if _, known := s.queries[q]; !known {
		s.queries[q] = s.Of(*q)
	}
	return s.queries[q]
}

type treeWriter struct {
	*Summer
	hash    hash.Hash
	pending []byte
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
		if q, ok := v.Interface().(*sqlparse.Query); ok && q != nil {
			w.write(reflect.ValueOf(w.OfQuery(q)))
		} else {
			w.write(v.Elem())
		}
	case reflect.Slice, reflect.Array:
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
		if i := v.Interface().(sqlparse.Param).Index; i < len(w.Args) {
			w.number(int(w.Args[i].Type))
			w.text(strconv.FormatBool(w.Args[i].Null))
			w.text(string(w.Args[i].AppendText(nil)))
		}
	case reflect.TypeFor[sqlparse.List]():
		list := v.Interface().(sqlparse.List)
		w.number(list.Len())
		for _, entry := range list.All() {
			w.write(reflect.ValueOf(entry))
		}
	case reflect.TypeFor[sqlparse.Table]():
		table := v.Interface().(sqlparse.Table)
		args := slices.DeleteFunc(slices.Clone(table.Args), func(arg sqlparse.Argument) bool { return w.Ignores != nil && w.Ignores(arg.Name.Text) })
		w.write(reflect.ValueOf([]any{table.Parts, table.IsCall, args}))
	case reflect.TypeFor[sqlparse.CallClauses]():
		w.Filters = append(w.Filters, v.Interface().(sqlparse.CallClauses).Filter)
		fallthrough
	default:
		for i := range v.NumField() {
			w.write(v.Field(i))
		}
	}
}
