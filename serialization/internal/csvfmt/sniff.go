package csvfmt

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

// delimiters are those that detection tries, the least likely in prose first.
const delimiters = "\t;|,"

// headRecords is how many records of each message the dialect and the header are
// judged by.
const headRecords = 40

// record is a copy of a record of the sample.
type record struct {
	cells []string
	// used counts the fields up to the last with a value, and filled those with one.
	used, filled int
	// needlesslyQuoted counts the fields that would do without their quotes.
	needlesslyQuoted int
}

func (r *reader) record() record {
	rec := record{cells: make([]string, len(r.fields)), used: r.used(), filled: r.filled()}
	for i, f := range r.fields {
		rec.cells[i] = string(r.cell(i))
		if f.quoted && !r.needsQuotes(r.cell(i)) {
			rec.needlesslyQuoted++
		}
	}
	return rec
}

// head is the start of a sampled message.
type head struct {
	records []record
	width   int
	// top is the first record after any title.
	top int
}

// survey is the sample as one dialect reads it.
type survey struct {
	dialect
	heads []head
	total int
	// even counts the messages whose records agree on their number of fields, and
	// width is the commonest such number. clean is the share of fields that have
	// no other delimiter in them.
	even, width int
	clean       float64
}

// sniff returns the survey of the likeliest dialect.
func sniff(opts format.Options, texts [][]byte) *survey {
	quote := string(cmp.Or(opts.CsvQuote, '"'))
	if opts.CsvDelimiter != 0 {
		return newSurvey(dialect{delimiter: string(opts.CsvDelimiter), quote: quote}, texts)
	}
	best := newSurvey(dialect{delimiter: ",", quote: quote}, texts)
	for _, d := range slices.Backward([]byte(delimiters[:len(delimiters)-1])) {
		if string(d) == quote || !slices.ContainsFunc(texts, func(t []byte) bool { return bytes.IndexByte(t, d) >= 0 }) {
			continue
		}
		s := newSurvey(dialect{delimiter: string(d), quote: quote}, texts)
		if s.even > 0 && cmp.Or(cmp.Compare(s.even, best.even), cmp.Compare(s.clean, best.clean), cmp.Compare(s.width, best.width)) >= 0 {
			best = s
		}
	}
	return best
}

func newSurvey(d dialect, texts [][]byte) *survey {
	s := &survey{dialect: d}
	var r reader
	var lone []int
	for _, text := range texts {
		r.reset(text, d)
		r.readSepLine()
		h := readHead(&r)
		if len(h.records) > 0 || r.err != nil {
			s.total++
		}
		if len(h.records) > 0 {
			s.heads = append(s.heads, h)
		}
		if len(h.records) == 1 {
			lone = append(lone, len(h.records[0].cells))
		}
	}
	s.judge(commonest(lone))
	return s
}

func readHead(r *reader) head {
	var h head
	var lengths []int
	used := 0
	for len(h.records) < headRecords && r.next() {
		rec := r.record()
		if rec.used == 0 {
			continue
		}
		h.records, lengths, used = append(h.records, rec), append(lengths, len(rec.cells)), max(used, rec.used)
	}
	h.width = commonest(lengths)
	if h.width < 2 {
		h.width = slices.Max(append(lengths, 0))
	}
	for i, rec := range h.records[:min(len(h.records), maxTitles+1)] {
		if !isTitle(len(rec.cells), rec.filled, min(h.width, used)) {
			if rec.namelike() && i < len(h.records)-1 {
				h.top = i
			}
			break
		}
	}
	return h
}

// commonest returns the commonest item, and of equals the one that got there last.
func commonest[T comparable](items []T) (best T) {
	counts := map[T]int{}
	for _, item := range items {
		counts[item]++
		if counts[item] >= counts[best] {
			best = item
		}
	}
	return best
}

func (h head) body() []record { return h.records[h.top:] }

