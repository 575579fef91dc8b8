// Package foreign knows the formats and framings that kafkasql cannot read, so that
// an error can name them.
package foreign

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

type signature struct {
	name    string // follows "in"
	matches func(message []byte) bool
}

// signatures has only those that random bytes, such as a hash, all but never have.
var signatures = []signature{
	{"AWS Glue's framing", isGlue},
	{"Java's serialization", startsWith("\xac\xed\x00\x05")},
	{"Smile", isSmile},
	{"CBOR", startsWith("\xd9\xd9\xf7")},
	{"Amazon Ion", startsWith("\xe0\x01\x00\xea")},
	{"Python's pickle", isPickle},
	{"BSON", isBSON},
	{"MessagePack", isMessagePack},
	{"LZ4's frames", startsWith("\x04\x22\x4d\x18")},
	{"Snappy's frames", startsWith("\xff\x06\x00\x00sNaPpY")},
	{"Snappy's frames", startsWith("\x82SNAPPY\x00")},
}

// Name returns what a message is in, or "".
func Name(message []byte) string {
	if i := slices.IndexFunc(signatures, func(s signature) bool { return s.matches(message) }); i >= 0 {
		return signatures[i].name
	}
	return ""
}

// NameOfMost returns what most of a sample is in, or "".
func NameOfMost(sample [][]byte) string {
	for _, s := range signatures {
		if format.Most(sample, s.matches) {
			return s.name
		}
	}
	return ""
}

func startsWith(magic string) func([]byte) bool {
	return func(m []byte) bool { return len(m) > len(magic) && string(m[:len(magic)]) == magic }
}

// isGlue looks for the version 3, the byte for no compression or for zlib, and the
// schema's random UUID.
func isGlue(m []byte) bool {
	return len(m) >= 18 && m[0] == 3 && (m[1] == 0 || m[1] == 5) && m[8]>>4 == 4 && m[10]>>6 == 2
}

// isSmile wants the byte of flags too, since text may start with a smile.
func isSmile(m []byte) bool {
	return len(m) > 4 && string(m[:3]) == ":)\n" && m[3] < 8
}

// isPickle knows protocols 2 to 5. From 4 on, the rest is in frames that have a size.
func isPickle(m []byte) bool {
	if len(m) < 5 || m[0] != 0x80 || m[len(m)-1] != '.' {
		return false
	}
	return m[1] == 2 || m[1] == 3 || (m[1] == 4 || m[1] == 5) && m[2] == 0x95
}

// isBSON looks for the document's own size, a first field with a type and a name, and
// the closing zero.
func isBSON(m []byte) bool {
	const lastType = 0x13
	if len(m) < 9 || int64(binary.LittleEndian.Uint32(m)) != int64(len(m)) || m[len(m)-1] != 0 || m[4] == 0 || m[4] > lastType {
		return false
	}
	name, _, _ := bytes.Cut(m[5:], []byte{0})
	return isWord(name)
}

// isWord reports printable ASCII, of which there is some.
func isWord(text []byte) bool {
	return len(text) > 0 && !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' })
}
