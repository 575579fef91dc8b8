package batch

import "testing"

// The texts on the right are PostgreSQL's, and "" is an error.
func TestIntervalsWithDashes(t *testing.T) {
	for text, want := range map[string]string{
		"1-2":                  "1 year 2 mons",
		"-1-2":                 "-1 years -2 mons",
		"1-2 ago":              "-1 years -2 mons",
		"1-02 -3 days":         "1 year 2 mons -3 days",
		"1-2 3 4:05:06":        "1 year 2 mons 3 days 04:05:06",
		"P0001-02-03T04:05:06": "1 year 2 mons 3 days 04:05:06",
		"P1-13":                "2 years 1 mon",
		"P-1-2-3":              "-10 mons +3 days",
		"P1-2-3.5":             "1 year 2 mons 3 days 12:00:00",
		"1-12":                 "",
		"2026-01-02":           "",
		"1.5-2":                "",
		"PT1-2":                "",
		"P1-2D":                "",
	} {
		got := ""
		if span, err := ParseSpan([]byte(text)); err == nil {
			got = string(span.AppendText(nil))
		}
		if got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}
