package wrapping

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// Strings says which JSON strings are read as what they hold.
type Strings uint8

// The choices of Strings.
const (
	noStrings Strings = iota
	Documents         // those that start as JSON's objects and arrays or as XML do
	Texts             // all
)

const space = " \t\r\n"

// IsString reports that the whole message is one JSON string.
func IsString(message []byte) bool {
	return len(message) > 0 && message[0] == '"' && json.Valid(message) && utf8.Valid(message)
}

func (s Strings) open(message []byte) (content []byte, opened bool) {
	if s == noStrings || !IsString(message) {
		return message, false
	}
	content = jsonwalk.Unquote(bytes.TrimRight(message, space))
	if s == Documents && bytes.IndexAny(bytes.TrimLeft(content, space), "{[<") != 0 {
		return message, false
	}
	return content, true
}

// Unquoting returns layers that also open such strings, and the sample as they open it.
func (l Layers) Unquoting(s Strings, sample [][]byte) (Layers, [][]byte) {
	contents := make([][]byte, 0, len(sample))
	var quoted, escaped, unescaped int
	for _, message := range sample {
		content, opened := s.open(message)
		contents = append(contents, content)
		if !opened {
			continue
		}
		quoted++
		if !isASCII(message) {
			unescaped++
		} else if !isASCII(content) {
			escaped++
		}
	}
	// Python escapes all but ASCII, and a key must have the bytes that it has there.
	l.strings, l.quoted, l.asciiOnly = s, format.AtLeastHalf(quoted, len(sample)), escaped > unescaped
	return l, contents
}

func isASCII(text []byte) bool {
	return !bytes.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// Quote returns text as a JSON string if new messages are such, and else as it is.
func (l Layers) Quote(text []byte) []byte {
	if !l.quoted {
		return text
	}
	quoted := batch.AppendJSONString(nil, text)
	if !l.asciiOnly {
		return quoted
	}
	escaped := make([]byte, 0, len(quoted))
	for _, unit := range utf16.Encode(bytes.Runes(quoted)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
