// Package csvfmt reads and writes CSV messages, of one line or many, with or
// without a header.
package csvfmt

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

type mapping struct {
	table
	found format.Description
	set   charset.Charset
	// keys has the name of each column's field, and readings how it is read.
	keys     []string
	readings []reading
	// convention is that of the whole topic or file, and markGiven says that the user chose its mark.
	convention convention
	markGiven  bool
	// seen is what the columns were inferred from, and sampled has the sample's counts by key.
	seen    *shape.Row
	sampled map[string]tally
	// file is set for a file, as opposed to messages.
	file     bool
	remedies *remedies
	// writeHeader says that most messages start with a header.
	writeHeader bool
}

// Open returns the mapping of CSV messages, with the declared columns or else
// those of the sample.
func Open(_ context.Context, src format.Source) (format.Mapping, error) {
	texts := src.Encoding.Sample(src.Sample)
	m, err := newMapping(src, texts, false)
	if err != nil {
		return nil, err
	}
	m.set = src.Encoding
	fields := m.survey(texts).seen
	if src.Columns != nil {
		m.setColumns(src.Columns, fields)
		return m, format.AssignNames(src.Columns, src.Key)
	}
	m.seen = m.shapeOf(fields)
	return m, m.inferColumns(fields, nil)
}

// newMapping settles all but the columns. In a file, a first line that could be a
// header is one.
func newMapping(src format.Source, texts [][]byte, file bool) (*mapping, error) {
	s := sniff(src.Options, texts)
	if s.delimiter == s.quote || strings.ContainsAny(s.delimiter+s.quote, "\r\n\uFFFD") || s.quote == " " {
		return nil, sqlerr.InvalidArgument.New("CsvDelimiter %q and CsvQuote %q cannot be used", s.delimiter, s.quote).
			WithHint("they are two different characters, and no line break")
	}
	never := strings.EqualFold(src.CsvHeader, "False")
	if file && !never && len(s.heads) > 0 && s.heads[0].startsWithNames() {
		src.CsvHeader = "True"
	}
	m := &mapping{
		table: table{dialect: s.dialect, delimiterGuessed: src.CsvDelimiter == 0, headerPromised: strings.EqualFold(src.CsvHeader, "True")},
		found: format.Description{Options: src.Options, Declared: src.Columns != nil, Spells: true},
		file:  file, remedies: topicRemedies,
	}
	if file {
		m.remedies = fileRemedies
	}
	m.takeConvention(src.Options)
	headers := s.headers(src.Options)
	m.usual = plainOrder(s, src.Columns)
	if !never {
		m.known = map[string]bool{}
		for _, name := range append(slices.Concat(headers...), keysOf(src.Columns)...) {
			m.known[strings.ToLower(name)] = false
		}
	}
	if len(headers) > 0 {
		m.usual = headerOrder(headers[0])
	}
	withHeader := m.findUsual(texts)
	m.writeHeader = format.AtLeastHalf(withHeader, len(texts)) && slices.ContainsFunc(s.heads, func(h head) bool { return len(h.records) > 1 }) ||
		withHeader == len(texts) && !never && (withHeader > 0 || m.headerPromised || src.Columns == nil)

	found := &m.found.Options
	found.Format = "CSV"
	found.CsvDelimiter, _ = utf8.DecodeRuneInString(s.delimiter)
	if !m.headerPromised && len(texts) > 0 && withHeader == 0 {
		found.CsvHeader = "False"
	} else if len(texts) > 0 && withHeader == len(texts) {
		found.CsvHeader = "True"
	}
	return m, nil
}

// takeConvention starts from what the user says of numbers and dates.
func (m *mapping) takeConvention(opts format.Options) {
	m.convention = assumed.withOrder(map[string]signs{"DMY": dayFirst, "MDY": monthFirst}[strings.ToUpper(opts.CsvDateOrder)])
	if mark, ok := map[string]byte{"point": '.', "comma": ','}[strings.ToLower(opts.CsvDecimal)]; ok {
		m.convention, m.markGiven = m.convention.withMark(mark), true
	} else {
		m.found.Options.CsvDecimal = ""
	}
}

// plainOrder is the order in a topic without headers.
func plainOrder(s *survey, declared []schema.Column) *order {
	width := 0
	for _, key := range keysOf(declared) {
		n, err := strconv.Atoi(strings.TrimPrefix(key, "col"))
		if err != nil || n < 1 || n > maxFields || key != positionName(n-1) {
			return &order{names: keysOf(declared), minFields: len(declared)}
		}
		width = max(width, n)
	}
	// The columns of a schema file may be only some of the fields.
	o := &order{minFields: width, open: declared != nil || len(s.heads) == 0}
	var widths []int
	for _, h := range s.heads {
		for _, rec := range h.records {
			widths = append(widths, len(rec.cells))
		}
	}
	// Of equally common widths the first counts.
	slices.Reverse(widths)
	o.minFields = max(width, commonest(widths))
	for i := range o.minFields {
		o.names = append(o.names, positionName(i))
	}
	return o
}

// findUsual takes the commonest header as the usual order, and counts the headers.
func (m *mapping) findUsual(texts [][]byte) int {
	r := rows{table: &m.table}
	orders := map[string]*order{}
	var keys []string
	for _, text := range texts {
		r.begin(text)
		if r.header != nil {
			key := strings.Join(r.order.names, "\x00")
			orders[key], keys = r.order, append(keys, key)
		}
	}
	if len(keys) > 0 {
		m.usual = orders[commonest(keys)]
	}
	return len(keys)
}

func keysOf(columns []schema.Column) []string {
	keys := make([]string, len(columns))
	for i, c := range columns {
		keys[i] = strings.Join(c.Path, ".")
		if keys[i] == "" {
			keys[i] = c.Name
		}
	}
	return keys
}

func (m *mapping) Describe() format.Description { return m.found }

func (m *mapping) Basis() string {
	layout := m.table
	layout.usual = nil
	return fmt.Sprintf("%#v", []any{layout, *m.usual, m.keys, m.readings, m.convention, m.markGiven})
}
