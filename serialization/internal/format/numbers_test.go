package format

import (
	"encoding/hex"
	"math"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
)

func TestUnscaledDecimals(t *testing.T) {
	for _, c := range []struct {
		twos  string
		scale int
		text  string
	}{
		{"cfc7", 2, "-123.45"}, {"00", 2, "0.00"}, {"ff", 3, "-0.001"}, {"80", 0, "-128"}, {"0080", 0, "128"},
		{"8000000000000000", 1, "-922337203685477580.8"}, {"ff0000000000000000", 0, "-18446744073709551616"},
	} {
		twos, _ := hex.DecodeString(c.twos)
		if got, ok := AppendUnscaled(nil, twos, c.scale); !ok || string(got) != c.text {
			t.Errorf("%s is read as %s", c.twos, got)
		}
		if got, err := Unscaled([]byte(c.text), c.scale); err != nil || hex.EncodeToString(got) != c.twos {
			t.Errorf("%s is written as %x, %v", c.text, got, err)
		}
	}
	if _, ok := AppendUnscaled(nil, []byte{1}, math.MaxInt32); ok {
		t.Error("an absurd scale is taken")
	}
}

func TestEpochs(t *testing.T) {
	for _, n := range []int64{0, -1, 1001, math.MinInt64, math.MaxInt64} {
		for _, unit := range []time.Duration{time.Nanosecond, time.Microsecond, time.Millisecond} {
			v, _ := FromEpoch(batch.Timestamp, n, Unit{Step: unit})
			if back, err := ToEpoch(v, Unit{Step: unit}); back != n || err != nil || v.Nanos < 0 {
				t.Errorf("%d times %v comes back as %d, %v", n, unit, back, err)
			}
		}
	}
	if _, err := ToEpoch(batch.OfTime(time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)), Unit{Step: time.Nanosecond}); err == nil {
		t.Error("the year 3000 fits in nanoseconds")
	}
	if _, err := ToEpoch(batch.OfTime(time.Unix(0, 1)), Unit{Step: time.Millisecond}); err == nil {
		t.Error("a nanosecond is rounded away")
	}
}
