package schema

import (
	"reflect"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
)

func TestWidenHoldsBothColumns(t *testing.T) {
	decimal := func(precision, scale int) Column {
		return Column{Type: batch.Decimal, Precision: precision, Scale: scale}
	}
	bigint, text := Column{Type: batch.Bigint}, Column{Type: batch.Text}
	for _, c := range []struct{ a, b, want Column }{
		{decimal(9, 2), decimal(9, 2), decimal(9, 2)},
		{decimal(9, 2), decimal(6, 4), decimal(11, 4)},
		{decimal(9, 2), decimal(0, 3), decimal(0, 3)},
		{decimal(9, 2), bigint, decimal(0, 2)},
		{decimal(9, 2), text, Column{Type: batch.Text, Doubt: "has numbers in one topic, and other values in another"}},
		{Column{Type: batch.Text, Untyped: true}, bigint, bigint},
	} {
		ab, ba := c.a, c.b
		ab.Widen(c.b)
		ba.Widen(c.a)
		if !reflect.DeepEqual(ab, c.want) || !reflect.DeepEqual(ba, c.want) {
			t.Errorf("%+v and %+v give %+v and %+v", c.a, c.b, ab, ba)
		}
	}
}
