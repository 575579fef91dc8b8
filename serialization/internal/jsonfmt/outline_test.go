package jsonfmt

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

var oddRows = []string{
	`{"a":{"b":1,"c":"x\n"},"l":[[1,2],[],{"k":null}],"t":"é"}`,
	`{"a":null,"l":[],"t":"\u00e9","a":{"b":2},"t":"last"}`,
	`{"a.b":3,"a":{"b":4,"c":"y"},"l":[0,-1.5e3,true,"]"],"new":{"x":[{}]}}`,
	"{ \"a\" : { \"b\" : 5 } ,\n\t\"l\" : [ { \"k\" : NaN } , { } ] , \"\\u0074\" : \"\" }",
	`{"t":"one"} {"a":{}}{}`,
	`[{"t":"one","l":[1]},{"a":{"b":6}}]`,
	`{"a":7,"t":8}`,
	`{"l":[1.5,2e3,10.25E-2,0.5,7],"a_key_of_more_than_sixteen":1,"a_key_of_more_than_thirty_two_bytes_in_all":2,"t":"the end is far from the numbers"}`,
	`{"l":` + strings.Repeat("[", 20) + "1" + strings.Repeat("]", 20) + "}",
	`{"new":` + strings.Repeat(`{"x":`, format.MaxDepth-1) + "1" + strings.Repeat("}", format.MaxDepth),
	`{"new":` + strings.Repeat(`{"x":`, format.MaxDepth) + "1" + strings.Repeat("}", format.MaxDepth+1),
}

func damage(r *rand.Rand, message string) []byte {
	const alphabet = "{}[]\",:\\ \nu01-.eant\x00\x1f!\xc3"
	b := []byte(message)
	for n := r.IntN(3); n > 0 && len(b) > 1; n-- {
		switch i, c := 1+r.IntN(len(b)-1), alphabet[r.IntN(len(alphabet))]; r.IntN(7) {
		case 0, 1:
			b[i] = c
		case 2, 3:
			b = slices.Insert(b, i, c)
		case 4:
			b = b[:i]
		default:
			b = slices.Delete(b, i, min(len(b), i+1+r.IntN(8)))
		}
	}
	return slices.Clip(b)
}

// decoded spells all that a message gives.
func decoded(t *testing.T, d *decoder, out []batch.Vector, message []byte) (text string, ok bool) {
	before := format.Len(out)
	rows, err := d.Decode(t.Context(), message, out)
	if err != nil {
		format.Truncate(out, before)
		return err.Error(), false
	}
	for _, v := range out {
		for row := before; row < v.Len(); row++ {
			text += fmt.Sprintf("%#v ", v.Value(row).Go())
		}
	}
	return fmt.Sprint(rows, " ", text), true
}

func TestTheOutlineChangesNothing(t *testing.T) {
	spaced := strings.Split(spellings[1].apply(strings.Join(events(20), "\n")), "\n")
	for _, c := range []struct {
		messages []string
		sampled  int
		names    []string
	}{
		{events(20), 20, []string{"id", "occurred_at", "geo.city", "device.mobile", "coupon", "amount", "items", "tags"}},
		{spaced, 20, []string{"customer", "customer.id", "items"}},
		{oddRows, 1, []string{"a.b", "a.c", "l", "t"}},
		{oddRows, 1, []string{"a", "a.b"}},
		{oddRows, 1, nil},
	} {
		var sample [][]byte
		for _, message := range c.messages[:c.sampled] {
			sample = append(sample, []byte(message))
		}
		r, followed := rand.New(rand.NewPCG(3, 4)), 0
		const decoders, each = 30, 300
		for range decoders {
			fast, fastOut := decoderFor(t, sample, c.names...)
			plain, plainOut := decoderFor(t, sample, c.names...)
			plain.outline.debt = math.MaxInt
			for range each {
				message := damage(r, c.messages[r.IntN(len(c.messages))])
				fast.outline.debt = hitCredit
				got, ok := decoded(t, fast, fastOut, message)
				if want, _ := decoded(t, plain, plainOut, message); got != want {
					t.Fatalf("%q gives\n%s, and without the outline\n%s", message, got, want)
				}
				if fast.outline.debt == 0 {
					followed++
				}
				if ok && c.sampled > 1 && fast.values == 0 && (!json.Valid(message) || !utf8.Valid(message)) {
					t.Fatalf("%q is taken, and the library refuses it", message)
				}
			}
		}
		if followed < decoders*each/10 {
			t.Errorf("only %d messages followed the outline for %q", followed, c.names)
		}
	}
}

func TestAnOutlineThatDoesNotPayIsBoundedAndGivenUp(t *testing.T) {
	d, out := decoderFor(t, [][]byte{[]byte(`{"a":1,"l":[]}`)}, "a")
	decode := func(message string) {
		if text, ok := decoded(t, d, out, []byte(message)); !ok {
			t.Fatal(text)
		}
	}
	for n := range 50_000 {
		decode(fmt.Sprintf(`{"a":1,"l":[{"key%0100d":1}]}`, n))
	}
	if o := &d.outline; o.size > maxOutlineSize+1000 || o.debt < maxDebt {
		t.Errorf("the outline has %d bytes, and a debt of %d", o.size, o.debt)
	}
}
