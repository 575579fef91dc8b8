package csvfmt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// remedies are the words for the settings, which are not the same for a topic and a file.
type remedies struct {
	point, comma, dayFirst, monthFirst string
	// source is what the sample was taken from, and otherwise the way out of a contradiction.
	source, otherwise string
	// oddRow is the way round a row of units or totals.
	oddRow string
}

var (
	topicRemedies = &remedies{
		point: "CsvDecimal=Point", comma: "CsvDecimal=Comma", dayFirst: "CsvDateOrder=DMY", monthFirst: "CsvDateOrder=MDY",
		source: "the sample", otherwise: "declare the column as TEXT in Columns", oddRow: "filter it out and cast the column",
	}
	fileRemedies = &remedies{
		point: "--decimal point", comma: "--decimal comma", dayFirst: "--date-order dmy", monthFirst: "--date-order mdy",
		source: "the start of the file", otherwise: "mend the line", oddRow: "take it out of the file",
	}
)

func (r *remedies) settle(found signs) string {
	if found&markSigns != 0 {
		return fmt.Sprintf("%s reads 1,250.5, and %s reads 1.250,5", r.point, r.comma)
	}
	return fmt.Sprintf("%s reads the day first, and %s the month", r.dayFirst, r.monthFirst)
}

// advise says why a column that looks like numbers or dates is TEXT.
func (m *mapping) advise(c *schema.Column, f *values) {
	if c.Type != batch.Text {
		return
	}
	refused := m.refusedIn(f)
	var reasons []string
	if refused == 0 && f.signs&respelledNumber != 0 && !m.file {
		c.Remedy = m.castRemedy()
		reasons = append(reasons, "it has other values among its numbers: "+c.Remedy)
	}
	switch {
	case f.guess.Type() == batch.Text && !f.mostlyTyped():
	case refused != 0:
		c.Doubt, c.Unsorted, c.Remedy = doubtOf(refused), true, m.remedies.settle(refused)
		reasons = append(reasons, fmt.Sprintf("it %s: %s", c.Doubt, c.Remedy))
	case f.signs&shortYear != 0:
		c.Doubt, c.Remedy = "has dates with years of two digits", "read them with to_date and a format such as 'MM/DD/YY'"
		reasons = append(reasons, "it "+c.Doubt+", which name no century")
	case f.signs&amount != 0:
		c.Doubt, c.Remedy = "has numbers with a currency or percent sign", "take the signs and separators off with replace, and then cast it"
	case f.signs&respelledDate != 0:
		c.Doubt, c.Unsorted = "has dates or times that do not sort as text, and values of another kind", true
		c.Remedy = "if those are timestamps, declare it TIMESTAMP in Columns; otherwise filter them out and use to_date"
	}
	if f.hasOddRow() && f.mostlyTyped() {
		reasons = append(reasons, fmt.Sprintf("it has %.40q in the line %.80q: if that is a row of units or totals, %s", f.odd[0], f.oddLine.text, m.remedies.oddRow))
	}
	if reasons != nil {
		c.Notice = fmt.Sprintf("column %q is TEXT because %s", c.Name, strings.Join(reasons, "; and "))
	}
}

// castRemedy is for numbers in text, where they keep a spelling that a cast would misread.
func (m *mapping) castRemedy() string {
	plain := "replace(x, ',', '')"
	if m.convention.mark == ',' {
		plain = "replace(replace(x, '.', ''), ',', '.')"
	}
	return "they keep their separators, so replace those before a cast, as in try_cast(" + plain + " AS numeric)"
}

func doubtOf(refused signs) string {
	switch {
	case refused&decimalPoint != 0:
		return "has numbers with a decimal point, where a comma is expected"
	case refused&decimalComma != 0:
		return "has numbers with a decimal comma, where a point is expected"
	case refused&unclearComma != 0:
		return "has numbers like 1,250, whose comma may be decimal or stand for thousands"
	case refused&unclearPoint != 0:
		return "has numbers like 1.250, whose point may be decimal or stand for thousands"
	case refused&bothOrders == bothOrders:
		return "has dates with the day first, and others with the month first"
	case refused&dayFirst != 0:
		return "has dates with the day first, where the month is expected"
	case refused&monthFirst != 0:
		return "has dates with the month first, where the day is expected"
	default:
		return "has dates like 03/04/2026, which may start with the day or the month"
	}
}

// hasOddRow reports that a few words, and no codes or missing values, stand among typed cells.
func (t *tally) hasOddRow() bool {
	return t.words > 0 && t.typed >= max(t.words, 2) && len(t.odd) <= maxOdd && !slices.ContainsFunc(t.odd, func(word string) bool {
		return numberish(word) || t.oddLine.hasData && slices.Contains(absent, strings.ToLower(word))
	})
}

// onlyMissing reports that the words among typed cells all stand for a missing value.
func (t *tally) onlyMissing() bool {
	return len(t.odd) <= maxOdd && !slices.ContainsFunc(t.odd, func(word string) bool { return !slices.Contains(absent, strings.ToLower(word)) })
}

// checkRow returns the error for the first cell of the current row that contradicts its column.
func (m *mapping) checkRow(r *rows, readings []reading, cl *cleaner) error {
	for i := range readings[:min(len(readings), len(r.fields))] {
		if readings[i].contradicts == 0 {
			continue
		}
		cell := r.cell(i)
		if _, found := cl.clean(readings[i].convention, cell); found&readings[i].contradicts != 0 {
			return m.contradiction(r.order.names[i], cell, found)
		}
	}
	return nil
}

func (m *mapping) contradiction(key string, cell []byte, found signs) error {
	var problem string
	switch {
	case found&decimalPoint != 0:
		problem = "is written with a decimal point, and numbers are read with a comma"
	case found&decimalComma != 0:
		problem = "is written with a decimal comma, and numbers are read with a point"
	case found&unclearMark != 0:
		problem = "is two different numbers, and " + m.remedies.source + " does not show the decimal mark"
	case found&dayFirst != 0:
		problem = "has the day first, and the column is read with the month first"
	case found&monthFirst != 0:
		problem = "has the month first, and the column is read with the day first"
	default:
		problem = "is two different dates, and " + m.remedies.source + " does not show their order"
	}
	if k := match([]string{key}, m.keys)[0]; k >= 0 {
		key = m.found.Columns[k].Name
	}
	return sqlerr.BadMessage.New("%.40q %s (%s; if both are in use, %s)", cell, problem, m.remedies.settle(found), m.remedies.otherwise).OnColumn(key)
}
