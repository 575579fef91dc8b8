// Package charset turns the bytes of messages and files into UTF-8 and back.
//
// The character set comes from a byte order mark, else from the user, else from an
// XML declaration. Without these it is UTF-8, and the only guess is UTF-16.
package charset

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Charset is a character set. The zero value is UTF-8, unless a message shows
// that it is in another.
type Charset struct {
	name string
	enc  encoding.Encoding // nil for UTF-8
}

var (
	utf16LE = Charset{"UTF-16LE", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
	utf16BE = Charset{"UTF-16BE", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}
	utf32LE = Charset{"UTF-32LE", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)}
	utf32BE = Charset{"UTF-32BE", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}

	marks = []struct {
		bytes string
		set   Charset
	}{
		{"\xEF\xBB\xBF", Charset{name: "UTF-8"}},
		{"\xFF\xFE\x00\x00", utf32LE}, {"\x00\x00\xFE\xFF", utf32BE},
		{"\xFF\xFE", utf16LE}, {"\xFE\xFF", utf16BE},
	}
)

// Lookup returns the character set with a name such as latin1 or Shift_JIS.
func Lookup(name string) (Charset, error) {
	key := strings.NewReplacer("latin-", "latin", "utf16", "utf-16", "utf32", "utf-32").Replace(strings.ToLower(name))
	switch key {
	case "", "auto":
		return Charset{}, nil
	case "utf-8", "utf8":
		return Charset{name: "UTF-8"}, nil
	case "utf-32", "utf-32be":
		return utf32BE, nil
	case "utf-32le":
		return utf32LE, nil
	}
	enc, err := ianaindex.IANA.Encoding(key)
	if err != nil || enc == nil {
		enc, err = htmlindex.Get(key)
	}
	if err != nil || enc == encoding.Replacement {
		return Charset{}, sqlerr.InvalidArgument.New("unknown Charset %q", name).
			WithHint("use a name such as UTF-8, UTF-16, ISO-8859-1, windows-1252 or Shift_JIS")
	}
	return Charset{name, enc}, nil
}

// Foreign returns the set's name, or "" for UTF-8.
func (c Charset) Foreign() string {
	if c.enc == nil {
		return ""
	}
	return c.name
}

// sniff returns the set of a text, and the text without its byte order mark. A
// mark overrules the setting, as one topic may have several producers.
func (c Charset) sniff(b []byte) (Charset, []byte) {
	for _, m := range marks {
		if bytes.HasPrefix(b, []byte(m.bytes)) {
			return m.set, b[len(m.bytes):]
		}
	}
	switch {
	case c.name != "" || len(b) < 4 || len(b)%2 != 0:
	case startsAsUTF16(b, 0):
		return utf16LE, b
	case startsAsUTF16(b, 1):
		return utf16BE, b
	}
	return c, b
}

// startsAsUTF16 reports whether the first two characters have zero upper halves.
// low is the index of the lower half. Four bytes alone may as well be an integer.
func startsAsUTF16(b []byte, low int) bool {
	high := 1 - low
	return b[high] == 0 && b[high+2] == 0 && b[low] >= '\t' && b[low+2] >= '\t' &&
		(len(b) > 4 || b[low] == '{' || b[low] == '[')
}

// strict is a decoder that stops at invalid bytes, where the library's goes on
// with U+FFFD.
type strict struct {
	transform.Transformer
	set Charset
}

func (c Charset) newStrict() strict { return strict{c.enc.NewDecoder(), c} }

func (s strict) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = s.Transformer.Transform(dst, src, atEOF)
	replaced := bytes.Index(dst[:written], []byte(replacement))
	if replaced < 0 {
		return written, read, err
	}
	// Only the way back tells whether the text itself had a U+FFFD.
	if back, _ := s.set.enc.NewEncoder().Bytes(dst[:written]); bytes.HasSuffix(back, src[:read]) {
		return written, read, err
	}
	return replaced, read, sqlerr.BadMessage.New("the text is not valid %s (if it is in another character set, name that in Charset)", s.set.name)
}

const replacement = "\uFFFD"

// Decoder converts messages to UTF-8, on one goroutine. What it returns is valid
// until its next call. Text that is meant to be UTF-8 already is not checked.
type Decoder struct {
	Charset Charset

	buf      []byte
	declared Charset // the last that an XML declaration named
	last     strict
}

