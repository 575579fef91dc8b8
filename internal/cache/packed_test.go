package cache

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// columnToPack has numbers and texts of a width that r picks, of few or many values.
func columnToPack(r *rand.Rand, t batch.Type, rows int) *batch.Vector {
	base, bits := int64(r.Uint64())>>r.IntN(64), []int{0, 8, 9, 16, 17, 32, 33, 64}[r.IntN(8)]
	unit, longest := []int32{1, 1e6, 1e9}[r.IntN(3)], []int{0, 15, 16, 64, 65, 200}[r.IntN(6)]
	pool := make([]batch.Value, []int{1, 5, 300, 5000}[r.IntN(4)])
	for i := range pool {
		text := make([]byte, r.IntN(longest+1))
		for k := range text {
			text[k] = byte(r.Uint32())
		}
		floats := []float64{r.NormFloat64(), math.NaN(), math.Inf(-1), math.Copysign(0, -1)}
		pool[i] = batch.Value{Int: base + int64(r.Uint64()>>(64-bits)), Nanos: r.Int32N(1e9) / unit * unit, Float: floats[r.IntN(4)], Bytes: text}
	}
	if bits == 64 {
		pool[0].Int, pool[len(pool)-1].Int = math.MinInt64, math.MaxInt64
	}
	v, nullsInTen := &batch.Vector{Type: t}, []int{0, 3, 10}[r.IntN(3)]
	for range rows {
		if r.IntN(10) < nullsInTen {
			v.AppendNull()
		} else {
			v.Append(pool[r.IntN(len(pool))])
		}
	}
	return v
}

func TestUnpackGivesWhatWasPacked(t *testing.T) {
	types := []batch.Type{
		batch.Boolean, batch.Bigint, batch.Double, batch.Decimal, batch.Text, batch.Bytea, batch.JSON,
		batch.Date, batch.Time, batch.Timestamp, batch.TimestampTZ, batch.Interval,
	}
	var got batch.Vector // used again, as a worker does
	for seed := range uint64(50 * len(types)) {
		r := rand.New(rand.NewPCG(seed, 1))
		rows := []int{0, 1, 9, 200, 1500}[r.IntN(5)]
		want := columnToPack(r, types[int(seed)%len(types)], rows)
		p := pack(new(want.Clone()))
		some := r.IntN(rows + 1)
		for _, span := range [][2]int{{0, rows}, {some, rows}, {some, some + r.IntN(rows-some+1)}} {
			p.unpack(&got, span[0], span[1])
			if part := want.Slice(span[0], span[1]); got.Type != want.Type || got.Len() != part.Len() || got.Size() != part.Size() {
				t.Fatalf("seed %d: %v has %d rows of %d bytes", seed, span, got.Len(), got.Size())
			}
			_, codes := got.Codes()
			texts := map[int32][]byte{}
			for i := range got.Len() {
				if !bytes.Equal(got.Pack(nil, i), want.Pack(nil, span[0]+i)) {
					t.Fatalf("seed %d: row %d of %v is %v, want %v", seed, i, span, got.Value(i), want.Value(span[0]+i))
				}
				if codes == nil {
					continue
				}
				if text := texts[codes[i]]; text != nil && !bytes.Equal(text, got.Bytes(i)) {
					t.Fatalf("seed %d: code %d has two texts", seed, codes[i])
				}
				texts[codes[i]] = got.Bytes(i)
			}
			// Its user may write to it.
			clear(got.Data)
			clear(got.Floats)
			clear(got.Nulls)
		}
	}
}

func BenchmarkUnpack(b *testing.B) {
	const rows = 2048
	r := rand.New(rand.NewPCG(1, 2))
	for name, value := range map[string]func() batch.Value{
		"bigint":      func() batch.Value { return batch.OfInt(r.Int64N(2000)) },
		"nullable":    func() batch.Value { return batch.Value{Type: batch.Bigint, Null: r.IntN(2) == 0} },
		"short text":  func() batch.Value { return batch.OfText(strings.Repeat("a", r.IntN(12))) },
		"medium text": func() batch.Value { return batch.OfText(strings.Repeat("a", r.IntN(60))) },
		"unique text": func() batch.Value { return batch.OfText(fmt.Sprint(r.Int())) },
	} {
		v := batch.Vector{Type: value().Type}
		for range rows {
			v.Append(value())
		}
		p := pack(&v)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p.unpack(&v, 0, rows)
			}
		})
	}
}
