package function

import (
	"math"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func isFinite(_ *Call, a []value) (value, error) { return truth(a[0].Infinite() == 0) }

// refuseInfinite returns an error if any of the values is an infinite date or timestamp.
func refuseInfinite(action string, values ...value) error {
	for _, v := range values {
		if v.Infinite() != 0 {
			return sqlerr.OutOfRange.New("cannot %s an infinite %s", action, v.Type).WithCode("22008").
				WithHint("test it first with isfinite")
		}
	}
	return nil
}

// infiniteField returns a field of an infinite date or timestamp as a DOUBLE. Those that
// grow with time are infinite too, and those that go round are NULL.
func (c *Call) infiniteField(a []value) (value, error) {
	switch c.unit(a[0].Bytes) {
	case "epoch", "year", "isoyear", "decade", "century", "millennium":
		return batch.OfFloat(math.Inf(a[1].Infinite())), nil
	}
	// Any finite value shows whether the type has the unit.
	_, err := extract(c, []value{a[0], {Type: a[1].Type}})
	return batch.NullOf(batch.Double), err
}
