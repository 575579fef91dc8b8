package jsonfmt

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// events returns nested messages with arrays and optional fields, as compact JSON.
func events(count int) (messages []string) {
	r := rand.New(rand.NewPCG(1, 2))
	word := func() string { return "abcdefghijkl"[:2+r.IntN(8)] }
	sometimes := func(text string) string { return strings.Repeat(text, r.IntN(3)/2) }
	for n := range count {
		var items []string
		for range r.IntN(4) {
			items = append(items, fmt.Sprintf(`{"sku":"s%d","quantity":%d,"price":%d.%02d}`, r.IntN(5000), r.IntN(5), r.IntN(100), r.IntN(100)))
		}
		messages = append(messages, fmt.Sprintf(`{"id":%d,"type":%q,"occurred_at":"2026-12-05T11:10:14.%03dZ","session":"%016x",`+
			`"customer":{"id":"u%07d","plan":%q},"geo":{"country":"SE","city":%q},"device":{"os":%q,"mobile":%t,"agent":"Mozilla/5.0 (Linux; Android 14) %s"},`+
			`"page":"/%s/%d",%s"status":200,"latency_ms":%d,"product_id":%d,"amount":%d.%02d,"tax":%d.25,%s"items":[%s],"tags":[%q]}`,
			100_000+n, word(), r.IntN(1000), r.Uint64(), r.IntN(1e6), word(), word(), word(), r.IntN(2) == 0, word(), word(), r.IntN(300),
			sometimes(`"referrer":"https://search.example/",`), r.IntN(1500), r.IntN(3000), r.IntN(300), r.IntN(100), r.IntN(30),
			sometimes(`"coupon":"SAVE10",`), strings.Join(items, ","), word()))
	}
	return messages
}

// spellings are the ways in which common producers write the same message.
var spellings = []struct {
	name  string
	apply func(string) string
}{
	{"compact", strings.Clone},
	{"spaced", strings.NewReplacer(`":`, `": `, `,"`, `, "`, `,{`, `, {`).Replace},
	{"accents", strings.NewReplacer(`abcde`, `abçde`).Replace},
}

func decoderFor(t testing.TB, sample [][]byte, names ...string) (*decoder, []batch.Vector) {
	opened, err := Open(t.Context(), format.Source{Sample: sample})
	if err != nil {
		t.Fatal(err)
	}
	var want format.Want
	var out []batch.Vector
	for i, c := range opened.Describe().Columns {
		if slices.Contains(names, c.Name) {
			want.Columns, out = append(want.Columns, i), append(out, batch.Vector{})
			out[len(out)-1].Reset(c.Type)
		}
	}
	if len(out) != len(names) {
		t.Fatalf("the sample lacks some of %q", names)
	}
	return opened.(*mapping).newDecoder(want), out
}

// There are too many messages for the branch predictor to learn.
func BenchmarkEvents(b *testing.B) {
	for _, spelling := range spellings {
		messages := bytes.Split([]byte(spelling.apply(strings.Join(events(8000), "\n"))), []byte("\n"))
		for _, names := range [][]string{{"type"}, {"occurred_at", "geo.city", "amount", "latency_ms"}} {
			b.Run(fmt.Sprint(spelling.name, "/", len(names)), func(b *testing.B) {
				d, out := decoderFor(b, messages[:100], names...)
				ctx := b.Context()
				for n := 0; b.Loop(); n++ {
					if n%500 == 0 {
						format.Truncate(out, 0)
					}
					if _, err := d.Decode(ctx, messages[n%len(messages)], out); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
