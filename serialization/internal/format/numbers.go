package format

import (
	"bytes"
	"math/big"
	"strconv"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	day = 24 * time.Hour
	// maxDigits bounds the work that one decimal can cause.
	maxDigits = 10000
	// maxDays keeps dates within what time.Time and PostgreSQL can show.
	maxDays = 1 << 31
)

// AppendUnscaled appends the DECIMAL whose unscaled value is a big-endian two's
// complement number. It reports false for one that is absurdly large.
func AppendUnscaled(dst, twos []byte, scale int) ([]byte, bool) {
	if len(twos) > maxDigits/2 || scale > maxDigits || scale < -maxDigits {
		return dst, false
	}
	n := fromTwos(twos, max(scale, 0))
	dst = n.Append(dst)
	for ; scale < 0 && n.Sign() != 0; scale++ {
		dst = append(dst, '0')
	}
	return dst, true
}

func fromTwos(twos []byte, scale int) decimal.Number {
	var sign int64
	if len(twos) > 0 && twos[0] >= 0x80 {
		sign = -1
	}
	if len(twos) > 8 {
		n := new(big.Int).Lsh(big.NewInt(sign), uint(8*len(twos)))
		return decimal.FromBig(n.Add(n, new(big.Int).SetBytes(twos)), scale)
	}
	n := sign
	for _, b := range twos {
		n = n<<8 | int64(b)
	}
	return decimal.New(n, scale)
}

// Unscaled is the inverse of AppendUnscaled, in the fewest bytes. It refuses to
// round.
func Unscaled(text []byte, scale int) ([]byte, error) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	fraction = bytes.TrimRight(fraction, "0")
	n, ok := new(big.Int).SetString(string(whole)+string(fraction), 10)
	if !ok || scale > maxDigits || len(fraction) > scale {
		return nil, sqlerr.OutOfRange.New("%s does not fit a decimal with %d digits after the point", text, scale).
			WithHint("round it first")
	}
	n.Mul(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale-len(fraction))), nil))
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, n.BitLen()/8+1)), nil
	}
	twos := n.Not(n).FillBytes(make([]byte, n.BitLen()/8+1))
	for i := range twos {
		twos[i] = ^twos[i]
	}
	return twos, nil
}

// FromEpoch returns the DATE (n days; unit is ignored), TIME, TIMESTAMP or
// TIMESTAMPTZ that lies n units after the epoch or midnight. The unit is at most
// a second. It reports false when there is no such value.
func FromEpoch(t batch.Type, n int64, unit time.Duration) (batch.Value, bool) {
	switch t {
	case batch.Date:
		return batch.Value{Type: t, Int: n}, n >= -maxDays && n < maxDays
	case batch.Time:
		return batch.Value{Type: t, Int: n * int64(unit)}, n >= 0 && n <= int64(day/unit)
	default:
		perSecond := int64(time.Second / unit)
		seconds, rest := n/perSecond, n%perSecond
		if rest < 0 {
			seconds, rest = seconds-1, rest+perSecond
		}
		return batch.Value{Type: t, Int: seconds, Nanos: int32(rest * int64(unit))}, true
	}
}

// ToEpoch is the inverse of FromEpoch. It refuses to round.
func ToEpoch(v batch.Value, unit time.Duration) (int64, error) {
	seconds, nanos := v.Int, int64(v.Nanos)
	switch v.Type {
	case batch.Date:
		return v.Int, nil
	case batch.Time:
		seconds, nanos = 0, v.Int
	}
	if nanos%int64(unit) != 0 {
		return 0, sqlerr.OutOfRange.New("the field counts in steps of %v, too coarse for this time", unit).
			WithHint("round it first, with date_trunc")
	}
	// The sum may wrap and wrap back, so only the way back can tell an overflow.
	n := seconds*int64(time.Second/unit) + nanos/int64(unit)
	if back, _ := FromEpoch(v.Type, n, unit); back.Int != v.Int {
		return 0, sqlerr.OutOfRange.New("the field counts in steps of %v, and cannot reach this time", unit)
	}
	return n, nil
}

// Float32 returns the double with a float's own digits: 0.1, not 0.10000000149.
func Float32(f float32) float64 {
	var room [32]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(room[:0], float64(f), 'g', -1, 32)), 64)
	return wide
}
