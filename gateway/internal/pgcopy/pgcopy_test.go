package pgcopy

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

var twoTexts = []batch.Column{{Name: "a", Type: batch.Text}, {Name: "b", Type: batch.Text}}

func parseOptions(sql string) (*Options, error) {
	parsed, err := sqlparse.Parse(sql)
	if err != nil {
		return nil, err
	}
	return NewOptions(parsed.Body.(*sqlparse.Command))
}

// read gives each row as <a|b>, with ~ for NULL, and then any error.
func read(options string, data io.Reader) string {
	var out strings.Builder
	shapes := [][]batch.Column{twoTexts}
	o, err := parseOptions("COPY t FROM STDIN " + options)
	var r *Reader
	if err == nil {
		r, err = NewReader(o, Source{Data: data, RowBytes: 1 << 20, Reserve: func(int64) error { return nil }}, shapes)
	}
	if err == nil {
		_, err = r.Open(shapes)
	}
	show := func(v batch.Value) string {
		if v.Null {
			return "~"
		}
		return string(v.Bytes)
	}
	for err == nil {
		var row []batch.Value
		if row, err = r.Next(); err == nil {
			out.WriteString("<" + show(row[0]) + "|" + show(row[1]) + ">")
		}
	}
	if err != io.EOF { //nolint:errorlint // only the bare one is the end
		out.WriteString(sqlerr.From(err, sqlerr.Internal).Detail())
	}
	return out.String()
}

func TestReading(t *testing.T) {
	const header = signature + "\x00\x00\x00\x00\x00\x00\x00\x00"
	const tuple = "\x00\x02\x00\x00\x00\x01x\xff\xff\xff\xff"
	for _, c := range []struct{ options, data, want string }{
		{"", "", ""},
		{"", "x\t\\N\n\t\\\\N", `<x|~><|\N>`},
		{"", `\101\x41\xg\q\000` + "\t" + `\b\f\n\r\t\v` + "\\\t\\\n\n", "<AAxgq\x00|\b\f\n\r\t\v\t\n>"},
		{"", "1\t2\r3\t4\r", "<1|2><3|4>"},
		{"", "1\t2\r\n\\.\r\n\r\n", "<1|2>"},
		{"", "1\t2\n\\.\n3\t4\n", `<1|2>data follows the end marker \. (line 2)`},
		{"", "1\t2\\.\n", "a backslash ends the data or stands before a point (line 1)"},
		{"", "1\t2\n3\t4\r\n", `<1|2>the line ends with "\r\n", and the first with "\n" (line 2)`},
		{"", "1\t2\n\n", "<1|2>the line is empty (line 2)"},
		{"", "1\n", `column "b": missing data (line 1)`},
		{"", "1\t2\t3\t4\t5\n", "extra data after the last of the 2 columns (line 1)"},
		{"", "1\t\\351\n", "the escapes do not make valid UTF-8 (line 1)"},
		{"", "1\x00\t\x002\x00", "the text has a zero byte, as UTF-16 does (line 1)"},
		{"", "\uFEFF1\t2\n", "the data starts with a byte order mark, which would become a part of the first value (line 1)"},
		{"DELIMITER AS '|' NULL ''", "|x\\|y\n", "<~|x|y>"},
		{"CSV", ",\"\"\n\"a\"\"\r\n,\",x\"y,\"z\n\"\\.\",\\N", "<~|><a\"\r\n,|xy,z><\\.|\\N>"},
		{"CSV", "\"1\n\n\",2\n3,\"4\n", "<1\n\n|2>a quote is never closed (line 4)"},
		{"CSV QUOTE '''' ESCAPE '\\'", `'a\'\\\b',\'c'` + "\n", `<a'\\b|\c>`},
		{"CSV FORCE NOT NULL a FORCE NULL b", ",\"\"\n", "<|~>"},
		{"(FORMAT csv, FORCE_NULL *, FORCE_NOT_NULL (A, b), NULL 'x')", "x,\"x\"\n", "<x|~>"},
		{"CSV HEADER", "anything\n1,2\n", "<1|2>"},
		{"(FORMAT csv, HEADER MATCH)", "\uFEFFa,\"b\"\n1,2\n", "<1|2>"},
		{"(HEADER MATCH)", "b\ta\n", `the header has the names "b, a", and the columns are "a, b" (line 1)`},
		{"CSV", "1,2\n\xe9,2\n", "<1|2>the text is not valid UTF-8 (line 2)"},
		{"CSV ENCODING 'win1252'", "\xe9,\x80\n", "<é|€>"},
		{"CSV ENCODING 'latin1'", "\xe9,\x80\n", "<é|\u0080>"},
		{"CSV ENCODING 'win1252'", "one,two\nthree,four\n5,\x81\n", "<one|two><three|four>the text is not valid windows-1252 (line 3)"},
		{"BINARY", header + tuple + tuple + "\xff\xff", "<x|~><x|~>"},
		{"BINARY", signature + "\x00\x00\x00\x01\x00\x00\x00\x02??" + tuple, "<x|~>"},
		{"BINARY", header + tuple + tuple[:7], "<x|~>the data ends within a row (row 2)"},
		{"BINARY", header + "\xff\xff" + tuple, "data follows the end marker (row 1)"},
		{"BINARY", header + "\x00\x01\xff\xff\xff\xfe", "a field has the length -2 (row 1)"},
		{"BINARY", signature + "\x00\x01\x00\x00\x00\x00\x00\x00", "the header has flags that are not known (row 1)"},
		{"BINARY", "1\t2\n", "the data does not start with the binary format's header (row 1)"},
	} {
		for _, data := range []io.Reader{strings.NewReader(c.data), iotest.OneByteReader(strings.NewReader(c.data))} {
			if got := read(c.options, data); got != c.want {
				t.Errorf("%s of %q from a %T\n got %q\nwant %q", c.options, c.data, data, got, c.want)
			}
		}
	}
}

