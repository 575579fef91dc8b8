package serialization_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

var awkward = list("a", "c0", "c1", " ", ",", ";", `"`, "'", "\n", "\r\n", "\t", "<", "&amp;", "]]>", `\`, "é", "😀", "\uFFFD", "0", "1.5", "null", "sep=", "{")

func randomText(r *rand.Rand) (s string) {
	for range r.IntN(4) {
		s += awkward[r.IntN(len(awkward))]
	}
	return s
}

func randomValue(r *rand.Rand, t batch.Type) batch.Value {
	const firstDay, days = -719162, 3652059 // the years 1 to 9999
	v := batch.Value{Type: t}
	switch t {
	case batch.Boolean:
		v.Int = r.Int64N(2)
	case batch.Bigint:
		v.Int = int64(r.Uint64()) >> r.IntN(64)
	case batch.Double:
		v.Float = []float64{math.Float64frombits(r.Uint64()), float64(r.IntN(1e6)) / 100, r.NormFloat64(), math.Inf(-1), math.NaN(), math.Copysign(0, -1)}[r.IntN(6)]
	case batch.Decimal:
		v.Bytes = fmt.Appendf(nil, "%d%d.%02d", r.IntN(50)*2-49, r.Uint64()>>r.IntN(64), r.IntN(100))
	case batch.Text:
		v.Bytes = []byte(randomText(r))
	case batch.Bytea:
		for range r.IntN(5) {
			v.Bytes = append(v.Bytes, byte(r.Uint32()))
		}
	case batch.Date:
		v.Int = firstDay + r.Int64N(days)
	case batch.Time:
		v.Int = r.Int64N(86400e9)
	case batch.Timestamp, batch.TimestampTZ:
		v.Int, v.Nanos = firstDay*86400+r.Int64N(days*86400), r.Int32N(1e9)*r.Int32N(2)
	case batch.UUID:
		v.Bytes = fmt.Appendf(nil, "%08x-0000-4000-8000-%012x", r.Uint32(), r.Uint64()>>16)
	case batch.JSON:
		text := batch.AppendJSONString(nil, []byte(randomText(r)))
		v.Bytes = fmt.Appendf(nil, `[%s,{"k":%s}]`, text, text)
	}
	return v
}

// roundTrip writes random rows and reads them back.
func roundTrip(t *testing.T, r *rand.Rand, codec *serialization.Codec) (messages []string) {
	t.Helper()
	encoder, err := codec.NewEncoder(t.Context(), schema.WithoutWholes(codec.Columns()))
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for range 40 {
		var row []batch.Value
		for _, c := range schema.WithoutWholes(codec.Columns()) {
			v := randomValue(r, c.Type)
			switch v.Null = !codec.Primitive() && r.IntN(4) == 0; codec.Format() {
			case "Integer":
				v.Int = int64(int32(v.Int))
			case "Float":
				v.Float = float64(r.IntN(1e6)) / 100
			}
			row = append(row, v)
		}
		message, err := encoder.Encode(nil, row)
		if err != nil {
			t.Fatalf("%s: %q: %v", describe(codec), show(row), err)
		}
		messages, want = append(messages, string(message)), append(want, show(row))
		if got := read(t, codec, string(message)); !slices.Equal(got, list(show(row))) {
			t.Fatalf("%s: %q is written as %q and read as %q", describe(codec), show(row), message, got)
		}
	}
	// One decoder for all of them has its predictions to get right.
	expect(t, read(t, codec, messages...), want)
	return messages
}

func TestWritingThenReadingIsTheIdentity(t *testing.T) {
	for _, opts := range []options{
		{Format: "JSON"}, {Format: "JSON", RowPath: "a/b", Charset: "UTF-16"},
		{Format: "CSV"}, {Format: "CSV", CsvHeader: "True", CsvDelimiter: '\t'}, {Format: "CSV", CsvHeader: "False", CsvDelimiter: ';', CsvQuote: '\''},
		{Format: "XML"}, {Format: "XML", RowPath: "a/b", Charset: "UTF-16LE"},
	} {
		t.Run(fmt.Sprint(opts.Format, opts.CsvHeader, opts.Charset), func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			for range 60 {
				var columns []schema.Column
				for i := range 1 + r.IntN(5) {
					typ := []batch.Type{batch.Text, batch.Boolean + batch.Type(r.IntN(int(batch.JSON)))}[min(r.IntN(4), 1)]
					columns = append(columns, column(strings.Repeat("in.", r.IntN(5)/3)+fmt.Sprint("c", i), typ))
				}
				codec, err := serialization.Declare(t.Context(), opts, columns, nil)
				if err != nil {
					t.Fatal(err)
				}
				roundTrip(t, r, codec)
			}
		})
	}
	for _, format := range list("String", "Binary", "Integer", "Long", "Float", "Double", "Boolean") {
		roundTrip(t, rand.New(rand.NewPCG(3, 4)), infer(t, options{Format: format}))
	}
}

func TestInferenceFindsTheTypesThatWereWritten(t *testing.T) {
	var columns []schema.Column
	for _, typ := range []batch.Type{batch.Boolean, batch.Bigint, batch.Double, batch.Decimal, batch.Text, batch.Date, batch.Time, batch.Timestamp, batch.TimestampTZ} {
		columns = append(columns, column(strings.ToLower(typ.String()), typ))
	}
	r := rand.New(rand.NewPCG(5, 6))
	for _, opts := range []options{{Format: "JSON"}, {Format: "CSV", CsvHeader: "True"}, {Format: "XML"}} {
		declared, err := serialization.Declare(t.Context(), opts, columns, nil)
		if err != nil {
			t.Fatal(err)
		}
		messages := roundTrip(t, r, declared)
		inferred := infer(t, options{}, messages...)
		var names []string
		for _, c := range columns {
			if names = append(names, c.Name); !strings.Contains(describe(inferred)+" ", describeColumns([]schema.Column{c})+" ") {
				t.Errorf("%s lacks %s", describe(inferred), c.Type)
			}
		}
		expect(t, project(t, inferred, names, messages...), read(t, declared, messages...))
		roundTrip(t, r, inferred)
	}
}
