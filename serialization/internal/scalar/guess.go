// Package scalar holds what the text formats share: finding the type of a field
// from its values, and turning text into a value of that type and back.
package scalar

import (
	"bytes"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

// Guess finds the narrowest type that holds every value of a field unchanged.
type Guess struct {
	widest batch.Type
	scale  int
	// exceedsDouble is set by a number that a DOUBLE would change.
	exceedsDouble bool
	notFinite     bool
}

// maxDigits is where a number is too long to be anything but text.
const maxDigits = 1000

// Add notes a value whose type is known.
func (g *Guess) Add(t batch.Type) {
	if g.widest.HasDate() && t != g.widest {
		// A wider type would add a time or a zone that the text does not have.
		t = batch.Text
	}
	g.widest = batch.Widen(g.widest, t)
	g.exceedsDouble = g.exceedsDouble || t == batch.Decimal
}

// Empty reports that no value was seen.
func (g *Guess) Empty() bool { return g.widest == batch.Unknown && !g.notFinite }

// Number notes a number, and reports false if text is none.
func (g *Guess) Number(text []byte) bool {
	var n number
	if !n.scan(text) {
		return false
	}
	_, exact := n.float64(text)
	_, isInt := n.int64()
	switch {
	case isInt:
		g.Add(batch.Bigint)
		g.exceedsDouble = g.exceedsDouble || !exact
	case exact && !n.integer:
		g.Add(batch.Double)
	case n.digits > maxDigits || max(n.exponent, -n.exponent) > maxDigits:
		g.Add(batch.Text)
	default:
		g.Add(batch.Decimal)
	}
	g.scale = max(g.scale, min(-n.exponent, maxDigits))
	return true
}

// String notes a value that the format marks as text. It may still be a time.
func (g *Guess) String(text []byte) {
	if g.widest == batch.Text {
		return
	}
	if v, ok := batch.ParseISOTime(text); ok {
		g.Add(v.Type)
	} else if _, ok := notFinite(text); ok {
		g.notFinite = true
	} else {
		g.Add(batch.Text)
	}
}

// Cell notes a value of a format in which everything is text. A blank one fits
// every type.
func (g *Guess) Cell(text []byte) {
	text = Trim(text)
	if len(text) == 0 || g.widest == batch.Text {
		return
	}
	if _, ok := boolean(text); ok {
		g.Add(batch.Boolean)
	} else if isCode(text) || !g.Number(text) {
		g.String(text)
	}
}

// isCode tells 12E3, which is more often a part number than 12000, from 1.2E4
// and 1e-05, which programs write.
func isCode(text []byte) bool {
	return bytes.ContainsAny(text, "eE") && !bytes.ContainsAny(text[1:], ".+-")
}

// Type returns the type.
func (g *Guess) Type() batch.Type {
	switch {
	case g.widest == batch.Bigint && !g.notFinite:
		return batch.Bigint
	case g.widest.IsNumber() && !g.exceedsDouble:
		return batch.Double
	case g.widest == batch.Unknown || g.notFinite:
		return batch.Text
	}
	return g.widest
}

// AddDecimal notes a DECIMAL whose scale a schema gives.
func (g *Guess) AddDecimal(scale int) {
	g.Add(batch.Decimal)
	g.scale = max(g.scale, scale)
}

// Column returns a column of the type, with no name yet.
func (g *Guess) Column(path []string) schema.Column {
	c := schema.Column{Type: g.Type(), Path: append([]string(nil), path...)}
	if c.Type == batch.Decimal {
		c.Scale = g.scale
	}
	return c
}

// Trim drops the white space around text.
func Trim(text []byte) []byte {
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\n' || c == '\r') }

func boolean(text []byte) (n int64, ok bool) {
	switch string(text) {
	case "true", "True", "TRUE":
		return 1, true
	case "false", "False", "FALSE":
		return 0, true
	}
	return 0, false
}
