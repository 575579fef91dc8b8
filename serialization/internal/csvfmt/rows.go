package csvfmt

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// order says which field of a record is which.
type order struct {
	names []string
	// minFields is how many fields a record must have. Beyond names it may have only
	// empty ones, unless open is set.
	minFields int
	open      bool
}

func headerOrder(names []string) *order {
	o := &order{names: names, minFields: len(names)}
	for o.minFields > 1 && names[o.minFields-1] == positionName(o.minFields-1) {
		o.minFields--
	}
	return o
}

// table is what it takes to tell a message's header from its rows.
type table struct {
	dialect
	// delimiterGuessed lets a header show that its message has another delimiter.
	delimiterGuessed bool
	// headerPromised is set by CsvHeader=True.
	headerPromised bool
	// known has, in lower case, every name that a header may have, and whether its
	// column is of a type that no name would fit. It is empty if there are no headers.
	known map[string]bool
	// typed is set if some column is not TEXT, so that a repeated header cannot be a row.
	typed bool
	// usual is the order in a message without a header.
	usual *order
}

// rows walks the rows of a message, for inference and decoding alike.
type rows struct {
	reader
	table *table
	order *order
	// header is the current message's header line, or nil.
	header []byte

	// The previous message's header, which the next usually repeats.
	lastLine    []byte
	lastOrder   *order
	lastDialect dialect
	lower       []byte
}

// begin passes the title and header, if the message has them.
func (r *rows) begin(text []byte) {
	t := r.table
	if n := len(r.lastLine); n > 0 && len(text) > n && (text[n] == '\n' || text[n] == '\r') && bytes.HasPrefix(text, r.lastLine) {
		r.reset(text, r.lastDialect)
		r.pos, r.header, r.order = n, r.lastLine, r.lastOrder
		return
	}
	if len(t.known) > 0 || t.headerPromised {
		if r.findHeader(text, t.dialect) {
			return
		}
		for i := 0; t.delimiterGuessed && len(r.fields) != len(t.usual.names) && i < len(delimiters); i++ {
			other := t.dialect
			other.delimiter = delimiters[i : i+1]
			if other.delimiter != other.quote && r.findHeader(text, other) {
				return
			}
		}
	}
	r.reset(text, t.dialect)
	r.readSepLine()
	r.header, r.order = nil, t.usual
}

func (r *rows) findHeader(text []byte, d dialect) bool {
	r.reset(text, d)
	r.readSepLine()
	for titles := 0; titles <= maxTitles && r.next(); titles++ {
		title := isTitle(len(r.fields), r.filled(), r.table.usual.minFields)
		if r.isHeader() || r.table.headerPromised && !title && d == r.table.dialect && r.more() && r.record().namelike() {
			r.lastLine, r.lastDialect = append(r.lastLine[:0], r.line()...), r.dialect
			r.lastOrder = headerOrder(namesOf(r.record().cells))
			r.header, r.order = r.lastLine, r.lastOrder
			return true
		}
		if !title {
			break
		}
	}
	return false
}

// isHeader reports whether the current record has the table's names, give or take
// a few. If that is not clear, it is a row.
func (r *rows) isHeader() bool {
	known, unknown, misfit := 0, 0, false
	for i := range r.fields {
		name := bytes.TrimSpace(r.cell(i))
		if typed, ok := r.table.known[string(r.fold(name))]; ok {
			known, misfit = known+1, misfit || typed
		} else if len(name) > 0 {
			unknown++
		}
	}
	switch {
	case known == 0:
		return false
	case unknown == 0 && known*2 > r.table.usual.minFields:
		names := namesOf(r.record().cells)
		return misfit || !slices.ContainsFunc(names, func(name string) bool {
			_, ok := r.table.known[strings.ToLower(name)]
			return !ok
		})
	default:
		// Where headers are promised, one may have numbers for names, such as years.
		promised := r.table.headerPromised && known >= unknown && r.hasName()
		return r.more() && (promised || (known > max(unknown, 1) || misfit) && r.record().namelike())
	}
}

// hasName reports whether the current record has a known name that is no number,
// as a number alone may be a value that equals one by chance.
func (r *rows) hasName() bool {
	return slices.ContainsFunc(r.record().cells, func(cell string) bool {
		_, ok := r.table.known[strings.ToLower(strings.TrimSpace(cell))]
		return ok && !numberish(cell)
	})
}

// fold is bytes.ToLower without its allocation for ASCII.
func (r *rows) fold(name []byte) []byte {
	r.lower = r.lower[:0]
	for _, c := range name {
		if c >= 0x80 {
			return bytes.ToLower(name)
		}
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		r.lower = append(r.lower, c)
	}
	return r.lower
}

// nextRow moves to the next row. Lines of only delimiters are a spreadsheet's
// blank rows, and the header comes again where files were joined.
func (r *rows) nextRow() bool {
	for r.next() {
		if r.null(0) && r.used() == 0 || r.table.typed && r.pos-r.start == len(r.header) && bytes.Equal(r.line(), r.header) {
			continue
		}
		if n, o := len(r.fields), r.order; n != len(o.names) && (n < o.minFields || !o.open && r.used() > len(o.names)) {
			r.err = sqlerr.BadMessage.New("the CSV line %.40q should have %d fields, and has %d", r.line(), len(o.names), n)
			if len(o.names) == 1 && r.delimiter == "," && numberish(string(r.line())) {
				r.err = sqlerr.BadMessage.New("the CSV line %.40q has %d fields below one name (if it is one number, name another delimiter, such as ;)", r.line(), n)
			}
			return false
		}
		return true
	}
	return false
}

// match returns for each name its index among keys, or -1. A name that is not
// there as it is spelled may be in another case.
func match(names, keys []string) []int {
	exact, folded := make(map[string]int, len(keys)), make(map[string]int, len(keys))
	for i, key := range slices.Backward(keys) {
		exact[key], folded[strings.ToLower(key)] = i, i
	}
	found, taken := make([]int, len(names)), make([]bool, len(keys))
	for i, name := range names {
		found[i] = -1
		if k, ok := exact[name]; ok {
			found[i], taken[k] = k, true
		}
	}
	for i, name := range names {
		if k, ok := folded[strings.ToLower(name)]; ok && found[i] < 0 && !taken[k] {
			found[i], taken[k] = k, true
		}
	}
	return found
}
