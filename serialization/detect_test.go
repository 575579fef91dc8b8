package serialization_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

const long42 = "\x00\x00\x00\x00\x00\x00\x00\x2a"

func TestDetection(t *testing.T) {
	for want, samples := range map[string][][]string{
		"JSON": {{}, {""}, {`{"a":1}`, "\x00\x01", `{"a":2}`}, {`{"a":1}`, `{"a"`, `{"a`}, {`{"a":1}`, "oops"}},
		"XML":  {{"<a/>", "<a>", "oops"}},
		"CSV": {
			{"1,2"}, {"a,b,c"}, {"a,1", "oops", "b,2"}, {"a\tb"}, {"1, ann, oslo"}, {"x,y", "z,w"}, {"1,Main Street 5", "2,High Street"},
			{"2026-01-02T03:04:05Z|INFO|up, at last"},
		},
		"String": {
			{"hello"}, {"42", "43"}, {`"quoted" text`}, {"Hello, world"}, {"Well, yes, maybe", "No, not, really"}, {"a,b", "plain", "more"},
			{"Dear all,\nthe build is green, at last.\nRegards, ops"}, {"Paid 1,000 dollars", "Paid 2,500 dollars"}, {"4,50", "12,30"},
			{"2026-01-02 03:04:05,123 INFO up", "2026-01-02 03:04:06,001 WARN down"}, {"[INFO] up", "[1] x"}, {"<13>Jan 2 host up"},
			{"a=1,b=2"}, {"{'a': 1, 'b': 2}"}, {"\x1b[31mred\x1b[0m"}, {"one", `{"a":1}`, "two"}, {"caf\xe9"}, {inUTF16("hello", false)},
			{"first; then the second", "a; b"}, {"cpu,host=a,region=eu usage=0.5,idle=3i 1700000000"},
		},
		"Binary": {{"\x01\x02\x03"}, {"\x89PNG\r\n\x1a\n"}, {"\x40\x09\x21\xfb\x54\x44\x2d\x18"}, {long42, "\x00\x01"}, {"\xde\xad\xbe\xef", "\xc0\xa8\x81\x90", "\xc0\xa8\x01\x90"}},
		"Long":   {{long42, "\xff\xff\xff\xff\xff\xff\xff\xfe"}},
	} {
		for _, sample := range samples {
			if got := infer(t, options{}, sample...).Format(); got != want {
				t.Errorf("%q is taken as %s, not %s", sample, got, want)
			}
		}
	}
}

func TestKeys(t *testing.T) {
	key := options{Key: true}
	run(t, []example{
		{name: "digits are text", opts: key, sample: list("42", "007", ""), later: list("\xff"), want: list("String: message=TEXT", "42", "007", "", "bad: MessageKeyType=Binary")},
		{name: "commas are text", opts: key, sample: list("eu,42", "us,7"), want: list("String: message=TEXT", "eu,42", "us,7")},
		{name: "brackets are text", opts: key, sample: list("[1]", "[2,3]"), want: list("String: message=TEXT", "[1]", "[2,3]")},
		{name: "none yet", opts: key, want: list("String: message=TEXT")},
		{name: "a long", opts: key, sample: list(long42), want: list("Long: message=BIGINT", "42")},
		{name: "an integer", opts: key, sample: list("\x00\x00\x00\x2a", "\xff\xff\xff\xff"), want: list("Integer: message=BIGINT", "42", "-1")},
		{name: "bytes", opts: key, sample: list("\x00abc\x01"), want: list("Binary: message=BYTEA", `\x0061626301`)},
		{name: "only the first row", opts: key, sample: list(`[{"_offset":1},{"_offset":2}]`, `[]`), want: list("JSON: _offset=BIGINT", "1", "NULL")},
		{name: "bulk CSV", opts: key, sample: list("id,s\n1,a\n2,b"), want: list("CSV: id=BIGINT s=TEXT", "1|a")},
	})
}

