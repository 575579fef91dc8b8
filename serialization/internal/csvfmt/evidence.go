package csvfmt

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// maxTitles is the most lines that may stand above a header.
const maxTitles = 10

// isTitle reports whether a record is too short or too empty to be a row of a table.
func isTitle(fields, filled, width int) bool { return fields < width || width > 1 && filled*2 <= width }

// absent holds what people write in a column of numbers that has none.
var absent = []string{"n/a", "na", "#n/a", "null", "nil", "none", "nan", "unknown", "missing", "-", "?", `\n`}

// namelike reports whether a record could be a header.
func (r record) namelike() bool {
	named := 0
	for _, cell := range r.cells {
		cell = strings.TrimSpace(cell)
		if numberish(cell) || slices.Contains(absent, strings.ToLower(cell)) {
			return false
		}
		if cell != "" {
			named++
		}
	}
	return named*2 >= r.used && named > 0
}

func (r record) key() string { return strings.Join(namesOf(r.cells), "\x00") }

// namesOf returns the names in a header, each once. A field without one is named
// by its position.
func namesOf(cells []string) []string {
	names := make([]string, len(cells))
	taken := make(map[string]int, len(cells))
	for i, cell := range cells {
		names[i] = strings.TrimSpace(cell)
		if names[i] == "" {
			names[i] = positionName(i)
		}
		taken[names[i]] = 0
	}
	for i, name := range names {
		taken[name]++
		if taken[name] == 1 {
			continue
		}
		for ; ; taken[name]++ {
			names[i] = name + "_" + strconv.Itoa(taken[name])
			if _, clash := taken[names[i]]; !clash {
				break
			}
		}
		taken[names[i]] = 1
	}
	return names
}

func positionName(i int) string { return "col" + strconv.Itoa(i+1) }

// headers returns the names of each line that the sample shows to be a header.
func (s *survey) headers(opts format.Options) [][]string {
	if strings.EqualFold(opts.CsvHeader, "False") || len(s.heads) == 0 {
		return nil
	}
	headerPromised := strings.EqualFold(opts.CsvHeader, "True")
	groups := map[string][]head{}
	var keys []string
	for _, h := range s.heads {
		if body := h.body(); len(body) > 1 && body[0].namelike() {
			key := body[0].key()
			groups[key] = append(groups[key], h)
			if len(groups[key]) == 1 {
				keys = append(keys, key)
			}
		}
	}
	var found [][]string
	for _, key := range keys {
		if group := groups[key]; headerPromised || s.isHeader(group) {
			found = append(found, namesOf(group[0].body()[0].cells))
		}
	}
	if found != nil {
		return found
	}
	if rec, ok := s.loneHeader(headerPromised); ok {
		return [][]string{namesOf(rec.cells)}
	}
	if headerPromised {
		return [][]string{namesOf(s.heads[0].body()[0].cells)}
	}
	return nil
}

var identifier = regexp.MustCompile(`^[\pL_][\pL\pN_. -]*$`)

// isHeader judges the first line that some messages share.
func (s *survey) isHeader(group []head) bool {
	first := group[0].body()[0]
	var rest []record
	seconds := map[string]bool{}
	for _, h := range group {
		seconds[h.body()[1].key()] = true
		for _, rec := range h.body()[1:] {
			if rec.used != first.used || rec.cells[0] != first.cells[0] || rec.key() != first.key() {
				rest = append(rest, rec)
			}
		}
	}
	switch body := group[0].body(); {
	case len(seconds) > 1 && format.AtLeastHalf(len(group), len(s.heads)):
		return true
	case len(body) == 2 && first.needlesslyQuoted == len(first.cells) && body[1].needlesslyQuoted == 0:
		// The encoder quotes every name of a new topic's header, and no value that needs none.
		return true
	}
	// One word in a column of numbers, among many messages that start with a row,
	// is a bad value. It takes more to make a header of that line.
	numeric, recurs := contrast(first, rest)
	return numeric > 0 && !recurs && (numeric > 1 || s.heads[0].startsWithNames() || format.Most(s.heads, head.startsWithNames))
}

func (h head) startsWithNames() bool { return h.body()[0].namelike() }

// contrast counts the columns that have a name in first and mostly numbers below
// it, and says whether one of first's words comes again in its column.
func contrast(first record, rest []record) (numeric int, recurs bool) {
	for i, name := range first.cells {
		numbers, values := 0, 0
		for _, rec := range rest {
			if i >= len(rec.cells) || strings.TrimSpace(rec.cells[i]) == "" || strings.TrimSpace(name) == "" {
				continue
			}
			recurs = recurs || rec.cells[i] == name
			values++
			if numberish(rec.cells[i]) {
				numbers++
			}
		}
		if format.AtLeastHalf(numbers, values) {
			numeric++
		}
	}
	return numeric, recurs && numeric < 2
}

// loneHeader looks for a header that is a message of its own, as when a file was
// produced line by line. Its partition need not be the first one sampled.
func (s *survey) loneHeader(headerPromised bool) (record, bool) {
	var candidates, rest []record
	for _, h := range s.heads {
		switch rec := h.records[0]; {
		case len(rec.cells) < s.width:
		case len(h.records) == 1 && rec.namelike():
			candidates = append(candidates, rec)
		default:
			rest = append(rest, h.records...)
		}
	}
	if len(candidates) == 0 {
		return record{}, false
	}
	first := candidates[0]
	if headerPromised {
		return first, true
	}
	if slices.ContainsFunc(candidates, func(r record) bool { return r.key() != first.key() }) {
		return record{}, false
	}
	numeric, recurs := contrast(first, rest)
	plain := !slices.ContainsFunc(first.cells, func(cell string) bool { return !identifier.MatchString(strings.TrimSpace(cell)) })
	return first, !recurs && (numeric > 0 && s.heads[0].records[0].key() == first.key() || numeric > 1 && len(first.cells) > 2 && plain)
}
