package exec

import "encoding/binary"

// shortText is the most bytes of a text that is hashed and compared as two words,
// with no call and no branch on its length.
const shortText = 16

// shortMasks has, for each length, the bits of the two words that belong to the text.
var shortMasks = func() (masks [shortText + 1][2]uint64) {
	for size := range masks {
		for i := range size {
			masks[size][i/8] |= 0xff << (i % 8 * 8)
		}
	}
	return masks
}()

// span returns where row i of a vector stored in bytes starts, and its length.
func span(ends []int, i int) (start, size int) {
	if i > 0 {
		start = ends[i-1]
	}
	return start, ends[i] - start
}

// window returns the shortText bytes of data from start on. Near the end it uses spare.
func window(data []byte, start int, spare *[shortText]byte) *[shortText]byte {
	if len(data)-start < shortText {
		for k, c := range data[start:] { // copy is a call, for which the caller's loop would spill its registers
			spare[k%shortText] = c
		}
		return spare
	}
	return (*[shortText]byte)(data[start:])
}

// words returns the first bytes of a window, padded with zeros.
func words(w *[shortText]byte, size int) (head, tail uint64) {
	mask := &shortMasks[size]
	return binary.LittleEndian.Uint64(w[:8]) & mask[0], binary.LittleEndian.Uint64(w[8:]) & mask[1]
}
