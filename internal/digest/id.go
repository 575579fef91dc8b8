package digest

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// ID stands for some values within one process. Zero stands for none.
type ID uint64

// IDOf is equal for equal values. They hold no pointers, which would count as addresses.
func IDOf(values ...any) ID { return IDOfBytes(fmt.Appendf(nil, "%#v", values)) }

// IDOfBytes is IDOf for values that are written out already.
func IDOfBytes(text []byte) ID {
	sum := sha256.Sum256(text)
	return ID(binary.LittleEndian.Uint64(sum[:]))
}

// With stands for id followed by others.
func (id ID) With(others ...ID) ID {
	text := binary.LittleEndian.AppendUint64(make([]byte, 0, 64), uint64(id))
	for _, other := range others {
		text = binary.LittleEndian.AppendUint64(text, uint64(other))
	}
	return IDOfBytes(text)
}
