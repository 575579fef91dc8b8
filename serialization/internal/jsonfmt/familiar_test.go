package jsonfmt

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// partOf reads on with more text. Unless quick, no row is familiar.
func partOf(f *file, text []byte, quick bool) (*format.Rows, error) {
	if !quick {
		f.familiar.root = newKnown(&shape.Shape{}, "")
	}
	f.stream.Text = append(f.stream.Text, text...)
	return f.part()
}

func emptyFile(opts format.Options) *file {
	m := newMapping(format.Source{Options: opts})
	return &file{stream: format.NewStream(nil, 0), mapping: m, seen: newInferrer(m)}
}

var oddValues = strings.Fields(`1 0 -5 1.5 1.50 1e3 123456789012345 9007199254740993 12345678901234567890123 NaN -Infinity
	"x" "é\n" "NaN" "2026-01-02" "2026-01-02T03:04:05Z" "\u0032026-01-02" true null [] [1,{"a":NaN}] {} {"b":1} {"b":"x","c":{"d":2}}`)

var oddKeys = strings.Fields(`id ID a a.b a.c.d x.y \u0061 schema payload a_rather_long_key_name`)

// oddLines are mostly alike, with now and then another value, key, spacing or byte.
func oddLines(rng *rand.Rand) (text []byte) {
	pick := func(from []string) string { return from[rng.IntN(len(from))] }
	members := [][2]string{{"id", "1"}}
	for range 3 {
		members = append(members, [2]string{pick(oddKeys), pick(oddValues)})
	}
	for range 60 {
		var row []string
		for _, m := range members {
			switch rng.IntN(60) {
			case 0:
				m[0] = pick(oddKeys)
			case 1, 2:
				m[1] = pick(oddValues)
			case 3:
				m[1] = " " + m[1] + "\n"
			case 4, 5, 6:
				continue
			}
			row = append(row, `"`+m[0]+`":`+m[1])
		}
		line := []byte("{" + strings.Join(row, ",") + "}\n")
		if rng.IntN(100) == 0 {
			const strays = "\",:{}0.e \xff"
			line[rng.IntN(len(line))] = strays[rng.IntN(len(strays))]
		}
		text = append(text, line...)
	}
	return text
}

func TestFamiliarRowsChangeNothing(t *testing.T) {
	undecoded := 0
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		kept := []string{"", "id"}[seed%2]
		quick, slow := emptyFile(format.Options{OnlyJSON: true, KeptColumn: kept}), emptyFile(format.Options{})
		for text := range slices.Chunk(oddLines(rng), 50+rng.IntN(200)) {
			got, gotErr := partOf(quick, text, true)
			want, wantErr := partOf(slow, text, false)
			for i, c := range want.Columns {
				if got.Batch.Len > 0 && got.Batch.Cols[i].Len() == 0 && c.Name != kept {
					got.Batch.Cols[i] = want.Batch.Cols[i]
					undecoded++
				}
			}
			if fmt.Sprint(gotErr, got.Batch, got.JSON, got.Lines) != fmt.Sprint(wantErr, want.Batch, want.JSON, want.Lines) ||
				!reflect.DeepEqual(got.Columns, want.Columns) {
				t.Fatalf("seed %d, at %q:\n got %v, %+v\nwant %v, %+v", seed, text, gotErr, got, wantErr, want)
			}
			if wantErr != nil {
				break
			}
		}
	}
	if undecoded < 1000 {
		t.Errorf("only %d vectors were left undecoded", undecoded)
	}
}

func BenchmarkFile(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 1))
	var lines bytes.Buffer
	for id := range 2000 {
		lines.Write(append(testkit.OrderValue(rng, id), '\n'))
	}
	for _, quick := range []bool{false, true} {
		b.Run(fmt.Sprint("familiar=", quick), func(b *testing.B) {
			f := emptyFile(format.Options{OnlyJSON: true})
			b.SetBytes(int64(lines.Len()))
			for b.Loop() {
				if _, err := partOf(f, lines.Bytes(), quick); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