func TestPrimitives(t *testing.T) {
	for _, c := range []struct{ format, message, text string }{
		{"Integer", "\xff\xff\xff\xfe", "-2"},
		{"Long", long42, "42"},
		{"Float", "\x3d\xcc\xcc\xcd", "0.1"},
		{"Double", "\x40\x09\x21\xfb\x54\x44\x2d\x18", "3.141592653589793"},
		{"Boolean", "\x01", "true"},
	} {
		codec := infer(t, options{Format: c.format})
		expect(t, read(t, codec, c.message, "", "abc"), list(c.text, "NULL", "bad: this has 3"))
		writes(t, c.message, codec, "message", c.text)
		writes(t, "bad: tombstone", codec, "message", nil)
		writes(t, "bad: takes no new one", codec, "other", 1)
	}
	writes(t, "bad: out of range", infer(t, options{Format: "Integer"}), "message", 1<<31)
	writes(t, "bad: out of range", infer(t, options{Format: "Float"}), "message", 1e300)
	run(t, []example{
		{name: "MessageOnly", opts: options{MessageOnly: true}, sample: list(`[{"a":1},{"a":2}]`, `{"a"`), want: list("String: message=TEXT", `[{"a":1},{"a":2}]`, `{"a"`)},
		{name: "MessageOnly bytes", opts: options{MessageOnly: true}, sample: list("\x01\x02"), want: list("Binary: message=BYTEA", `\x0102`)},
		{name: "typed text", opts: options{Format: "String"}, declared: []schema.Column{column("n", batch.Bigint)}, later: list("42\n"), want: list("String: n=BIGINT", "42")},
		{name: "Charset", opts: options{Charset: "Shift_JIS"}, sample: list("\x93\xfa\x96\x7b"), later: list("\x93"), want: list("String: message=TEXT", "日本", "bad: not valid Shift_JIS")},
	})
	expect(t, project(t, infer(t, options{}, "a"), list("message", "_json"), `"`), list(`"|"\""`))
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		opts    options
		message string
		kind    error
		says    string
	}{
		{options{Format: "JSNO"}, "", sqlerr.InvalidArgument, `"JSON"`},
		{options{Charset: "klingon"}, "x", sqlerr.InvalidArgument, "unknown Charset"},
		{options{Format: "CSV", CsvDelimiter: '"'}, "x", sqlerr.InvalidArgument, "two different characters"},
		{options{RowPath: "records"}, `{"Records":[{}]}`, sqlerr.InvalidArgument, "below the root"},
		{options{RowPath: "r"}, "a,1\nb,2", sqlerr.Unsupported, "remove RowPath"},
		{options{RowPath: "d/r"}, `<d><r/></d>`, sqlerr.InvalidArgument, "below the root"},
		{options{}, manyKeys(2001), sqlerr.Limit, "2000"},
		{options{}, strings.Repeat("1,", 2001), sqlerr.Limit, "2000"},
	} {
		_, err := serialization.Infer(t.Context(), c.opts, toBytes(list(c.message)))
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v on %.20q gives %v", c.opts, c.message, err)
		}
	}
	decoder := infer(t, options{MaxMessageBytes: 4}).NewDecoder(serialization.Want{})
	if _, err := decoder.Decode(t.Context(), []byte(`{"a":1}`), nil); !errors.Is(err, sqlerr.Limit) {
		t.Errorf("a large message gives %v", err)
	}
}

// A schema file is made from Options and Columns, and must give the same table.
func TestWhatWasDetectedCanBeDeclared(t *testing.T) {
	for _, message := range list(`{"a":{"b":1},"a.b":"x"}`, "Title\nn;No. of\n1;2", "1,x,y", `<l d="x"><r n="1"><n>2</n></r><r><i>1</i><i>2</i></r></l>`, "text") {
		inferred := infer(t, options{}, message)
		declared, err := serialization.Declare(t.Context(), inferred.Options(), inferred.Columns(), toBytes(list(message)))
		if err != nil {
			t.Fatal(err)
		}
		expect(t, append(read(t, declared, message), describe(declared), declared.Fingerprint()), append(read(t, inferred, message), describe(inferred), inferred.Fingerprint()))
		if !declared.Declared() || inferred.Declared() || inferred.Provisional() {
			t.Errorf("%q: wrong flags", message)
		}
	}
	const bulk = "n,s\n1,a"
	if infer(t, options{}, bulk).Fingerprint() == infer(t, options{CsvHeader: "False"}, bulk).Fingerprint() {
		t.Error("the fingerprint ignores the header")
	}
}

func TestRowsCannotSwellWithoutBound(t *testing.T) {
	opts := options{MaxMessageBytes: 1 << 20}
	for sample, message := range map[string]string{
		manyKeys(1000):                strings.Repeat("{}", 1<<19),
		`<l a="x"><r n="1"/><r/></l>`: `<l a="` + strings.Repeat("x", 1<<19) + `">` + strings.Repeat("<r/>", 1<<16) + "</l>",
	} {
		codec := infer(t, opts, sample)
		w, out := wanting(t, codec)
		if _, err := codec.NewDecoder(w).Decode(t.Context(), []byte(message), out); !errors.Is(err, sqlerr.Limit) {
			t.Errorf("%.20q gives %v", message, err)
		}
	}
}

func TestMessageOnlyShowsOtherFormatsAsJSON(t *testing.T) {
	path := filepath.Join(t.TempDir(), "n.avsc")
	if err := os.WriteFile(path, []byte(`{"type":"record","name":"R","fields":[{"name":"n","type":"int"}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	codec := infer(t, options{Format: "Avro", SchemaPath: path, MessageOnly: true})
	expect(t, append(read(t, codec, "\x54"), describe(codec)), list(`{"n":42}`, "Avro: message=TEXT"))
	writes(t, "bad: TypeDetectionScheme=RowScan", codec, "message", "x")
}
