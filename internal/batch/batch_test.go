package batch

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// The input and output forms are also checked against PostgreSQL, by testdata/sql.

// of parses "TYPE text".
func of(t *testing.T, typed string) Value {
	t.Helper()
	name, text, _ := strings.Cut(typed, " ")
	typ, _ := TypeNamed(name)
	v, err := Parse(typ, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// show gives "TYPE text", or the SQLSTATE.
func show(v Value, err error) string {
	switch {
	case err != nil:
		return sqlerr.From(err, sqlerr.Internal).Code
	case v.Null:
		return v.Type.String() + " NULL"
	}
	return fmt.Sprintf("%s %s", v.Type, v.AppendText(nil))
}

var samples = [][2]string{
	{"BOOLEAN true", "true"}, {"BIGINT -9223372036854775808", "-9223372036854775808"}, {"DOUBLE 1e+15", "1000000000000000"},
	{"DOUBLE NaN", `"NaN"`}, {"DECIMAL -0.50", "-0.50"}, {"TEXT é\"\x00", `"é\"\u0000"`}, {`BYTEA \x00ff`, `"AP8="`},
	{"DATE 0001-01-01", `"0001-01-01"`}, {"TIME 01:02:03.000000004", `"01:02:03.000000004"`},
	{"TIMESTAMP 1969-12-31 23:59:59.5", `"1969-12-31T23:59:59.5"`}, {"TIMESTAMPTZ 2026-01-02 03:04:05+00", `"2026-01-02T03:04:05Z"`},
	{"UUID 123e4567-e89b-12d3-a456-426614174000", `"123e4567-e89b-12d3-a456-426614174000"`}, {"JSON [1, 2]", "[1, 2]"},
	{"INTERVAL -1 mons +2 days -00:00:00.5", `"-1 mons +2 days -00:00:00.5"`},
}

func TestEveryTypeSurvivesAVector(t *testing.T) {
	for _, c := range samples {
		x := of(t, c[0])
		v := Vector{Type: x.Type}
		v.AppendNull()
		v.Append(x)
		v.Append(x)
		v.Truncate(2)
		if got, doc := show(v.Value(1), nil), string(v.Value(1).AppendJSON(nil)); got != c[0] || doc != c[1] || v.Len() != 2 || v.Value(0).Go() != nil {
			t.Errorf("got %s and %s, want %s", got, doc, c)
		}
	}
}

func TestParseISOTimeAgreesWithTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50000 {
		at := time.Unix(r.Int64N(3e11)-6e10, r.Int64N(1e9)).In(time.FixedZone("", (r.IntN(49)-24)*1800))
		text := []byte(at.Format(time.RFC3339Nano))
		if r.IntN(2) == 0 {
			text[r.IntN(len(text))] = byte('0' + r.IntN(10))
		}
		want, err := time.Parse(time.RFC3339Nano, string(text))
		got, ok := ParseISOTime(text)
		if _, offset := want.Zone(); ok && got.Type != TimestampTZ || want.Year() == 0 || max(offset, -offset) >= secondsPerDay ||
			strings.HasSuffix(string(text), ":60") || !strings.ContainsAny(string(text[19:]), "Z:") || text[len(text)-3] != ':' && text[len(text)-1] != 'Z' {
			continue // Forms that only one of the two takes.
		}
		if ok != (err == nil) || ok && (!got.Value().Time().Equal(want) || string(got.Value().AppendISO(nil)) != want.UTC().Format(time.RFC3339Nano)) {
			t.Fatalf("%s: got %v and %v, want %v and %v", text, got.Value().Time(), ok, want, err)
		}
	}
}

func TestTimesBeforeTheYear1AreReadAsTheyAreWritten(t *testing.T) {
	for text, of := range map[string]Type{
		"0001-02-29 BC": Date, "4713-01-01 BC": Date, "0044-03-15 10:00:00.5 BC": Timestamp, "0001-01-01 00:00+05": TimestampTZ,
	} {
		want, err := Parse(of, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		written := want.AppendISO(nil)
		if got, err := Parse(of, written); err != nil || !got.Time().Equal(want.Time()) {
			t.Errorf("%s is written as %s, and read as %v: %v", text, written, got.Time(), err)
		}
	}
	for _, text := range []string{"0000-00-00", "0000-01-01 BC", "-0043-03-15 BC", "-43-03-15", "-"} {
		if _, err := Parse(Date, []byte(text)); err == nil {
			t.Errorf("%s is taken for a date", text)
		}
	}
}

func TestParseISOTimeTypesByShape(t *testing.T) {
	for text, want := range map[string]Type{
		"2024-02-29": Date, "10:20:30.5": Time, "2026-01-02 03:04": Timestamp, "2026-01-02T03:04:05+0130": TimestampTZ,
		"2026-02-29": Unknown, "10:30": Unknown, "2026-1-2": Unknown, "2026-01-02T": Unknown, "24:00:00": Unknown,
		"2026-01-02T03:04:05.1234567891": Unknown, "0000-01-01": Unknown, "2026-01-02 03:04:05 CET": Unknown,
	} {
		if v, ok := ParseISOTime([]byte(text)); ok != (want != Unknown) || ok && v.Type != want {
			t.Errorf("%s: got %s and %v", text, v.Type, ok)
		}
	}
	text := []byte("2026-01-02T03:04:05.678Z")
	if n := testing.AllocsPerRun(10, func() { ParseISOTime(text) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAppendPlainDecimal(t *testing.T) {
	for number, want := range map[string]string{
		"1.5e3": "1500", "-0.00": "0.00", "007.10": "7.10", "+.5": "0.5", "5.": "5", "12E-4": "0.0012", "0e5": "0", "1.50e1": "15.0",
		"": "", ".": "", "1e": "", "1e99999": "", "--1": "", "1x2": "", "NaN": "",
	} {
		if got, ok := AppendPlainDecimal(nil, []byte(number)); string(got) != want || ok != (want != "") {
			t.Errorf("%q: got %q and %v", number, got, ok)
		}
	}
}

func TestConvertLosesNothing(t *testing.T) {
	for _, c := range []struct {
		from string
		to   Type
		want string
	}{
		{"DECIMAL 5.00", Bigint, "BIGINT 5"}, {"DECIMAL 5.5", Bigint, "22003"}, {"DOUBLE 1e19", Bigint, "22003"},
		{"DECIMAL 0.10", Double, "DOUBLE 0.1"}, {"BIGINT 9007199254740993", Double, "22003"}, {"DOUBLE 0.1", Decimal, "DECIMAL 0.1"},
		{"DOUBLE NaN", Decimal, "22003"}, {"TEXT 5.0", Bigint, "BIGINT 5"}, {"TEXT five", Bigint, "22P02"},
		{"TEXT 2026-01-02 10:00", Date, "22003"}, {"TIMESTAMPTZ 1969-12-31", Date, "DATE 1969-12-31"},
		{"DATE 2026-01-02", TimestampTZ, "TIMESTAMPTZ 2026-01-02 00:00:00+00"}, {"TIMESTAMP 1970-01-01 10:00", Time, "TIME 10:00:00"},
		{"TIMESTAMP 2026-01-02 10:00", Time, "22003"}, {"TIMESTAMPTZ 2026-01-02", Text, "TEXT 2026-01-02T00:00:00Z"},
		{`TEXT a\n`, Bytea, `BYTEA \x615c6e`}, {`TEXT \x00`, Bytea, `BYTEA \x00`}, {"TEXT ", Bytea, `BYTEA \x`}, {"BYTEA ab", Text, "TEXT ab"},
		{`BYTEA \xff`, Text, `TEXT \xff`}, {"TEXT {", JSON, "22P02"}, {"DATE 2026-01-02", JSON, `JSON "2026-01-02"`}, {"BOOLEAN t", Bigint, "42804"},
	} {
		if got := show(Convert(of(t, c.from), c.to)); got != c.want {
			t.Errorf("%s to %s: got %s, want %s", c.from, c.to, got, c.want)
		}
	}
}

func TestWidenHoldsBoth(t *testing.T) {
	for _, a := range samples {
		for _, b := range samples {
			x, y := of(t, a[0]), of(t, b[0])
			wide := Widen(x.Type, y.Type)
			if _, err := Convert(x, wide); err != nil && !math.IsNaN(x.Float) || wide != Widen(y.Type, x.Type) {
				t.Errorf("%s with %s is %s: %v", a[0], b[0], wide, err)
			}
		}
	}
}

func TestFromGo(t *testing.T) {
	type level uint8
	for want, x := range map[string]any{
		"UNKNOWN NULL": (*int)(nil), "BYTEA NULL": []byte(nil), "BIGINT 3": level(3), "BIGINT 4": new(4), "DOUBLE 0.1": float32(0.1),
		"DECIMAL 18446744073709551615": uint64(math.MaxUint64), "INTERVAL 01:30:00": 90 * time.Minute, `JSON ["<a>"]`: []string{"<a>"},
		"JSON {}": json.RawMessage("{}"), "UUID " + uuid.Max.String(): uuid.Max, "22021": "\xff", "22023": make(chan int),
		"TIMESTAMPTZ 1970-01-01 00:00:01.000000002+00": time.Unix(1, 2),
	} {
		if got := show(FromGo(x)); got != want {
			t.Errorf("%#v: got %s, want %s", x, got, want)
		}
	}
}

// Whatever parses must print as text that parses to the same value.
func FuzzParse(f *testing.F) {
	for _, c := range samples {
		_, text, _ := strings.Cut(c[0], " ")
		f.Add(text)
	}
	f.Add("P1Y2M3DT4H5.5S")
	f.Add("Jan 2, 2026 3:04 pm Europe/Paris")
	f.Add("\xff\x1f\u2028-1.5e-3")
	f.Fuzz(func(t *testing.T, text string) {
		ParseISOTime([]byte(text))
		var back string
		if err := json.Unmarshal(AppendJSONString(nil, []byte(text)), &back); err != nil || back != string([]rune(text)) {
			t.Errorf("as JSON: %q, %v", back, err)
		}
		if plain, ok := AppendPlainDecimal(nil, []byte(text)); ok {
			got, _ := new(big.Rat).SetString(string(plain))
			if want, ok := new(big.Rat).SetString(text); !ok || got.Cmp(want) != 0 {
				t.Errorf("as a decimal: %s", plain)
			}
		}
		for typ := Boolean; typ <= Interval; typ++ {
			if v, err := Parse(typ, []byte(text)); err == nil {
				if again := show(Parse(typ, v.AppendText(nil))); again != show(v, nil) {
					t.Errorf("%s came back as %s", show(v, nil), again)
				}
			}
		}
	})
}
