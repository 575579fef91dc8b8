package jsonfmt

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// familiar tells in one pass that a row of a file is valid and would teach the
// inferrer nothing, which is true of nearly all (see BenchmarkFile). It gives no
// reasons: any other row takes the inferrer's way.
type familiar struct {
	scanner
	// root is to be reset whenever the inferrer has seen a row.
	root *known
	// counts are those that the inferrer would add one to, for the last row.
	counts []*int
}

// known is a shape, with the order in which keys last came.
type known struct {
	*shape.Shape
	key          literal
	after, first *known
	fields       map[string]*known
	// These kinds of value would not change the shape's guess.
	anyText, anyShortInteger, anyArray, anyBoolean bool
}

func newKnown(sh *shape.Shape, name string) *known {
	text, integer, array, boolean := sh.Guess, sh.Guess, sh.Guess, sh.Guess
	text.String([]byte("text"))
	integer.Number([]byte("1"))
	array.Note(schema.KindOf(batch.JSON), nil)
	boolean.Note(schema.KindOf(batch.Boolean), nil)
	return &known{
		Shape: sh, key: literalOf(string(batch.AppendJSONString(nil, []byte(name))) + ":"), fields: map[string]*known{},
		anyText: text == sh.Guess, anyShortInteger: integer == sh.Guess, anyArray: array == sh.Guess, anyBoolean: boolean == sh.Guess,
	}
}

// field returns nil for a new key, and for one whose dotted path another may have too.
func (k *known) field(name []byte) *known {
	if f, met := k.fields[string(name)]; met {
		return f
	}
	key := string(name)
	sh := k.Field(key)
	if sh == nil {
		return nil
	}
	var f *known
	if !slices.ContainsFunc(k.Keys, func(other string) bool { return dotsInto(key, other) || dotsInto(other, key) }) {
		f = newKnown(sh, key)
	}
	k.fields[key] = f
	return f
}

// dotsInto reports that a key spells a path within the field of another.
func dotsInto(key, other string) bool {
	return len(key) > len(other) && key[len(other)] == '.' && key[:len(other)] == other
}

// row passes the value at b[i] if it is a familiar row.
func (f *familiar) row(seen *shape.Shape, b []byte, i int) int {
	if b[i] != '{' || mayBeEnvelope(b[f.space(b, i+1):]) {
		return failed
	}
	if f.root == nil {
		f.root = newKnown(seen, "")
	}
	f.counts, f.spaced = f.counts[:0], false
	return f.object(f.root, b, i, 0)
}

// count notes the last row as the inferrer would have.
func (f *familiar) count() {
	for _, n := range f.counts {
		*n++
	}
}

func (f *familiar) object(parent *known, b []byte, i, depth int) int {
	if parent.Objects == 0 {
		return failed
	}
	f.counts = append(f.counts, &parent.Objects)
	if parent.TooWide {
		return f.value(b, i, depth)
	}
	i, more := f.open(b, i, depth, '}')
	for link := &parent.first; more; {
		k := *link
		if k != nil && (i+16 <= len(b) && len(k.key.text) <= 16 && k.key.startsWith((*[16]byte)(b[i:])) || k.key.isAt(b, i)) {
			i = f.space(b, i+len(k.key.text))
		} else {
			var name []byte
			if name, i = f.member(b, i); i == failed {
				return failed
			}
			if k = parent.field(name); k == nil {
				return failed
			}
			*link = k
		}
		link = &k.after
		switch peek(b, i) {
		case '{':
			i = f.object(k, b, i, depth+1)
		case 'n':
			i = f.word(b, i)
		default:
			f.counts = append(f.counts, &k.Others)
			i = f.other(k, b, i, depth+1)
		}
		if peek(b, i) == ',' {
			i = f.space(b, i+1)
		} else {
			i, more = f.next(b, i, '}')
		}
	}
	return i
}

// other passes a value that is neither an object nor null.
func (f *familiar) other(k *known, b []byte, i, depth int) int {
	const shortInteger = 15 // digits that a double holds too
	c := peek(b, i)
	switch {
	case c == '"' && k.anyText:
		if i = plainWords(b, i+1); peek(b, i) == '"' {
			return i + 1
		}
		return f.textFrom(b, i)
	case c-'1' <= 8 && k.anyShortInteger:
		if end := digits(b, i+1); end-i <= shortInteger && peek(b, end) != '.' && peek(b, end)|0x20 != 'e' {
			return end
		}
	case c == '[' && k.anyArray, (c == 't' || c == 'f') && k.anyBoolean:
		return f.value(b, i, depth)
	}
	f.escaped = false
	end := f.value(b, i, depth)
	if end == failed {
		return failed
	}
	guess := k.Guess
	noteOther(&guess, b[i:end], f.escaped)
	if guess != k.Guess {
		return failed
	}
	return end
}