func (s *survey) judge(loneWidth int) {
	var widths []int
	cells, clean, later, spaced := 0, 0, 0, 0
	for _, h := range s.heads {
		if len(h.records) == 1 {
			h.width = loneWidth
		}
		fitting := 0
		for _, rec := range h.body() {
			if rec.used > h.width || len(rec.cells) < h.width {
				continue
			}
			fitting++
			for i, cell := range rec.cells {
				cells++
				if !strings.ContainsAny(cell, delimiters) || numberish(cell) && !strings.ContainsAny(cell, "\t;|") {
					clean++
				}
				if i > 0 && cell != "" {
					later++
					if cell[0] == ' ' {
						spaced++
					}
				}
			}
		}
		if h.width >= 2 && fitting*3 >= len(h.body())*2 {
			s.even++
			widths = append(widths, h.width)
		}
	}
	s.width, s.clean = commonest(widths), float64(clean)/float64(max(cells, 1))
	// Two in three are enough, since quoted fields have already lost their space.
	s.padded = spaced*3 > later*2
}

// numberish reports whether a cell is a number, a date or the like, in any spelling.
func numberish(cell string) bool {
	var g scalar.Guess
	g.Cell([]byte(cell))
	if g.Type() != batch.Text {
		return true
	}
	if !strings.ContainsAny(cell, "0123456789") {
		return false
	}
	_, found := new(cleaner).clean(assumed, []byte(cell))
	return found != 0 || strings.Trim(cell, "0123456789 \u00a0\u202f.,:/-+()%$€£¥'") == ""
}

// Detect reports whether most texts are CSV, and not just text with commas.
func Detect(opts format.Options, texts [][]byte) bool {
	s := sniff(opts, thinned(texts))
	if s.even*2 <= s.total && (s.even*2 < s.total || len(s.headers(opts)) == 0) || !format.Most(texts, format.Readable) {
		return false
	}
	if opts.Key {
		// A key such as "eu,42" is a name, not a row.
		return slices.ContainsFunc(s.heads, func(h head) bool { return len(h.records) > 1 }) && len(s.headers(format.Options{})) > 0
	}
	return opts.CsvDelimiter != 0 || len(s.headers(opts)) > 0 || !s.prose()
}

// thinned returns evenly spaced texts of a large sample, which are enough to tell its format.
func thinned(texts [][]byte) (some [][]byte) {
	const enoughBytes, enoughTexts = 512 << 10, 100
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	step := max(min(size/enoughBytes, len(texts)/enoughTexts), 1)
	for i := 0; i < len(texts); i += step {
		some = append(some, texts[i])
	}
	return some
}

var (
	// otherSyntax matches the lines of formats that only happen to have commas.
	otherSyntax = regexp.MustCompile(`^\s*[{<\[]|\d:\d\d,\d{3}\s|^[\w.]+=[^,]*,\s*[\w.]+=|^[\w.-]+(,[\w.-]+=[^, ]+)+ [\w.-]+=`)
	// oneNumber matches a number with a decimal or a thousands comma.
	oneNumber = regexp.MustCompile(`^-?\d+,\d{2,3}$`)
)

// prose judges a sample without a header.
func (s *survey) prose() bool {
	typed := make([]int, s.width)
	rows, other, wordy := 0, 0, 0
	for _, h := range s.heads {
		for _, rec := range h.records {
			if len(rec.cells) != s.width {
				continue
			}
			rows++
			line := strings.Join(rec.cells, s.delimiter)
			if otherSyntax.MatchString(line) || len(h.records) == 1 && oneNumber.MatchString(line) {
				other++
			}
			if strings.Contains(line, " ") {
				wordy++
			}
			for i, cell := range rec.cells {
				if numberish(cell) {
					typed[i]++
				}
			}
		}
	}
	switch {
	case other*10 >= rows*9:
		return true
	case format.AtLeastHalf(slices.Max(typed), rows):
		return s.padded && s.width == 2 && rows == 1
	case s.padded:
		return true
	default:
		return s.width == 2 && s.delimiter != "\t" && (rows == 1 || format.AtLeastHalf(wordy, rows))
	}
}
