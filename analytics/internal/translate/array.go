package translate

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// An array is kept as a JSON array of its elements' texts. It is a list of DuckDB's
// only on its way out of an aggregate, into unnest, or through a function of DuckDB's.

// textsOf returns the list of the texts of an array's elements.
func textsOf(array value) string { return fmt.Sprintf(`from_json(%s, '["VARCHAR"]')`, array.sql) }

// sharesText reports that DuckDB writes and reads the values of a type as we do.
func sharesText(t sqltype.Type) bool {
	return t.IsExact() || t.Is(batch.Boolean) || storage.Name(t) == "VARCHAR"
}

// elementOf returns the element that has a text.
func (w *writer) elementOf(text string, typ sqltype.Type) value {
	v := value{sql: text, typ: sqltype.Text}
	if sharesText(typ) {
		return v.as(typ)
	}
	parse := func(_ *function.Call, a []batch.Value) (batch.Value, error) { return batch.Parse(typ.Base, a[0].Bytes) }
	return w.apply(helper("element of text", typ, parse, sqltype.Text), v)
}

var textOfElement = &function.Function{
	Name: "text of element", Args: []sqltype.Type{sqltype.Any}, Result: sqltype.Text,
	Run: func(_ *function.Call, a []batch.Value) (batch.Value, error) {
		return batch.Value{Type: batch.Text, Bytes: a[0].AppendText(nil)}, nil
	},
}

// transform returns the list of what f makes of each entry of a list.
func transform(list string, f func(entry string) string) string {
	body := f("e")
	if body == "e" {
		return list
	}
	return fmt.Sprintf("list_transform(%s, lambda e: %s)", list, body)
}

// arrayOf makes an array of a list of values of a type.
func (w *writer) arrayOf(list string, element sqltype.Type) value {
	texts := transform(list, func(entry string) string {
		v := value{sql: entry, typ: element}
		if sharesText(element) {
			return v.as(sqltype.Text).sql
		}
		return w.apply(textOfElement, v).sql
	})
	return stored(element.Plain().ArrayOf(), "to_json("+texts+")")
}

// nativeList returns an array as the list that DuckDB's own functions expect.
func (w *writer) nativeList(array value) string {
	const maxWritten = 4 << 10
	element := array.typ.Element()
	if array.constant != nil && !array.isNull() && len(array.constant.Bytes) <= maxWritten {
		// Some of them take only a constant.
		elements, err := function.Elements(*array.constant, element.Held())
		if err != nil {
			fail(err)
		}
		if len(elements) > 0 {
			write := func(x batch.Value) string { return w.native(w.constant(x, element)) }
			return "[" + strings.Join(mapped(elements, write), ", ") + "]"
		}
	}
	return transform(textsOf(array), func(text string) string { return w.native(w.elementOf(text, element)) })
}

// sortedDistinct returns the function that sorts an array, and keeps one of each value.
func sortedDistinct(typ sqltype.Type, order plan.Order) *function.Function {
	compare := func(x, y batch.Value) int {
		switch {
		case x.Null && y.Null:
			return 0
		case x.Null && order.NullsFirst, y.Null && !order.NullsFirst:
			return -1
		case x.Null || y.Null:
			return 1
		case order.Desc:
			return batch.Compare(y, x)
		}
		return batch.Compare(x, y)
	}
	run := func(c *function.Call, a []batch.Value) (batch.Value, error) {
		const elementBytes, small = 160, 256 << 10
		size := 2*len(a[0].Bytes) + elementBytes*bytes.Count(a[0].Bytes, []byte(","))
		if size > small && c.Ask != nil {
			if err := c.Ask(int64(size)); err != nil {
				return batch.Value{}, err
			}
		}
		elements, err := function.Elements(a[0], typ.Base)
		slices.SortStableFunc(elements, compare)
		return function.ArrayOf(slices.CompactFunc(elements, func(x, y batch.Value) bool { return compare(x, y) == 0 })), err
	}
	return helper("sorted distinct"+direction(order), typ, run, typ)
}
