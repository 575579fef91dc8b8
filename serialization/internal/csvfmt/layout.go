// Package csvfmt reads and writes CSV messages, of one line or many, with or
// without a header.
package csvfmt

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

type layout struct {
	table
	found format.Description
	set   charset.Charset
	// keys has the name of each column's field.
	keys []string
	// writeHeader says that most messages start with a header.
	writeHeader bool
}

// Open returns the layout of CSV messages, with the declared columns or else
// those of the sample.
func Open(_ context.Context, src format.Source) (format.Layout, error) {
	set, err := charset.Lookup(src.Charset)
	if err != nil {
		return nil, err
	}
	texts := set.Sample(src.Sample)
	l, err := newLayout(src, texts, false)
	if err != nil {
		return nil, err
	}
	l.set = set
	if src.Columns != nil {
		return l, l.setColumns(src.Columns)
	}
	in := newInferrer(l)
	for _, text := range texts {
		in.begin(text)
		in.observe()
	}
	return l, l.setColumns(in.columns())
}

// newLayout settles all but the columns. In a file, a first line that could be a
// header is one.
func newLayout(src format.Source, texts [][]byte, file bool) (*layout, error) {
	s := sniff(src.Options, texts)
	if s.delimiter == s.quote || strings.ContainsAny(s.delimiter+s.quote, "\r\n\uFFFD") || s.quote == " " {
		return nil, sqlerr.InvalidArgument.New("CsvDelimiter %q and CsvQuote %q cannot be used", s.delimiter, s.quote).
			WithHint("they are two different characters, and no line break")
	}
	never := strings.EqualFold(src.CsvHeader, "False")
	if file && !never && len(s.heads) > 0 && s.heads[0].body()[0].namelike() {
		src.CsvHeader = "True"
	}
	l := &layout{
		table: table{dialect: s.dialect, guessed: src.CsvDelimiter == 0, told: strings.EqualFold(src.CsvHeader, "True")},
		found: format.Description{Options: src.Options, Declared: src.Columns != nil},
	}
	headers := s.headers(src.Options)
	l.usual = plainOrder(s, src.Columns)
	if !never {
		l.known = map[string]bool{}
		for _, name := range slices.Concat(append(headers, keysOf(src.Columns))...) {
			l.known[strings.ToLower(name)] = false
		}
	}
	if len(headers) > 0 {
		l.usual = headerOrder(headers[0])
	}
	withHeader := l.findUsual(texts)
	l.writeHeader = format.Most(withHeader, len(texts)) && slices.ContainsFunc(s.heads, func(h head) bool { return len(h.records) > 1 }) ||
		withHeader == len(texts) && !never && (withHeader > 0 || l.told || src.Columns == nil)

	found := &l.found.Options
	found.Format = "CSV"
	found.CsvDelimiter, _ = utf8.DecodeRuneInString(s.delimiter)
	if !l.told && len(texts) > 0 && withHeader == 0 {
		found.CsvHeader = "False"
	} else if len(texts) > 0 && withHeader == len(texts) {
		found.CsvHeader = "True"
	}
	return l, nil
}

// plainOrder is the order in a topic without headers.
func plainOrder(s *survey, declared []schema.Column) *order {
	width := 0
	for _, key := range keysOf(declared) {
		n, err := strconv.Atoi(strings.TrimPrefix(key, "col"))
		if err != nil || n < 1 || n > maxFields || key != positionName(n-1) {
			return &order{names: keysOf(declared), least: len(declared)}
		}
		width = max(width, n)
	}
	// The columns of a schema file may be only some of the fields.
	o := &order{least: width, open: declared != nil || len(s.heads) == 0}
	var widths []int
	for _, h := range s.heads {
		for _, rec := range h.records {
			widths = append(widths, len(rec.cells))
		}
	}
	// Of equally common widths the first counts.
	slices.Reverse(widths)
	o.least = max(width, commonest(widths))
	for i := range o.least {
		o.names = append(o.names, positionName(i))
	}
	return o
}

// findUsual takes the commonest header as the usual order, and counts the headers.
func (l *layout) findUsual(texts [][]byte) int {
	r := rows{table: &l.table}
	orders := map[string]*order{}
	var keys []string
	for _, text := range texts {
		if r.begin(text); r.header != nil {
			key := strings.Join(r.order.names, "\x00")
			orders[key], keys = r.order, append(keys, key)
		}
	}
	if len(keys) > 0 {
		l.usual = orders[commonest(keys)]
	}
	return len(keys)
}

func keysOf(columns []schema.Column) []string {
	keys := make([]string, len(columns))
	for i, c := range columns {
		if keys[i] = strings.Join(c.Path, "."); keys[i] == "" {
			keys[i] = c.Name
		}
	}
	return keys
}

func (l *layout) setColumns(columns []schema.Column) error {
	l.found.Columns, l.keys = columns, keysOf(columns)
	for i, c := range columns {
		columns[i].Path = []string{l.keys[i]}
		if len(l.known) > 0 {
			l.known[strings.ToLower(l.keys[i])] = c.Type != batch.Text
		}
	}
	l.typed = slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Type != batch.Text })
	return format.Settle(columns, l.found.Options.Key)
}

func (l *layout) Describe() format.Description { return l.found }

// inferrer finds the fields of the rows, and their types.
type inferrer struct {
	rows
	keys    []string
	guesses []scalar.Guess
	// named is false for what may be only a delimiter at the end of each line.
	named []bool

	matched *order
	index   []int
}

func newInferrer(l *layout) *inferrer {
	// A repeated header is not to make text of every column.
	l.typed = true
	return &inferrer{rows: rows{table: &l.table}}
}

// observe notes the rows up to the end, or up to a bad one.
func (in *inferrer) observe() {
	if in.order != in.matched {
		in.matched, in.index = in.order, match(in.order.names, in.keys)
		for i, name := range in.order.names {
			if in.index[i] < 0 {
				in.index[i] = len(in.keys)
				in.keys, in.guesses = append(in.keys, name), append(in.guesses, scalar.Guess{})
				in.named = append(in.named, i < in.order.least)
			}
		}
	}
	for len(in.keys) <= maxFields && in.nextRow() {
		for i, k := range in.index[:min(len(in.index), len(in.fields))] {
			in.guesses[k].Cell(in.cell(i))
		}
	}
}

func (in *inferrer) columns() []schema.Column {
	var columns []schema.Column
	for i, key := range in.keys {
		if in.named[i] || !in.guesses[i].Empty() {
			columns = append(columns, in.guesses[i].Column([]string{key}))
		}
	}
	return columns
}
