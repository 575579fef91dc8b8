package format

import (
	"bytes"
	"math/big"
	"strconv"

	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// maxDigits bounds the work that one decimal can cause.
	maxDigits = 10000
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

// Float32 returns the double with a float's own digits: 0.1, not 0.10000000149.
func Float32(f float32) float64 {
	var room [32]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(room[:0], float64(f), 'g', -1, 32)), 64)
	return wide
}
