// Package scalar holds what the text formats share: finding the type of a field
// from its values, and turning text into a value of that type and back.
package scalar

import (
	"cmp"
	"fmt"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

// Guess finds the narrowest type that holds every value of a field unchanged. The
// order of the values does not matter.
type Guess struct {
	kinds schema.Kinds
	scale int
	// noNumber is the start of the first value that is none.
	noNumber string
}

// maxDigits is where a number is too long to be anything but text.
const maxDigits = 1000

// Add notes a value whose type is known.
func (g *Guess) Add(t batch.Type) { g.kinds |= schema.KindOf(t) }

// Note notes a value that is no number, by its kind and its text.
func (g *Guess) Note(kind schema.Kinds, text []byte) {
	const shown = 40
	g.kinds |= kind
	if g.noNumber == "" {
		g.noNumber = fmt.Sprintf("%.*q", shown, text[:min(len(text), 4*shown)])
	}
}

// Merge notes the values of another guess.
func (g *Guess) Merge(other Guess) {
	g.kinds, g.scale, g.noNumber = g.kinds|other.kinds, max(g.scale, other.scale), cmp.Or(g.noNumber, other.noNumber)
}

// Covers reports that the values of another guess would tell nothing new.
func (g *Guess) Covers(other Guess) bool {
	return other.kinds&^g.kinds == 0 && (other.scale <= g.scale || g.Type() != batch.Decimal)
}

// Empty reports that no value was seen, blank ones aside.
func (g *Guess) Empty() bool { return g.kinds&^schema.Blank == 0 }

// Number notes a number, and reports false if text is none.
func (g *Guess) Number(text []byte) bool {
	var n number
	if !n.scan(text) {
		if _, ok := notFinite(text); !ok {
			return false
		}
		g.kinds |= schema.NotFinite
		return true
	}
	_, exact := n.float64(text)
	_, isInt := n.int64()
	switch {
	case isInt && exact:
		g.Add(batch.Bigint)
	case isInt:
		g.kinds |= schema.KindOf(batch.Bigint) | schema.WideInteger
	case exact && !n.integer:
		g.Add(batch.Double)
	case n.digits > maxDigits || max(n.exponent, -n.exponent) > maxDigits:
		g.Note(schema.KindOf(batch.Text), text)
	default:
		g.Add(batch.Decimal)
	}
	g.scale = max(g.scale, min(-n.exponent, maxDigits))
	return true
}

// String notes a value that the format marks as text. It may still be a time.
func (g *Guess) String(text []byte) {
	if g.kinds.Has(batch.Text) {
		return
	}
	if v, ok := batch.ParseISOTime(text); ok {
		g.Note(schema.KindOf(v.Type), text)
	} else if notFiniteWord(text) {
		g.kinds |= schema.NotFiniteWord
	} else {
		g.Note(schema.KindOf(batch.Text), text)
	}
}

// Cell notes a value of a format in which everything is text. A blank one fits
// every type.
func (g *Guess) Cell(text []byte) {
	text = Trim(text)
	if _, ok := boolean(text); ok {
		g.Note(schema.KindOf(batch.Boolean), text)
	} else if len(text) == 0 {
		g.kinds |= schema.Blank
	} else if isCode(text) || !g.Number(text) {
		g.String(text)
	}
}

// isCode tells 12E3, which is more often a part number than 12000, from 1.2E4
// and 1e-05, which programs write.
func isCode(text []byte) bool {
	for i := 1; i < len(text)-1; i++ {
		if text[i]-'0' > 9 {
			return text[i]|0x20 == 'e' && text[i+1]-'0' <= 9
		}
	}
	return false
}

// Type returns the type.
func (g *Guess) Type() batch.Type {
	const notFinite = schema.NotFinite | schema.NotFiniteWord
	kinds := g.kinds &^ schema.Blank
	switch {
	case kinds == 0 || kinds == schema.NotFiniteWord:
		return batch.Text
	case kinds&^schema.WideInteger == schema.KindOf(batch.Bigint):
		return batch.Bigint
	case kinds&^(schema.KindOf(batch.Bigint)|schema.KindOf(batch.Double)|notFinite) == 0:
		return batch.Double
	case kinds&^schema.Numbers == 0:
		return batch.Decimal
	case kinds&^schema.Nested == 0:
		return batch.JSON
	}
	// Of a date and a timestamp too, since the wider would add what the text lacks.
	return cmp.Or(kinds.Only(), batch.Text)
}

// AddDecimal notes a DECIMAL whose scale a schema gives.
func (g *Guess) AddDecimal(scale int) {
	g.Add(batch.Decimal)
	g.scale = max(g.scale, scale)
}

// Column returns a column of the type, with no name yet.
func (g *Guess) Column(path []string) schema.Column {
	c := schema.Column{Type: g.Type(), Path: append([]string(nil), path...), Seen: g.kinds, Untyped: g.kinds == 0}
	if c.Type == batch.Decimal {
		c.Scale = g.scale
	}
	if c.Type == batch.Text && g.kinds&schema.Numbers != 0 {
		c.Doubt = "has numbers, and also " + cmp.Or(g.noNumber, "values that are none")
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
