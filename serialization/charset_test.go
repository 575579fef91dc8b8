package serialization_test

import (
	"errors"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization"
)

// halfAPair is the first of two UTF-16LE units that make one character.
const halfAPair = "\x3d\xd8"

func TestInvalidBytesMakeABadMessage(t *testing.T) {
	const cyrillic = "\xcf\xf0\xe8\xe2\xe5\xf2" // in windows-1251
	run(t, []example{
		{name: "no ASCII", sample: list(cyrillic), want: list("String: message=TEXT", "bad: Charset=")},
		{name: "short bytes", sample: list("\xde\xad\xbe\xef"), want: list("String: message=TEXT", "bad: SerializationFormat=Binary")},
		{name: "keys", opts: options{Key: true}, sample: list("\xde\xad\xbe\xef"), want: list("Binary: message=BYTEA", `\xdeadbeef`)},
		{name: "CSV", sample: list("1," + cyrillic), want: list("CSV: col1=BIGINT col2=TEXT", "bad: Charset=")},
		{name: "JSON", sample: list(`{"s":"` + cyrillic + `"}`), want: list("JSON: s=TEXT", "bad: Charset=")},
		{name: "XML", sample: list("<r><s>" + cyrillic + "</s></r>"), want: list("XML: s=TEXT", "bad: Charset=")},
		{name: "a name", sample: list(`{"n":1}`, `{"`+cyrillic+`":2}`), want: list("JSON: n=BIGINT", "1", "bad: Charset=")},
		{name: "a named set", opts: options{Charset: "windows-1252"}, sample: list("{\"s\":\"\x81\"}"), want: list("JSON: s=TEXT", "bad: not valid windows-1252")},
		{
			name: "UTF-16", sample: list(inUTF16("\uFEFF{\"s\":\"", false) + halfAPair + inUTF16(`"}`, false)),
			want: list("JSON: s=TEXT", "bad: not valid UTF-16LE"),
		},
		{
			name: "a real U+FFFD", sample: list("{\"\uFFFD\":1}", inUTF16("\uFEFF{\"\uFFFD\":2}", true)),
			want: list("JSON: \uFFFD=BIGINT", "1", "2"),
		},
	})
	_, err := serialization.Infer(t.Context(), options{}, toBytes(list("n,gr\xf6\xdfe\n1,2")))
	if !errors.Is(err, sqlerr.BadMessage) || !strings.Contains(err.Error(), "Charset=") {
		t.Errorf("a header in Latin-1 gives %v", err)
	}
}

func TestAFileStopsAtInvalidBytes(t *testing.T) {
	for _, c := range []struct {
		charset, text string
		want          []string
	}{
		{"windows-1252", "n,s\n1,\x80\n2,\x81\n3,c\n", list("1|€", "bad: line 3: the text is not valid windows-1252")},
		{"windows-1252", "\x81,s\n1,a\n", list("bad: line 1: the text is not valid windows-1252")},
		{"Shift_JIS", "{\"s\":\"\x93\xfa\"}\n{\"s\":\"\x93\"}\n", list("日", "bad: line 2: the text is not valid Shift_JIS")},
		{"", inUTF16("\uFEFFn,s\n1,a\n2,", false) + halfAPair + "\n\x00", list("1|a", "bad: line 3: the text is not valid UTF-16LE")},
		{"", inUTF16("\uFEFFn,s\n1,a\n", false) + "2", list("1|a", "bad: line 3: the text is not valid UTF-16LE")},
		{"", inUTF16("\uFEFFn,s\n1,\uFFFD😀\n", true), list("1|\uFFFD😀", "CSV: n=BIGINT s=TEXT")},
	} {
		expect(t, readFile(options{Charset: c.charset}, strings.NewReader(c.text)), c.want)
		expect(t, readFile(options{Charset: c.charset}, iotest.OneByteReader(strings.NewReader(c.text))), c.want)
	}
	got := readFile(options{Format: "CSV", Charset: "windows-1252"}, strings.NewReader("\x81"))
	expect(t, got, list("bad: line 1: the text is not valid windows-1252"))
}
