package primitive

import (
	"bytes"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// DetectNumber names Long or Integer when nothing else makes sense of a sample.
// Every message has the size, and the sign fills its top bytes: that is no text,
// and as a Double or Float it would be NaN or next to nothing.
func DetectNumber(sample [][]byte) string {
	longs, integers := 0, 0
	for _, m := range sample {
		switch {
		case len(m) == 8 && m[0] == m[1] && (m[0] == 0 || m[0] == 0xFF):
			longs++
		case len(m) == 4 && (m[0] == 0 && m[1] < 0x20 || m[0] == 0xFF && m[1] == 0xFF):
			integers++
		}
	}
	switch nearlyAll := len(sample) - len(sample)/10; {
	case longs >= nearlyAll:
		return "Long"
	case integers >= nearlyAll:
		return "Integer"
	}
	return ""
}

// DetectString reports whether more than half of the texts are for people to read.
// Invalid bytes are taken for text in an unnamed character set, which reading then
// reports, unless control characters show that the topic has binary values.
func DetectString(_ format.Options, texts [][]byte) bool {
	readable, invalid := 0, 0
	for _, text := range texts {
		if !format.Readable(text) {
			continue
		}
		readable++
		if bytes.ContainsRune(text, utf8.RuneError) {
			invalid++
		}
	}
	if readable < len(texts) {
		readable -= invalid
	}
	return readable*2 > len(texts)
}