func TestOptionsThatAreNotHonouredAreRefused(t *testing.T) {
	for _, rest := range []string{
		"TO STDOUT (FORMAT json)", "TO STDOUT (HEADER MATCH)", "TO STDOUT (HEADER maybe)", "TO STDOUT (QUOTE '''')",
		"TO STDOUT CSV BINARY", "TO STDOUT BINARY HEADER", "TO STDOUT BINARY NULL ''", "TO STDOUT BINARY ENCODING 'latin1'",
		"TO STDOUT DELIMITER 'ab'", "TO STDOUT DELIMITER 'n'", "TO STDOUT DELIMITER E'\\n'", "TO STDOUT CSV DELIMITER '\"'",
		"TO STDOUT CSV NULL ','", "TO STDOUT CSV FORCE NULL a", "TO STDOUT (FORMAT csv, FORCE_QUOTE a)", "TO STDOUT (NULL)",
		"FROM STDIN CSV FORCE QUOTE *", "FROM STDIN FREEZE", "FROM STDIN (ON_ERROR ignore)", "FROM STDIN (DEFAULT 'x')",
		"FROM STDIN ENCODING 'SJIS'", "FROM STDIN WHERE a > 1", "FROM '/data.csv'", "TO PROGRAM 'cat'",
	} {
		if _, err := parseOptions("COPY t " + rest); err == nil {
			t.Errorf("%s was accepted", rest)
		}
	}
	for name := range encodings {
		if _, err := lookupEncoding(name); err != nil {
			t.Error(err)
		}
	}
}

// write returns the data of the messages for some rows.
func write(t *testing.T, options string, rows *batch.Batch) (data []byte) {
	o, err := parseOptions("COPY t TO STDOUT " + options)
	if err != nil {
		t.Fatal(err)
	}
	w, err := NewWriter(o, twoTexts, nil)
	if err != nil {
		t.Fatal(err)
	}
	out, err := w.AppendHeader(nil)
	for row := 0; row < rows.Len && err == nil; row++ {
		out, err = w.AppendRow(out, rows, row)
	}
	if err != nil {
		t.Fatal(err)
	}
	for out = w.AppendEnd(out); len(out) > 0; {
		end := 1 + binary.BigEndian.Uint32(out[1:])
		data, out = append(data, out[messageHeader:end]...), out[end:]
	}
	return data
}

func FuzzWhatIsWrittenReadsBack(f *testing.F) {
	for _, text := range []string{"", `\.`, `\N`, "a,\"b\"\r\n\t\\'é", "-"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "")
		rows := batch.New(twoTexts)
		rows.AppendRow(batch.NullOf(batch.Text), batch.OfText(text))
		rows.AppendRow(batch.OfText(text), batch.OfText(text))
		for _, options := range []string{"", "(HEADER)", "CSV HEADER", `CSV QUOTE '''' ESCAPE '\' NULL '-' DELIMITER 'a'`, "BINARY"} {
			data := write(t, options, rows)
			if got, want := read(options, bytes.NewReader(data)), "<~|"+text+"><"+text+"|"+text+">"; got != want {
				t.Errorf("%s wrote %q, which reads as %q", options, data, got)
			}
			read(options, strings.NewReader(text)) // must not panic
		}
	})
}
