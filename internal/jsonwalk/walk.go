// Package jsonwalk finds its way in text that is known to be valid JSON.
package jsonwalk

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"iter"
	"math/bits"
)

// The classes of the bytes outside strings. The rest are within numbers and words.
const (
	gap = 1 + iota // white space, commas and colons
	quote
	opener
	closer
)

var classes = [256]byte{
	',': gap, ':': gap, ' ': gap, '\t': gap, '\r': gap, '\n': gap,
	'"': quote, '{': opener, '[': opener, '}': closer, ']': closer,
}

// skipGap passes what is between two values.
func skipGap(doc []byte, i int) int {
	for uint(i) < uint(len(doc)) && classes[doc[i]] == gap {
		i++
	}
	return i
}

// skipString passes the string that opens at i, eight bytes at a time, and reports whether it has an escape.
func skipString(doc []byte, i int) (end int, escaped bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i++; i < len(doc); i++ {
		for ; i+8 < len(doc); i += 8 {
			w := binary.LittleEndian.Uint64(doc[i : i+8])
			if found := ((w ^ '"'*ones - ones) | (w ^ '\\'*ones - ones)) &^ w & highs; found != 0 {
				i += bits.TrailingZeros64(found) >> 3
				break
			}
		}
		switch doc[i] {
		case '"':
			return i + 1, escaped
		case '\\':
			i, escaped = i+1, true
		}
	}
	return len(doc), escaped
}

// skipValue passes the value at i. It stays at the end of an array or object.
func skipValue(doc []byte, i int) int {
	for depth := 0; uint(i) < uint(len(doc)); i++ {
		switch class := classes[doc[i]]; {
		case class == 0:
		case class == quote:
			end, _ := skipString(doc, i)
			if depth == 0 {
				return end
			}
			i = end - 1
		case class == opener:
			depth++
		case depth == 0:
			return i
		case class == closer:
			depth--
		}
	}
	return i
}

// enter returns where the first member of doc would be, or its end if it does not have that opening.
func enter(doc []byte, opening byte) int {
	i := skipGap(doc, 0)
	if i == len(doc) || doc[i] != opening {
		return len(doc)
	}
	return skipGap(doc, i+1)
}

// Members yields the keys and values of doc if it opens with {, or the values if with [.
func Members(doc []byte, opening byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, member []byte) bool) {
		for i := enter(doc, opening); ; {
			var key []byte
			if opening == '{' {
				end := skipValue(doc, i)
				key, i = doc[i:end], skipGap(doc, end)
			}
			end := skipValue(doc, i)
			if end == i || !yield(key, doc[i:end]) {
				return
			}
			i = skipGap(doc, end)
		}
	}
}

// Unquote returns the text of a JSON string, and any other value as it is.
func Unquote(member []byte) []byte {
	if len(member) < 2 || member[0] != '"' {
		return member
	}
	if bytes.IndexByte(member, '\\') >= 0 {
		var s string
		if json.Unmarshal(member, &s) == nil {
			return []byte(s)
		}
	}
	return member[1 : len(member)-1]
}

// Field returns the last member of that name, or nil.
func Field(doc, name []byte) (found []byte) {
	for i := enter(doc, '{'); i < len(doc) && doc[i] == '"'; {
		keyEnd, escaped := skipString(doc, i)
		start := skipGap(doc, keyEnd)
		end := skipValue(doc, start)
		if end == start {
			break
		}
		key := doc[i+1 : keyEnd-1]
		if escaped {
			key = Unquote(doc[i:keyEnd])
		}
		if bytes.Equal(key, name) {
			found = doc[start:end]
		}
		i = skipGap(doc, end)
	}
	return found
}

// Length counts the elements of an array.
func Length(doc []byte) (n int64) {
	for range Members(doc, '[') {
		n++
	}
	return n
}

// Kind names the type of a value, as json_typeof does.
func Kind(doc []byte) string {
	switch doc[skipGap(doc, 0)] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}
