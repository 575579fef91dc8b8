package pgvalue

import (
	"bytes"
	"errors"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func oneValue(t testing.TB, oid uint32, text string) ([]batch.Column, *batch.Batch) {
	t.Helper()
	value, err := batch.Parse(TypeOf(oid), []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	columns := []batch.Column{{Name: "x", Type: value.Type, OID: oid}}
	b := batch.New(columns)
	b.AppendRow(value)
	return columns, b
}

func encode(t *testing.T, oid uint32, text string, format int16) []byte {
	t.Helper()
	columns, b := oneValue(t, oid, text)
	message, err := NewEncoder(columns, []int16{format}, nil).AppendRow(nil, b, 0)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	var row pgproto3.DataRow
	if err := row.Decode(message[5:]); err != nil {
		t.Fatal(err)
	}
	return row.Values[0]
}

var samples = map[uint32][]string{
	pgoid.Bool:        {"t", "f"},
	pgoid.Int2:        {"-32768"},
	pgoid.Int4:        {"2147483647"},
	pgoid.OID:         {"4294967295"},
	pgoid.Int8:        {"0", "-9223372036854775808", "9007199254740993"},
	pgoid.Float4:      {"1.5", "0.1", "1e+06", "-Infinity"},
	pgoid.Float8:      {"0.1", "-1e+300", "NaN", "Infinity"},
	pgoid.Numeric:     {"1234567890123456.78", "-0.00012", "10000", "1.50"},
	pgoid.Text:        {"", "naïve"},
	pgoid.Bytea:       {`\x`, `\x00ff`},
	pgoid.Date:        {"1969-12-31", "2026-02-28", "0044-03-15 BC"},
	pgoid.Time:        {"00:00:00", "23:59:59.999999"},
	pgoid.Timestamp:   {"1969-12-31 23:59:59.5", "9999-12-31 00:00:00"},
	pgoid.TimestampTZ: {"2026-01-02 03:04:05.000006+00"},
	pgoid.UUID:        {"123e4567-e89b-12d3-a456-426614174000"},
	pgoid.JSON:        {`{"a":9007199254740993}`},
	pgoid.JSONB:       {`9007199254740993`},
	pgoid.Interval:    {"1 year 2 mons -3 days +04:05:06.5"},
	1005:              {"{}", "{1,NULL,3}"},
	1231:              {"{1.50,-0.00012}"},
	3807:              {`{"{\"a\": 9007199254740993}",NULL}`},
	1185:              {`{"2026-01-02 03:04:05.000006+00",infinity}`},
	1183:              {"{30:00:00}"},
	1001:              {`{"\\x00ff","\\x"}`},
	1000:              {"{t,f}"},
	1009:              {`{a,"b,c"}`},
}

func TestValuesSurviveBothFormats(t *testing.T) {
	var d Decoder
	for oid, texts := range samples {
		for _, text := range texts {
			if got := encode(t, oid, text, pgtype.TextFormatCode); string(got) != text {
				t.Errorf("type %d: %q is sent as %q", oid, text, got)
			}
			_, want := oneValue(t, oid, text)
			for format := range int16(2) {
				got, err := d.Decode(oid, format, encode(t, oid, text, format), nil)
				if err != nil || got.Null || !bytes.Equal(got.AppendText(nil), want.Cols[0].Value(0).AppendText(nil)) {
					t.Errorf("type %d, format %d: %q came back as %q, %v", oid, format, text, got.AppendText(nil), err)
				}
			}
		}
	}
}

func TestNumericAgreesWithPgtype(t *testing.T) {
	random, types := rand.New(rand.NewPCG(1, 2)), pgtype.NewMap()
	digits := func(n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = "0000000123456789"[random.IntN(16)]
		}
		return string(b)
	}
	for range 5000 {
		text := strings.TrimSuffix("-"[:random.IntN(2)]+digits(1+random.IntN(14))+"."+digits(random.IntN(14)), ".")
		var got pgtype.Numeric
		if err := types.Scan(pgoid.Numeric, 1, encode(t, pgoid.Numeric, text, 1), &got); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		gotText, _ := got.Value()
		a, _ := new(big.Rat).SetString(gotText.(string))
		if b, _ := new(big.Rat).SetString(text); a.Cmp(b) != 0 {
			t.Fatalf("%s is read as %s", text, gotText)
		}
	}
}

func TestNanosecondsAreCut(t *testing.T) {
	columns, b := oneValue(t, pgoid.TimestampTZ, "2026-01-02 03:04:05.123456789Z")
	e := NewEncoder(columns, []int16{0}, time.FixedZone("", -90*60))
	row, err := e.AppendRow(nil, b, 0)
	if err != nil || !bytes.HasSuffix(row, []byte("2026-01-02 01:34:05.123456-01:30")) {
		t.Errorf("got %q, %v", row, err)
	}
}

func TestValueOutOfRangeLeavesNoPartialRow(t *testing.T) {
	columns := []batch.Column{{Name: "at", Type: batch.Timestamp}}
	b := batch.New(columns)
	b.AppendRow(batch.Value{Type: batch.Timestamp, Int: 1 << 50})
	row, err := NewEncoder(columns, []int16{1}, nil).AppendRow([]byte("before"), b, 0)
	if !errors.Is(err, sqlerr.OutOfRange) || string(row) != "before" {
		t.Errorf("got %q, %v", row, err)
	}
}

func FuzzDecode(f *testing.F) {
	for oid, texts := range samples {
		f.Add(oid, false, []byte(texts[0]))
		f.Add(oid, true, []byte{0, 0, 0, 1, 0, 0, 0, 0})
	}
	f.Add(uint32(1007), true, []byte{0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 23, 0x7f, 0xff, 0xff, 0xff, 0, 0, 0, 1})
	var d Decoder
	f.Fuzz(func(t *testing.T, oid uint32, binary bool, data []byte) {
		format := int16(0)
		if binary {
			format = 1
		}
		if _, err := d.Decode(oid, format, data, nil); err != nil {
			if _, ok := errors.AsType[*sqlerr.Error](err); !ok {
				t.Errorf("an error without an SQLSTATE: %v", err)
			}
		}
	})
}

func BenchmarkNumeric(b *testing.B) {
	const text = "1234567.89"
	buf := make([]byte, 0, 64)
	b.Run("encoder", func(b *testing.B) {
		columns, row := oneValue(b, pgoid.Numeric, text)
		e := NewEncoder(columns, []int16{1}, nil)
		for b.Loop() {
			_, _ = e.AppendRow(buf, row, 0)
		}
	})
	b.Run("pgtype", func(b *testing.B) {
		types := pgtype.NewMap()
		for b.Loop() {
			_, _ = transcode(types, pgoid.Numeric, []byte(text), 0, buf)
		}
	})
}
