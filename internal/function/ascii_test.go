package function

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestWordsAgreeWithCharacters(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		chars := make([]rune, r.IntN(30))
		for i := range chars {
			chars[i] = r.Int32N(utf8.RuneSelf)
			if r.IntN(12) == 0 {
				chars[i] = []rune("Éßİ€😀")[r.IntN(5)]
			}
		}
		s := string(chars)
		lower, upper := lowerCase.append(nil, []byte(s)), upperCase.append(nil, []byte(s))
		if n := countChars([]byte(s)); n != len(chars) || IsASCII([]byte(s)) != (n == len(s)) ||
			string(lower) != strings.ToLower(s) || string(upper) != strings.ToUpper(s) {
			t.Fatalf("%q: got %d, %q and %q", s, n, lower, upper)
		}
	}
}
