package serialization_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kafkasql/kafkasql/serialization"
)

// readFile returns the rows, any error, and the columns of the last part.
func readFile(opts options, r io.Reader) (lines []string) {
	f, err := serialization.OpenFile(r, opts)
	columns := ""
	for err == nil {
		var rows *serialization.Rows
		if rows, err = f.Next(); err == nil {
			columns = f.Format() + ":" + describeColumns(rows.Columns)
			for i := range rows.Batch.Len {
				lines = append(lines, showRow(rows.Batch.Cols, i))
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return append(lines, "bad: "+err.Error())
	}
	return append(lines, columns)
}

func TestFiles(t *testing.T) {
	for text, want := range map[string][]string{
		"":                                    {""},
		"name,city\nann,oslo\n":               {"ann|oslo", "CSV: name=TEXT city=TEXT"},
		"name\nann\n":                         {"ann", "CSV: name=TEXT"},
		"1,2\n3,4":                            {"1|2", "3|4", "CSV: col1=BIGINT col2=BIGINT"},
		inUTF16("\uFEFFT\nn;s\n1;é\n", false): {"1|é", "CSV: n=BIGINT s=TEXT"},
		"n,s\n1,\"a\nb\"\n2\n3,c\n":           {"1|a\nb", "bad: line 4: the CSV line \"2\" should have 2"},
		"n,s\r\n1,a\r\n2,\"b\r\n3,c\r\n":      {"1|a", "bad: line 3: a quoted CSV field is not closed"},
		"n,s\n1,a\n2,\xe9\n":                  {"1|a", "bad: line 3: the text is not UTF-8"},
		"[\n {\"n\": 1},\n {\"n\": 2.5}\n]\n": {"1", "2.5", "JSON: n=DOUBLE"},
		"{\"n\":1}\n\n{\"n\":2\n{\"n\":3}\n":  {"1", "bad: line 3: the JSON ends too early"},
		"{\"n\":1}\n{\"n\":2}\n7\n":           {"1", "2", "bad: line 3: the row"},
		"[{\"n\":1},\n{\n\"n\":x}]":           {"1", "bad: line 3: the JSON is malformed"},
		"[{\"n\":1},\n{\"n\":2}":              {"1", "2", "bad: line 2: the JSON ends too early"},
		"[{\"n\":1}\n{\"n\":2}]":              {"1", "bad: line 2: the JSON is malformed"},
		"// note\n{\"n\":1}":                  {"bad: line 1: the JSON is malformed at \"// note"},
		"number,some text\n1,a\x00\n":         {"1|a\x00", "CSV: number=BIGINT some text=TEXT"},
		"price\n4,50\n":                       {"bad: name another delimiter"},
		"id,name\n1,Ann\x00\n2,Bo":            {"1|Ann\x00", "2|Bo", "CSV: id=BIGINT name=TEXT"},
		"PK\x03\x04":                          {"bad: save it as CSV"},
	} {
		expect(t, readFile(options{}, iotest.OneByteReader(strings.NewReader(text))), want)
	}
	expect(t, readFile(options{RowPath: "rows"}, strings.NewReader(`{"rows":[{"n":1}]}`)), list("1", "JSON: n=BIGINT"))
	expect(t, readFile(options{}, iotest.ErrReader(io.ErrClosedPipe)), list("bad: cannot read the file"))
}

func TestLargeFiles(t *testing.T) {
	const n = 60000
	for _, c := range []struct{ start, row, end, last, columns string }{
		{"n,s\r\n", "%d,\"a long enough\r\ncell, é\"\r\n", "0.5,x", "0.5|x", "CSV: n=DOUBLE s=TEXT"},
		{"", `{"n":%d,"s":"a long enough\r\ncell, é"}` + "\n\n", `{"n":0.5,"new":true}`, "0.5|NULL|true", "JSON: n=DOUBLE s=TEXT new=BOOLEAN"},
		{"[", `{"n":%d,"s":"a long enough\r\ncell, é"},` + "\n\n", `{"n":0.5}]`, "0.5|NULL", "JSON: n=DOUBLE s=TEXT"},
	} {
		var text strings.Builder
		text.WriteString(c.start)
		for i := range n {
			fmt.Fprintf(&text, c.row, i)
		}
		got := readFile(options{}, strings.NewReader(text.String()+c.end))
		expect(t, got[min(n, len(got)-1):], list(c.last, c.columns))
		for i, row := range got[:min(n, len(got))] {
			if !strings.HasPrefix(row, fmt.Sprintf("%d|a long enough\r\ncell, é", i)) {
				t.Fatalf("row %d is %q", i, row)
			}
		}
		line := fmt.Sprintf("bad: line %d: ", 2*n+1+strings.Count(c.start, "\n"))
		got = readFile(options{MaxMessageBytes: 1 << 20}, strings.NewReader(text.String()+`"`+strings.Repeat("x", 5<<20)))
		expect(t, got[min(n, len(got)-1):], list(line+"the row is longer"))
	}
}

func TestRowsOfAFileKnowTheirLines(t *testing.T) {
	for text, want := range map[string]string{
		"Title\nn,s\n1,\"a\nb\"\n\n2,c":       "[3 6]",
		"[\n{\n\"n\": 1.50},\n{\"n\": null}]": `[2 4] {"n":1.50}{"n":null}`,
	} {
		f, err := serialization.OpenFile(strings.NewReader(text), options{})
		if err != nil {
			t.Fatal(err)
		}
		rows, err := f.Next()
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(rows.Lines)
		if rows.JSON != nil {
			got += " " + string(rows.JSON.Data)
		}
		expect(t, list(got), list(want))
	}
}
