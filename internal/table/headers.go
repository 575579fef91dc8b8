package table

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func appendHeaders(dst []byte, headers []records.Header) []byte {
	dst = append(dst, '[')
	for i, h := range headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = batch.AppendJSONString(append(dst, `{"key":`...), []byte(h.Key))
		if !utf8.ValidString(h.Key) {
			dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"key_base64":"`...), []byte(h.Key)), '"')
		}
		switch {
		case h.Value == nil:
			dst = append(dst, `,"value":null`...)
		case utf8.Valid(h.Value):
			dst = batch.AppendJSONString(append(dst, `,"value":`...), h.Value)
		default:
			dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"base64":"`...), h.Value), '"')
		}
		dst = append(dst, '}')
	}
	return append(dst, ']')
}

// ParseHeaders reads headers from the array that _headers shows, or from a
// plain JSON object.
func ParseHeaders(text []byte) (headers []records.Header, err error) {
	if headers, ok := parsePlainHeaders(text); ok {
		return headers, nil
	}
	switch {
	case !json.Valid(text):
		err = errors.New("not valid JSON")
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		headers = parseHeaderObject(text)
	default:
		headers, err = parseHeaderArray(json.NewDecoder(bytes.NewReader(text)))
	}
	if err != nil {
		return nil, sqlerr.InvalidValue.New("bad headers: %w", err).
			WithHint(`write them as {"name":"text"} or [{"key":"name","value":"text"}]`)
	}
	return headers, nil
}

// parsePlainHeaders reads what appendHeaders writes for ASCII text that needs no escape.
// A copy between raw tables does so for each message (see BenchmarkParseHeaders).
func parsePlainHeaders(text []byte) (headers []records.Header, ok bool) {
	if string(text) == "[]" {
		return nil, true
	}
	rest := bytes.Clone(text)
	for before := `[{"key":"`; string(rest) != `"}]` || headers == nil; before = `"},{"key":"` {
		var key, value []byte
		if key, rest, ok = cutPlain(rest, before); !ok {
			return nil, false
		}
		if value, rest, ok = cutPlain(rest, `","value":"`); !ok {
			return nil, false
		}
		headers = append(headers, records.Header{Key: string(key), Value: value})
	}
	return headers, true
}

// cutPlain passes a prefix, and returns the plain text after it.
func cutPlain(text []byte, prefix string) (plain, rest []byte, ok bool) {
	text, ok = bytes.CutPrefix(text, []byte(prefix))
	n := 0
	for n < len(text) && text[n] >= ' ' && text[n] < utf8.RuneSelf && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return text[:n:n], text[n:], ok
}

func parseHeaderArray(d *json.Decoder) ([]records.Header, error) {
	var entries []struct {
		Key    *string
		Value  json.RawMessage
		Base64 []byte
		// KeyBase64 has the bytes of a name that is not UTF-8, and overrules Key.
		KeyBase64 []byte `json:"key_base64"`
	}
	d.DisallowUnknownFields()
	if err := d.Decode(&entries); err != nil {
		return nil, err
	}
	headers := make([]records.Header, len(entries))
	for i, e := range entries {
		if e.KeyBase64 != nil {
			e.Key = new(string(e.KeyBase64))
		}
		if e.Key == nil || e.Value != nil && e.Base64 != nil {
			return nil, errors.New(`each needs a "key", and a "value" or "base64"`)
		}
		headers[i] = records.Header{Key: *e.Key, Value: e.Base64}
		if e.Value != nil {
			headers[i].Value = headerValue(e.Value)
		}
	}
	return headers, nil
}

// parseHeaderObject keeps order and repeats.
func parseHeaderObject(text []byte) (headers []records.Header) {
	for key, value := range jsonwalk.Members(text, '{') {
		headers = append(headers, records.Header{Key: string(jsonwalk.Unquote(key)), Value: headerValue(bytes.Clone(value))})
	}
	return headers
}

// headerValue gives a string's text, nil for null, and any other value as written.
func headerValue(raw json.RawMessage) []byte {
	var text *string
	if json.Unmarshal(raw, &text) != nil {
		return raw
	}
	if text == nil {
		return nil
	}
	return append([]byte{}, *text...)
}
