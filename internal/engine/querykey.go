package engine

import (
	"crypto/sha256"
	"fmt"
	"io"
	"reflect"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// keyOf names a SELECT in the own group. It leaves out LIMIT,
// the spacing, the window's properties, and the values of parameters that choose no rows.
func (st *statement) keyOf(sel *sqlparse.Select) offsets.QueryKey {
	shape := *sel
	shape.Where, shape.Having, shape.Limit, shape.Full = nil, nil, nil, nil
	hash := sha256.New()
	writeTree(hash, reflect.ValueOf([]any{shape, st.into, st.cfg.RowPath}), nil)
	writeTree(hash, reflect.ValueOf([]any{sel.Where, sel.Having}), st.env.Args)
	return offsets.QueryKey(hash.Sum(nil))
}

// writeTree writes a syntax tree without its places in the text. A parameter is
// written as its value in args, if there are any.
func writeTree(w io.Writer, v reflect.Value, args []batch.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		writeTree(w, v.Elem(), args)
	case reflect.Slice:
		fmt.Fprintf(w, "[%d", v.Len())
		for i := range v.Len() {
			writeTree(w, v.Index(i), args)
		}
	case reflect.Struct:
		fmt.Fprint(w, "{", v.Type().Name())
		if v.Type() == reflect.TypeFor[sqlparse.Param]() {
			if i := v.Interface().(sqlparse.Param).Index; i < len(args) {
				fmt.Fprintf(w, "%t%q", args[i].Null, args[i].AppendText(nil))
			}
			return
		}
		for field, value := range v.Fields() {
			if field.Name != "Pos" {
				writeTree(w, value, args)
			}
		}
	default:
		fmt.Fprintf(w, "%q", fmt.Sprint(v))
	}
}
