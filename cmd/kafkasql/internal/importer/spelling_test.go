package importer

import (
	"fmt"
	"strings"
	"testing"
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
