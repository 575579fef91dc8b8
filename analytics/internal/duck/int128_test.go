//go:build cgo

package duck

import (
	"strings"
	"testing"
)

func TestAShortDecimalIsReadAsALongOne(t *testing.T) {
	const numbers = "0 -0.5 7 12.5 -12.50 12.500 999.99 1000 0.001 999999999999999999 -9999999999999999.99 18446744073709551617 0.18446744073709551617"
	for _, typ := range [][2]int{{5, 2}, {3, 0}, {18, 0}, {18, 2}, {18, 17}, {18, 20}} {
		for text := range strings.FieldsSeq(numbers) {
			short, ok := parseShort([]byte(text), typ[0], typ[1])
			if long, fits := parseUnscaled([]byte(text), typ[0], typ[1]); ok && (!fits || widen(short) != long) {
				t.Errorf("%s as DECIMAL%v is %d, want %v, %v", text, typ, short, long, fits)
			}
		}
	}
}