// Text returns a message as UTF-8, without a byte order mark.
func (d *Decoder) Text(message []byte) ([]byte, error) {
	// Most messages can start neither with a mark nor as UTF-16.
	if d.Charset.enc == nil && len(message) > 1 && message[0] != 0 && message[0] < 0xEF && message[1] != 0 {
		return message, nil
	}
	return d.convert(d.Charset.sniff(message))
}

// Part is Text for a piece from the middle of a text, where no bytes are a mark.
func (d *Decoder) Part(piece []byte) ([]byte, error) { return d.convert(d.Charset, piece) }

// XML is Text for a document that may name its own character set.
func (d *Decoder) XML(message []byte) ([]byte, error) {
	name := declaredName(message)
	// A declaration that can be read as ASCII is not in UTF-16, whatever it says.
	if d.Charset.name != "" || len(name) == 0 || len(name) >= 3 && bytes.EqualFold(name[:3], []byte("utf")) {
		return d.Text(message)
	}
	if string(name) != d.declared.name {
		set, err := Lookup(string(name))
		if err != nil {
			return nil, sqlerr.BadMessage.New("the XML declares the unknown encoding %.40q (Charset overrules it)", name)
		}
		d.declared = set
	}
	return d.convert(d.declared, message)
}

func declaredName(message []byte) []byte {
	rest, ok := bytes.CutPrefix(bytes.TrimLeft(message, " \t\r\n"), []byte("<?xml "))
	if !ok {
		return nil
	}
	rest, _, _ = bytes.Cut(rest, []byte("?>"))
	_, rest, _ = bytes.Cut(rest, []byte("encoding"))
	rest = bytes.TrimLeft(rest, " \t\r\n=")
	if len(rest) == 0 {
		return nil
	}
	name, _, _ := bytes.Cut(rest[1:], rest[:1])
	return name
}

func (d *Decoder) convert(set Charset, b []byte) ([]byte, error) {
	if set.enc == nil {
		return b, nil
	}
	if set.enc != d.last.set.enc {
		d.last = set.newStrict()
	}
	var err error
	d.buf, _, err = transform.Append(d.last, d.buf[:0], b)
	return d.buf, err
}

// NotUTF8 is the error for text in a character set that nobody named.
func NotUTF8() error {
	return sqlerr.BadMessage.New("the text is not UTF-8 (if it is in another character set, say so, as in Charset=windows-1252)")
}

// Valid reports whether a message is text in its character set.
func (c Charset) Valid(message []byte) bool {
	d := Decoder{Charset: c}
	text, err := d.XML(message)
	return err == nil && utf8.Valid(text)
}

// Sample returns messages as UTF-8, only for finding their format and columns. It
// has U+FFFD for invalid bytes, so that a bad message still shows its format, and
// reading it gives the error.
func (c Charset) Sample(messages [][]byte) [][]byte {
	texts := make([][]byte, len(messages))
	for i, message := range messages {
		d := Decoder{Charset: c}
		text, err := d.XML(message)
		if err != nil {
			text = d.lenient(message)
		}
		if !utf8.Valid(text) {
			text = bytes.ToValidUTF8(text, []byte(replacement))
		}
		texts[i] = text
	}
	return texts
}

// lenient converts the message that d has just refused.
func (d *Decoder) lenient(message []byte) []byte {
	if d.last.Transformer == nil { // it declares an unknown set
		return message
	}
	_, unmarked := d.Charset.sniff(message)
	text, _, _ := transform.Bytes(d.last.Transformer, unmarked)
	return text
}

// File returns the text of a file for which no Charset can be given.
func File(data []byte) ([]byte, error) {
	text, err := new(Decoder).Text(data)
	if err != nil || !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8 text: save it as UTF-8")
	}
	return text, nil
}

// NewReader is Decoder.Text for a stream. It gives the text before any invalid
// bytes, and then an error of kind BadMessage.
func (c Charset) NewReader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, _ := buffered.Peek(6) // an error comes again with the first Read
	set, rest := c.sniff(head)
	_, _ = buffered.Discard(len(head) - len(rest))
	if set.enc == nil {
		return buffered
	}
	return transform.NewReader(buffered, set.newStrict())
}

// Encode converts the UTF-8 in dst[start:] to the character set.
func (c Charset) Encode(dst []byte, start int) ([]byte, error) {
	if c.enc == nil {
		return dst, nil
	}
	encoded, err := c.enc.NewEncoder().Bytes(dst[start:])
	if err != nil {
		return nil, sqlerr.InvalidValue.New("the row has a character that %s lacks", c.name).WithCode("22P05").
			WithHint("write it with another Charset")
	}
	return append(dst[:start], encoded...), nil
}
