package csvfmt

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// maxFields bounds the memory that one line of delimiters can take.
const maxFields = 1 << 16

// dialect is how a text separates and quotes its fields.
type dialect struct {
	delimiter, quote string
	// padded says that a space after a delimiter is no part of the field.
	padded bool
}

type field struct {
	start, end      int // within any quotes
	quoted, escaped bool
}

// reader splits text into records. Like spreadsheets, and unlike RFC 4180, it lets
// quotes stand within an unquoted field and spaces around a quoted one.
type reader struct {
	dialect
	text []byte
	pos  int

	// The current record starts at text[start].
	start   int
	fields  []field
	scratch []byte
	err     error
	// unclosed says that err is for a quote that more text might close.
	unclosed bool
}

func (r *reader) reset(text []byte, d dialect) {
	r.dialect, r.text, r.pos, r.err, r.unclosed = d, text, 0, nil, false
}

func (r *reader) at(i int, s string) bool {
	return i < len(r.text) && r.text[i] == s[0] && (len(s) == 1 || bytes.HasPrefix(r.text[i:], []byte(s)))
}

func (r *reader) spaces(i int) int {
	for i < len(r.text) && r.text[i] == ' ' && r.delimiter != " " {
		i++
	}
	return i
}

// skipBlankLines reports whether any text is left.
func (r *reader) skipBlankLines() bool {
	for i := r.pos; i < len(r.text); i++ {
		switch c := r.text[i]; {
		case c == '\n' || c == '\r':
			r.pos = i + 1
		case c == r.delimiter[0] || c != ' ' && c != '\t' && c != 0x1A && c != 0:
			return true
		}
	}
	return false
}

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// next reads a record. It reports false at the end, and after setting err.
func (r *reader) next() bool {
	if r.err != nil || !r.skipBlankLines() {
		return false
	}
	b, i, fields := r.text, r.pos, r.fields[:0]
	r.start = i
	delimiter, quote := r.delimiter[0], r.quote[0]
	delimiters := uint64(delimiter) * ones
	for {
		f := field{start: i}
		if i < len(b) && (b[i] == quote || b[i] == ' ') {
			f, i = r.opening(i)
			if r.err != nil {
				return false
			}
		}
		if !f.quoted {
			for ; i < len(b); i++ {
				// Eight bytes at a time, up to the delimiter or a control character.
				for i+8 < len(b) {
					w := binary.LittleEndian.Uint64(b[i:])
					x := w ^ delimiters
					if m := ((x-ones)&^x | (w-0x0E*ones)&^w) & highs; m != 0 {
						i += bits.TrailingZeros64(m) >> 3
						break
					}
					i += 8
				}
				if c := b[i]; c == delimiter && (len(r.delimiter) == 1 || r.at(i, r.delimiter)) || c == '\n' || c == '\r' {
					break
				}
			}
			f.end = i
		}
		fields = append(fields, f)
		if i == len(b) || b[i] != delimiter {
			r.pos, r.fields = i, fields
			return true
		}
		i += len(r.delimiter)
		if len(fields) >= maxFields {
			r.err = sqlerr.BadMessage.New("a CSV line has more than %d fields", maxFields)
			return false
		}
	}
}

// opening deals with a field that starts with a space or a quote. It passes the
// whole of a quoted one.
func (r *reader) opening(start int) (field, int) {
	i := r.spaces(start)
	if !r.at(i, r.quote) {
		if r.padded {
			start = i
		}
		return field{start: start}, i
	}
	i += len(r.quote)
	f := field{start: i, quoted: true}
	for {
		n := bytes.Index(r.text[i:], []byte(r.quote))
		if n < 0 {
			r.err, r.unclosed = sqlerr.BadMessage.New("a quoted CSV field is not closed"), true
			return f, i
		}
		f.end, i = i+n, i+n+len(r.quote)
		if !r.at(i, r.quote) {
			break
		}
		f.escaped, i = true, i+len(r.quote)
	}
	i = r.spaces(i)
	if i < len(r.text) && !r.at(i, r.delimiter) && r.text[i] != '\n' && r.text[i] != '\r' {
		r.err = sqlerr.BadMessage.New("the CSV has %.20q after a closing quote", r.text[i:min(i+80, len(r.text))])
	}
	return f, i
}

// cell returns the text of a field, which is valid until the next call.
func (r *reader) cell(i int) []byte {
	f := &r.fields[i]
	if f.escaped {
		return r.unescape(r.text[f.start:f.end])
	}
	return r.text[f.start:f.end]
}

func (r *reader) unescape(text []byte) []byte {
	r.scratch = r.scratch[:0]
	for {
		n := bytes.Index(text, []byte(r.quote))
		if n < 0 {
			r.scratch = append(r.scratch, text...)
			return r.scratch
		}
		r.scratch, text = append(r.scratch, text[:n+len(r.quote)]...), text[n+2*len(r.quote):]
	}
}

func (r *reader) null(i int) bool { return r.fields[i].start == r.fields[i].end && !r.fields[i].quoted }

// used counts the fields up to the last that is not NULL.
func (r *reader) used() int {
	n := len(r.fields)
	for n > 0 && r.null(n-1) {
		n--
	}
	return n
}

func (r *reader) filled() (n int) {
	for _, f := range r.fields {
		if f.end > f.start {
			n++
		}
	}
	return n
}

// line returns the current record as it is written.
func (r *reader) line() []byte { return r.text[r.start:r.pos] }

// more reports whether anything follows the current record.
func (r *reader) more() bool {
	pos := r.pos
	more := r.skipBlankLines()
	r.pos = pos
	return more
}

// readSepLine passes Excel's first line "sep=;", and takes up its delimiter.
func (r *reader) readSepLine() {
	b := r.text
	if len(b) < 6 || string(b[:4]) != "sep=" || b[5] != '\n' && b[5] != '\r' || b[4] == r.quote[0] || b[4] < ' ' && b[4] != '\t' {
		return
	}
	r.delimiter, r.pos = string(b[4:5]), 5
}
