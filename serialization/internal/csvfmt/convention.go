package csvfmt

import (
	"bytes"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

// signs are what the spelling of cells shows about the way they were written.
type signs uint16

const (
	// decimalPoint is in 4.5 and 1,250,000, and decimalComma in 4,5 and 1.250.000.
	decimalPoint signs = 1 << iota
	decimalComma
	// unclearPoint is in 1.250 and unclearComma in 1,250: a number under either mark.
	unclearPoint
	unclearComma
	// dayFirst is in 31/01/2026, monthFirst in 01/31/2026, and unclearOrder in 03/04/2026.
	dayFirst
	monthFirst
	unclearOrder
	// respelledNumber and respelledDate are in those that SQL does not write so.
	respelledNumber
	respelledDate
	// shortYear is in 31/01/26, which is text because it names no century.
	shortYear
	// amount is in $4.50 and 12%, which are text because the sign is part of the value.
	amount

	unclearMark = unclearPoint | unclearComma
	markSigns   = decimalPoint | decimalComma | unclearMark
	bothOrders  = dayFirst | monthFirst
	orderSigns  = bothOrders | unclearOrder
)

// convention is how a column writes numbers and dates.
type convention struct {
	// mark is the decimal mark.
	mark byte
	// order is dayFirst, monthFirst, or 0 if that is not known.
	order signs
	// refused has the signs of a value that cannot be read by this convention.
	refused signs
}

// assumed is the convention until a sample or the user says otherwise.
var assumed = convention{mark: '.', refused: decimalComma | unclearComma | unclearOrder}

func (c convention) withMark(mark byte) convention {
	c.mark, c.refused = mark, c.refused&^markSigns|decimalComma
	if mark == ',' {
		c.refused ^= decimalComma | decimalPoint
	}
	return c
}

// withOrder takes the order from signs that show exactly one.
func (c convention) withOrder(seen signs) convention {
	if order := seen & bothOrders; order == dayFirst || order == monthFirst {
		c.order, c.refused = order, c.refused&^orderSigns|bothOrders&^order
	}
	return c
}

// cleaner gives numbers and dates the spelling that package scalar reads.
type cleaner struct{ buffer, spare []byte }

// clean returns a number or date in the plain spelling, good until the next call, and
// any other cell as it is. One that the convention refuses is read by another.
func (cl *cleaner) clean(c convention, cell []byte) ([]byte, signs) {
	text := scalar.Trim(cell)
	if len(text) == 0 {
		return cell, 0
	}
	if startsAsNumber(text) {
		if number, found := cl.number(c.mark, text); number != nil {
			return number, found
		}
	}
	if len(text) >= len("1/1/26") {
		if iso, found := cl.date(c.order, text); iso != nil {
			return iso, found
		}
	}
	return cell, 0
}

func startsAsNumber(text []byte) bool {
	return isDigit(text[0]) || text[0] == '-' || text[0] == '(' || text[0] == minusSign[0]
}

// number returns nil for text that is no number under either mark.
func (cl *cleaner) number(mark byte, text []byte) (number []byte, found signs) {
	if _, rest := cutDigits(text); len(rest) == 0 {
		return text, 0
	}
	var own, other bool
	cl.buffer, own = appendNumber(cl.buffer[:0], text, mark)
	cl.spare, other = appendNumber(cl.spare[:0], text, otherMark(mark))
	number = cl.buffer
	switch {
	case own && other && bytes.Equal(cl.buffer, cl.spare):
	case own && other && bytes.IndexByte(text, '.') >= 0:
		found = unclearPoint
	case own && other:
		found = unclearComma
	case !own && !other, isAddress(text):
		return nil, 0
	case !own:
		number, found = cl.spare, signOf(otherMark(mark))
	default:
		found = signOf(mark)
	}
	if !bytes.Equal(number, text) {
		found |= respelledNumber
	}
	return number, found
}

func signOf(mark byte) signs {
	if mark == ',' {
		return decimalComma
	}
	return decimalPoint
}

// date returns nil for text that is no date in either order.
func (cl *cleaner) date(order signs, text []byte) (iso []byte, found signs) {
	if _, ok := batch.ParseISOTime(text); ok {
		return text, 0
	}
	if text[1] == ':' || text[2] == ':' {
		return cl.timeOfDay(text)
	}
	d, ok := scanDate(text)
	if !ok {
		return nil, 0
	}
	if d.swappable {
		switch {
		case d.day > 12:
			found = dayFirst
		case d.month > 12:
			found = monthFirst
		default:
			found = unclearOrder
		}
		if found == monthFirst || found == unclearOrder && order == monthFirst {
			d.day, d.month = d.month, d.day
		}
	}
	if len(d.year) == 2 {
		return cl.withShortYear(d, text)
	}
	if cl.buffer, ok = d.appendISO(cl.buffer[:0]); !ok {
		return nil, 0
	}
	return cl.buffer, found | respelledDate
}

// timeOfDay reads 9:05:00 and 9:05 AM. A bare 9:05 may be a score or a duration.
func (cl *cleaner) timeOfDay(text []byte) ([]byte, signs) {
	d := date{rest: text}
	var ok bool
	cl.buffer, ok = d.appendClock(cl.buffer[:0])
	if _, valid := batch.ParseISOTime(cl.buffer); !ok || !valid || bytes.Count(text, []byte(":")) < 2 && text[len(text)-1]|0x20 != 'm' {
		return nil, 0
	}
	return cl.buffer, respelledDate
}

var leapYear = []byte("2000")

func (cl *cleaner) withShortYear(d date, text []byte) ([]byte, signs) {
	// 1.2.10 is more often a version, and 10-11-12 a code.
	if d.swappable && bytes.IndexByte(text, '/') < 0 && (len(text) < 8 || text[2] != '.' || text[5] != '.') {
		return nil, 0
	}
	var ok bool
	d.year = leapYear
	if cl.buffer, ok = d.appendISO(cl.buffer[:0]); !ok {
		return nil, 0
	}
	return text, shortYear
}
