package cache

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
)

// shortText is copied in one move, whatever its length.
const shortText = 16

// dictionary has the distinct texts of a column, one after the other.
type dictionary struct {
	data    []byte // with shortText bytes to spare
	starts  []int32
	longest int
}

// newDictionary also returns each row's place in it. It returns nil if too few texts repeat.
func newDictionary(v *batch.Vector) (*dictionary, []int32) {
	// A column whose first rows all differ is given up early.
	const trial = 512
	d, codes, known := &dictionary{starts: []int32{0}}, make([]int32, v.Len()), map[string]int32{}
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
	d.data, d.starts = slices.Concat(d.data, make([]byte, shortText)), slices.Clone(d.starts)
	return d, codes
}

func (d *dictionary) size() int64 {
	if d == nil {
		return 0
	}
	return memory.SizeOf(d.data) + memory.SizeOf(d.starts)
}

func (d *dictionary) len() int { return len(d.starts) - 1 }

func (d *dictionary) text(code int) []byte { return d.data[d.starts[code]:d.starts[code+1]] }

// spell gives a vector the texts whose codes it has in Ends.
func (d *dictionary) spell(out *batch.Vector) {
	if d.longest > shortText {
		for i, code := range out.Ends {
			out.Data = append(out.Data, d.text(code)...)
			out.Ends[i] = len(out.Data)
		}
		return
	}
	data, ends, end := resized(out.Data, len(out.Ends)*d.longest+shortText), out.Ends, 0
	texts, starts := d.data, d.starts
	for i, code := range ends {
		start := int(starts[code])
		*(*[shortText]byte)(data[end:]) = *(*[shortText]byte)(texts[start:])
		end += int(starts[code+1]) - start
		ends[i] = end
	}
	out.Data = data[:end]
}
