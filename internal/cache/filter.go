package cache

import (
	"bytes"
	"hash/maphash"
	"slices"
	"unsafe"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
)

// filter finds the rows that may equal a value. It never changes.
//
// It has three bytes of each row's hash. A Bloom filter would be half the size, but would
// name a whole range where this names the message. A column with few values has only those.
type filter struct {
	// The first bytes stand apart, so that they are searched many at a time.
	first []byte
	rest  []uint16
	few   []uint32
}

// mostSought values are looked for in a filter. For more, few ranges would be left out.
const mostSought = 256

var hashSeed = maphash.MakeSeed()

// hasFilter is false for a type whose equal values may have other keys.
func hasFilter(t batch.Type) bool { return t != batch.JSON }

// appendHashes gives equal values equal hashes.
func appendHashes(hashes []uint32, v *batch.Vector) []uint32 {
	var room [32]byte
	plain := v.Type.Storage() == batch.InBytes && v.Type != batch.Decimal && v.Type != batch.Interval
	for i := range v.Nulls {
		var key []byte
		if plain {
			key = v.Bytes(i)
		} else {
			key = v.AppendKey(room[:0], i)
		}
		hashes = append(hashes, uint32(maphash.Bytes(hashSeed, key))>>8)
	}
	return hashes
}

func newFilter(hashes []uint32) *filter {
	const few = 32
	f := &filter{}
	for _, hash := range hashes {
		if !slices.Contains(f.few, hash) {
			f.few = append(f.few, hash)
		}
		if len(f.few) > few || len(f.few) > 1+len(hashes)/few {
			break
		}
	}
	if len(f.few) <= min(few, 1+len(hashes)/few) {
		return f
	}
	f = &filter{first: make([]byte, len(hashes)), rest: make([]uint16, len(hashes))}
	for i, hash := range hashes {
		f.first[i], f.rest[i] = byte(hash), uint16(hash>>8)
	}
	return f
}

func (f *filter) size() int64 {
	if f == nil {
		return 0
	}
	return int64(unsafe.Sizeof(*f)) + memory.SizeOf(f.first) + memory.SizeOf(f.rest) + memory.SizeOf(f.few)
}

// find returns, in order, the rows that may have one of the hashes. It reports false if
// it cannot tell, or if there are more than most.
func (f *filter) find(hashes []uint32, most int) (rows []int, ok bool) {
	for _, hash := range hashes {
		if slices.Contains(f.few, hash) {
			return nil, false
		}
		for row := 0; len(rows) <= most; row++ {
			skip := bytes.IndexByte(f.first[row:], byte(hash))
			if skip < 0 {
				break
			}
			row += skip
			if f.rest[row] == uint16(hash>>8) {
				rows = append(rows, row)
			}
		}
	}
	slices.Sort(rows)
	return rows, len(rows) <= most
}
