package batch

import "slices"

// A text is copied in one move of shortText bytes, or in four, whatever its length.
const (
	shortText  = 16
	mediumText = 4 * shortText
)

type move = [shortText]byte

// Dictionary has the distinct texts of a column. It never changes.
type Dictionary struct {
	// If each fits with its length in the last byte, they are in short. Otherwise they
	// are one after the other in data, with mediumText bytes to spare.
	short   []move
	data    []byte
	starts  []int32
	longest int
}

// NewDictionary also returns each row's code. It returns nil if too few texts repeat.
func NewDictionary(v *Vector) (*Dictionary, []int32) {
	// A column whose first rows all differ is given up early.
	const trial = 512
	d, codes, known := &Dictionary{starts: []int32{0}}, make([]int32, v.Len()), map[string]int32{}
	for i := range codes {
		text := v.Bytes(i)
		code, ok := known[string(text)]
		if !ok {
			code = int32(len(known))
			if len(known) > v.Len()/2 || i >= trial && len(known) > i-i/16 {
				return nil, nil
			}
			known[string(text)] = code
			d.data, d.longest = append(d.data, text...), max(d.longest, len(text))
			d.starts = append(d.starts, int32(len(d.data)))
		}
		codes[i] = code
	}
	if d.longest >= shortText {
		d.data, d.starts = slices.Concat(d.data, make([]byte, mediumText)), slices.Clone(d.starts)
		return d, codes
	}
	short := make([]move, len(known))
	for text, code := range known {
		short[code][shortText-1] = byte(copy(short[code][:], text))
	}
	return &Dictionary{short: short, longest: d.longest}, codes
}

// Len returns the number of texts.
func (d *Dictionary) Len() int { return max(len(d.short), len(d.starts)-1) }

// Capacity returns the bytes that the dictionary keeps from the collector.
func (d *Dictionary) Capacity() int64 {
	return int64(shortText*cap(d.short) + cap(d.data) + 4*cap(d.starts))
}

// spelling is how Spell made a vector's texts. Only Spell sets it, as it writes them.
// Reset and Truncate drop it, Clone and Slice leave it behind, and after an append
// it no longer has the vector's length.
type spelling struct {
	dictionary *Dictionary
	codes      []int32
}

// Codes returns where in a dictionary the bytes of each row are, or nil. They say
// nothing of NULLs. The caller must not change them.
func (v *Vector) Codes() (*Dictionary, []int32) {
	if v.spelling.dictionary == nil || len(v.spelling.codes) != v.Len() {
		return nil, nil
	}
	return v.spelling.dictionary, v.spelling.codes
}

// Spell gives a vector that has only its Nulls the texts whose codes fill writes.
func (v *Vector) Spell(d *Dictionary, fill func(codes []int32)) {
	n := v.Len()
	codes := slices.Grow(v.spelling.codes[:0], n)[:n]
	fill(codes)
	v.spelling, v.Ends = spelling{d, codes}, slices.Grow(v.Ends[:0], n)[:n]
	if d.longest > mediumText {
		v.Data = d.spellLong(v.Data[:0], v.Ends, codes)
		return
	}
	room := n*d.longest + mediumText
	data := slices.Grow(v.Data[:0], room)[:room]
	if d.short != nil {
		v.Data = d.spellShort(data, v.Ends, codes)
	} else {
		v.Data = d.spellMedium(data, v.Ends, codes)
	}
}

func (d *Dictionary) spellShort(data []byte, ends []int, codes []int32) []byte {
	texts, end := d.short, 0
	ends = ends[:len(codes)]
	for i, code := range codes {
		text := &texts[code]
		*(*move)(data[end : end+shortText : len(data)]) = *text
		end += int(text[shortText-1])
		ends[i] = end
	}
	return data[:end]
}

func (d *Dictionary) spellMedium(data []byte, ends []int, codes []int32) []byte {
	texts, starts, end := d.data, d.starts, 0
	ends = ends[:len(codes)]
	for i, code := range codes {
		start := int(starts[code])
		to, from := data[end:end+mediumText], texts[start:start+mediumText]
		*(*move)(to), *(*move)(to[shortText:]) = move(from), move(from[shortText:])
		*(*move)(to[2*shortText:]), *(*move)(to[3*shortText:]) = move(from[2*shortText:]), move(from[3*shortText:])
		end += int(starts[code+1]) - start
		ends[i] = end
	}
	return data[:end]
}

func (d *Dictionary) spellLong(data []byte, ends []int, codes []int32) []byte {
	for i, code := range codes {
		data = append(data, d.data[d.starts[code]:d.starts[code+1]]...)
		ends[i] = len(data)
	}
	return data
}
