package foreign

import "unicode/utf8"

// MessagePack has no signature, and nearly any byte is a value in it. So a message
// must be exactly one map or array, whose texts are valid and have words.

type packedKind uint8

const (
	packedBytes packedKind = iota // any value without parts, other than text
	packedText
	packedArray
	packedMap
	packedNothing
)

// isMessagePack takes a map whose first key is a word, or else wants a longer word
// somewhere: objects are also written as arrays of their fields.
func isMessagePack(m []byte) bool {
	const longWord = 3
	top, _, _ := packedHead(m)
	if top != packedMap && top != packedArray {
		return false
	}
	hasWord := false
	for index, pending := 0, uint64(1); pending > 0; index, pending = index+1, pending-1 {
		kind, size, rest := packedHead(m)
		if kind == packedNothing || size > uint64(len(rest)) {
			return false
		}
		switch m = rest; kind {
		case packedMap:
			pending += 2 * size
		case packedArray:
			pending += size
		case packedText:
			if !utf8.Valid(m[:size]) {
				return false
			}
			isFirstKey := top == packedMap && index == 1
			hasWord = hasWord || isWord(m[:size]) && (isFirstKey || size >= longWord)
			m = m[size:]
		default:
			m = m[size:]
		}
	}
	return hasWord && len(m) == 0
}

// packedHead reads the start of a value. size counts the bytes, items or pairs that follow.
func packedHead(m []byte) (kind packedKind, size uint64, rest []byte) {
	if len(m) == 0 {
		return packedNothing, 0, nil
	}
	switch c, rest := m[0], m[1:]; {
	case c <= 0x7f, c >= 0xe0, c == 0xc0, c == 0xc2, c == 0xc3: // small integers, nil, booleans
		return packedBytes, 0, rest
	case c <= 0x8f:
		return packedMap, uint64(c & 0x0f), rest
	case c <= 0x9f:
		return packedArray, uint64(c & 0x0f), rest
	case c <= 0xbf:
		return packedText, uint64(c & 0x1f), rest
	case c == 0xc1:
		return packedNothing, 0, nil
	case c <= 0xc6: // binary
		return packedSize(packedBytes, rest, 1<<(c-0xc4))
	case c <= 0xc9: // extensions, whose size leaves out their type
		kind, size, rest = packedSize(packedBytes, rest, 1<<(c-0xc7))
		return kind, size + 1, rest
	case c <= 0xcb: // floats
		return packedBytes, 4 << (c - 0xca), rest
	case c <= 0xd3: // integers, without a sign and then with one
		return packedBytes, 1 << ((c - 0xcc) % 4), rest
	case c <= 0xd8: // extensions of a fixed size
		return packedBytes, 1 + 1<<(c-0xd4), rest
	case c <= 0xdb:
		return packedSize(packedText, rest, 1<<(c-0xd9))
	case c <= 0xdd:
		return packedSize(packedArray, rest, 2<<(c-0xdc))
	default:
		return packedSize(packedMap, rest, 2<<(c-0xde))
	}
}

// packedSize reads a size of so many bytes.
func packedSize(kind packedKind, m []byte, width int) (_ packedKind, size uint64, rest []byte) {
	if len(m) < width {
		return packedNothing, 0, nil
	}
	for _, c := range m[:width] {
		size = size<<8 | uint64(c)
	}
	return kind, size, m[width:]
}
