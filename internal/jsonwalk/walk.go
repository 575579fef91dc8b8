// Package jsonwalk finds its way in text that is known to be valid JSON.
package jsonwalk

import (
	"bytes"
	"encoding/json"
	"iter"
)

// skipGap passes the white space, commas and colons between two values.
func skipGap(doc []byte) []byte {
	for len(doc) > 0 && isGap(doc[0]) {
		doc = doc[1:]
	}
	return doc
}

func isGap(c byte) bool {
	return c == ',' || c == ':' || c == ' ' || c == '\t' || c == '\r' || c == '\n'
}

// cutValue splits doc after the value with which it starts.
func cutValue(doc []byte) (first, rest []byte) {
	depth := 0
	for i := 0; i < len(doc); i++ {
		switch doc[i] {
		case '"':
			for i++; i < len(doc) && doc[i] != '"'; i++ {
				if doc[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth < 0 {
				return doc[:i], doc[i:]
			}
		case ',', ':', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return doc[:i], doc[i:]
			}
		}
	}
	return doc, nil
}

// Members yields the keys and values of doc if it opens with {, or the values if with [.
func Members(doc []byte, opening byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, member []byte) bool) {
		rest := skipGap(doc)
		if len(rest) == 0 || rest[0] != opening {
			return
		}
		for rest = rest[1:]; ; {
			var key, member []byte
			if opening == '{' {
				key, rest = cutValue(skipGap(rest))
			}
			member, rest = cutValue(skipGap(rest))
			if len(member) == 0 || !yield(key, member) {
				return
			}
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
	for key, member := range Members(doc, '{') {
		if bytes.Equal(Unquote(key), name) {
			found = member
		}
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
	switch skipGap(doc)[0] {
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
