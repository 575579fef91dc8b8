package importer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

func TestALateTypeChangesNoSpelling(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		usual, written string
		late           map[string]string
	}{
		{"5", "5", map[string]string{"1.10": "1.10", "9007199254740993": "9007199254740993", "0.12345678901234567890": "0.12345678901234567890"}},
		{"1,10", "1.10", map[string]string{"n/a": `"n/a"`, "1.250": "1250", "00120": `"00120"`, "12E3": `"12E3"`}},
		{"31.01.2026", `"2026-01-31"`, map[string]string{"01.02.2026 9:30": `"2026-02-01T09:30:00"`, "03.04.2026": `"2026-04-03"`}},
		{"", "null", map[string]string{"7": "7", "1.10": "1.10"}},
	} {
		file := "v;note\n" + strings.Repeat(c.usual+";"+strings.Repeat("x", 200)+"\n", longRows)
		for cell := range c.late {
			file += cell + ";late\n"
		}
		im := newImport(t)
		if err := im.Run(t.Context(), strings.NewReader(file)); err != nil {
			t.Fatal(err)
		}
		starts := func(text string) int64 {
			return count(t, im, fmt.Sprintf("convert_from(_value, 'UTF8') LIKE '%s%%'", text))
		}
		if n := starts(`{"v":` + c.written + `,"note":"x`); n != longRows {
			t.Errorf("%d rows have %s for %q", n, c.written, c.usual)
		}
		for cell, written := range c.late {
			if n := starts(`{"v":` + written + `,"note":"late`); n != 1 {
				t.Errorf("after %q, %d rows have %s for %q", c.usual, n, written, cell)
			}
		}
	}
}

func TestTextStaysAsTheFileHasIt(t *testing.T) {
	t.Parallel()
	const phones = "id,v\n1,555 123 456\n2,612 345 678\n"
	for _, c := range []struct{ before, file, want string }{
		{"", "id,v\n1,A-7\n2,100 200\n3,300 400\n", `{"id":2,"v":"100 200"}`},
		{"", "id;v;p\n1;192.168.100.200;4,5\n2;172.116.200.100;5,5\n", `{"id":1,"v":"192.168.100.200","p":4.5}`},
		{`{"id":0,"v":"555 000 111"}`, phones, `{"id":1,"v":"555 123 456"}`},
		{`{"id":0,"v":"soon"}`, "id;v\n1;31.01.2026\n2;4,50\n", `{"id":1,"v":"31.01.2026"}`},
		{`"{\"id\":0,\"v\":1.5}"`, "id,v\n1,1.10\n", `"{\"id\":1,\"v\":1.10}"`},
		{`"{\"id\":0,\"v\":1.5}"`, `{"id":1,"v":1.10}`, `"{\"id\":1,\"v\":1.10}"`},
	} {
		im := newImport(t)
		if c.before != "" {
			message := &batch.Batch{Len: 1, Cols: []batch.Vector{{Type: batch.Bytea}}}
			message.Cols[0].AppendString(c.before)
			if _, err := im.Session.InsertRows(t.Context(), im.Topic, []string{schema.Value}, message); err != nil {
				t.Fatal(err)
			}
		}
		if err := im.Run(t.Context(), strings.NewReader(c.file)); err != nil {
			t.Fatal(err)
		}
		if count(t, im, "convert_from(_value, 'UTF8') = '"+c.want+"'") != 1 {
			t.Errorf("%q after %s does not give %s", c.file, c.before, c.want)
		}
	}
}
