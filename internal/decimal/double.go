package decimal

import "math"

// FromDouble returns the first 15 digits of v without zeros after the point, as the cast to
// DECIMAL does. It reports false unless v is 0, or at least 0.0001 and under 10^15 in size.
func FromDouble(v float64) (digits int64, scale int32, ok bool) {
	size := math.Abs(v)
	if !(size >= 1e-4 && size < 1e15) {
		return 0, 0, v == 0
	}
	// 1233/4096 is log10(2). The guess is the number's power of ten, or one more.
	power := (int32(math.Float64bits(size)>>52) - 1022) * 1233 >> 12
	scale = max(14-power, 0)
	if size*float64(Powers[scale]) < 1e14 {
		scale++
	}
	unit := float64(Powers[scale])  // it is exact
	product := float64(size * unit) // the conversion keeps the compiler from fusing it
	whole := math.RoundToEven(product)
	// Only on a half can what the product lost change the result.
	if off := product - whole; math.Abs(off) == 0.5 && math.FMA(size, unit, -product)*off > 0 {
		whole += 2 * off
	}
	digits = int64(whole)
	digits, scale = dropZeros(digits, scale, 1e8, 8)
	digits, scale = dropZeros(digits, scale, 1e4, 4)
	digits, scale = dropZeros(digits, scale, 1e2, 2)
	digits, scale = dropZeros(digits, scale, 1e1, 1)
	sign := int64(math.Float64bits(v)) >> 63
	return digits ^ sign - sign, scale, true
}

func dropZeros(digits int64, scale int32, unit int64, zeros int32) (int64, int32) {
	if fewer := digits / unit; fewer*unit == digits && scale >= zeros {
		return fewer, scale - zeros
	}
	return digits, scale
}
