package csvfmt

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

// values is what the rows had in one field.
type values struct {
	key string
	// named is false for what may be only a delimiter at the end of each line.
	named bool
	// apart says that a header had another name that differs only in case.
	apart bool
	// guess and signs take in the values that the convention refuses too.
	guess scalar.Guess
	signs signs
	tally
}

// tally counts the cells of a field. Only a sample has one, or a file.
type tally struct {
	// typed counts the numbers and dates, and words the other cells that are not blank.
	typed, words int
	// points and commas count the numbers that prove a decimal mark.
	points, commas int
	// fractions counts those of the latter that have the comma itself, as 1.250.000 has not.
	fractions int
	// lists counts the words such as 1,2,3 and 1.2.3, beside which 1,2 and 1.2 are no numbers.
	lists int
	// odd has the first few different words, and oddLine the line of the first.
	odd     []string
	oddLine *line
}

// line is the start of a line, kept for a notice.
type line struct {
	text string
	// hasData says that there is a number or date in it, as in no row of units.
	hasData bool
}

// maxShown is more bytes of a word or line than a notice shows.
const maxShown = 400

// maxOdd is how many different words a column's rows of units and totals may have.
const maxOdd = 3

// mostlyTyped tells a column of numbers or dates from text that has a few by chance.
func (t *tally) mostlyTyped() bool {
	proofs := t.points + t.commas
	return t.typed >= t.words && (proofs == 0 || t.lists*4 <= proofs)
}

// inferrer finds the fields of the rows, and their types.
type inferrer struct {
	rows
	cleaner
	mapping *mapping
	seen    []values
	// strict makes a value that contradicts its column an error.
	strict bool
	// current is the current row's line, once a field has asked for it.
	current *line

	// index has the place in seen, and readings the reading, of each name of matched.
	matched  *order
	index    []int
	readings []reading
}

func newInferrer(m *mapping) *inferrer { return &inferrer{rows: rows{table: &m.table}, mapping: m} }

func (in *inferrer) plan() {
	names := in.order.names
	in.matched, in.index, in.readings = in.order, match(names, keysIn(in.seen)), in.mapping.readingsOf(names)
	spellings := make(map[string]int, len(names))
	for _, name := range names {
		spellings[strings.ToLower(name)]++
	}
	for i, name := range names {
		if in.index[i] < 0 {
			in.index[i], in.seen = len(in.seen), append(in.seen, values{key: name})
		}
		f := &in.seen[in.index[i]]
		f.named, f.apart = f.named || i < in.order.minFields, f.apart || spellings[strings.ToLower(name)] > 1
	}
}

// observe notes the rows up to the end, or up to a bad one. It returns only a
// contradiction, and leaves any other fault in err.
func (in *inferrer) observe() error {
	if in.order != in.matched {
		in.plan()
	}
	for len(in.seen) <= maxFields && in.nextRow() {
		in.current = nil
		if in.strict {
			if err := in.mapping.checkRow(&in.rows, in.readings, &in.cleaner); err != nil {
				return err
			}
		}
		for i, k := range in.index[:min(len(in.index), len(in.fields))] {
			if !in.null(i) {
				in.note(&in.seen[k], &in.readings[i], in.cell(i))
			}
		}
	}
	return nil
}

func (in *inferrer) note(f *values, r *reading, cell []byte) {
	text, found := in.clean(r.convention, cell)
	f.guess.Cell(text)
	f.signs |= found &^ r.settled
	switch {
	case found&decimalPoint != 0:
		f.points++
	case found&decimalComma != 0:
		f.commas++
		f.fractions += bytes.Count(cell, []byte(","))
	}
	text = scalar.Trim(text)
	switch {
	case len(text) == 0:
	case found != 0 || f.guess.Type().IsNumber() || f.guess.Type().HasDate() || isTyped(text):
		f.typed++
	case isAmount(text):
		f.typed++
		f.signs |= amount
	default:
		in.noteWord(&f.tally, text)
	}
}

func (in *inferrer) noteWord(t *tally, word []byte) {
	t.words++
	if isDigit(word[0]) && bytes.ContainsAny(word, ".,") && len(bytes.Trim(word, "0123456789.,")) == 0 {
		t.lists++
	}
	word = word[:min(len(word), maxShown)]
	if len(t.odd) > maxOdd || slices.ContainsFunc(t.odd, func(odd string) bool { return odd == string(word) }) {
		return
	}
	t.odd = append(t.odd, string(word))
	if t.oddLine != nil {
		return
	}
	if in.current == nil {
		text := in.line()
		in.current = &line{text: string(text[:min(len(text), maxShown)]), hasData: slices.ContainsFunc(in.record().cells, numberish)}
	}
	t.oddLine = in.current
}

// isTyped reports a number or a time in the plain spelling.
func isTyped(text []byte) bool {
	var g scalar.Guess
	if g.Number(text) {
		return true
	}
	_, ok := batch.ParseISOTime(text)
	return ok
}

// survey reads a sample, and decides the decimal mark unless the user has.
func (m *mapping) survey(texts [][]byte) *inferrer {
	// Skip a repeated header, which would make every column TEXT.
	m.typed = true
	read := func() *inferrer {
		in := newInferrer(m)
		for _, text := range texts {
			in.begin(text)
			_ = in.observe() // a sample contradicts nothing
		}
		return in
	}
	in := read()
	if !m.markGiven {
		m.decideMark(in.seen)
		if m.convention.mark != assumed.mark {
			in = read()
		}
	}
	m.sampled = make(map[string]tally, len(in.seen))
	for _, f := range in.seen {
		m.sampled[f.key] = f.tally
	}
	return in
}

// decideMark gives a vote to each column of numbers. If they disagree, the loser's
// numbers are text, and so are those that both marks can read.
func (m *mapping) decideMark(fields []values) {
	var seen signs
	points, commas, fractions := 0, 0, 0
	header := keysIn(fields)
	for i := range fields {
		if f := &fields[i]; f.mostlyTyped() && !m.keepsText(f.key, header) {
			seen |= f.signs
			fractions += f.fractions
			if format.AtLeastHalf(f.points, f.points+f.commas) {
				points++
			}
			if format.AtLeastHalf(f.commas, f.points+f.commas) {
				commas++
			}
		}
	}
	switch {
	case commas > points:
		m.convention, m.found.Options.CsvDecimal = m.convention.withMark(','), "Comma"
	case points > 0:
		m.convention, m.found.Options.CsvDecimal = m.convention.withMark('.'), "Point"
	case seen&unclearMark == unclearPoint:
		// A schema file keeps the assumption that these values were read by.
		m.found.Options.CsvDecimal = "Point"
	}
	// Few who write decimal commas put commas between fields, so there one cell proves little.
	doubtful := m.delimiter == "," && fractions < 2
	if commas > 0 && (points > 0 || doubtful) {
		m.convention.refused |= unclearMark
	}
}
