package pgcopy

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const byteOrderMark = "\uFEFF"

// lineSplitter finds the rows of text and CSV. A row may have line ends within it.
type lineSplitter struct {
	options *Options
	stops   [256]bool // the bytes that matter in finding a row's end
	ending  string    // of the first line, which all must have
	passed  int       // lines
	ended   bool      // by the end marker

	// How far the next row has been searched, so that a long one is searched only once.
	searched int
	inQuotes bool
	within   int // its line ends
}

func newLineSplitter(o *Options) lineSplitter {
	s := lineSplitter{options: o}
	s.stops['\n'], s.stops['\r'] = true, true
	if o.csv {
		s.stops[o.quote], s.stops[o.escape] = true, true
	} else {
		s.stops['\\'] = true
	}
	return s
}

// split is a bufio.SplitFunc.
func (s *lineSplitter) split(data []byte, atEOF bool) (advance int, row []byte, err error) {
	if len(data) == 0 {
		return 0, nil, nil
	}
	if s.ended {
		return s.afterEnd(data)
	}
	end, found := s.search(data, atEOF)
	if !found && !atEOF {
		return 0, nil, nil
	}
	row, advance = data[:end], end
	if found {
		ending := data[end : end+1]
		if bytes.HasPrefix(data[end:], []byte("\r\n")) {
			ending = data[end : end+2]
		}
		if err := s.checkEnding(ending); err != nil {
			return 0, nil, err
		}
		advance += len(ending)
	}
	s.passed += 1 + s.within
	s.searched, s.within = 0, 0
	if found && string(row) == endMarker {
		s.ended = true
		rest, _, err := s.afterEnd(data[advance:])
		return advance + rest, nil, err
	}
	return advance, row, nil
}

// afterEnd refuses the rows that PostgreSQL would drop without a word.
func (s *lineSplitter) afterEnd(data []byte) (int, []byte, error) {
	if len(bytes.TrimSpace(data)) > 0 {
		return 0, nil, malformed(`data follows the end marker \.`).WithHint("if that is a value, quote or escape it")
	}
	return len(data), nil, nil
}

// search returns where the row's line end is, if data has all of it.
func (s *lineSplitter) search(data []byte, atEOF bool) (end int, found bool) {
	o := s.options
	for i := s.searched; i < len(data); i++ {
		c := data[i]
		if !s.stops[c] {
			continue
		}
		last := i+1 == len(data)
		switch {
		case last && !atEOF && c != '\n': // its meaning depends on the next byte
			s.searched = i
			return len(data), false
		case c == '\n' && s.inQuotes:
			s.within++
		case c == '\n' || c == '\r':
			if !s.inQuotes {
				return i, true
			}
		case !o.csv:
			i++
		case s.inQuotes && !last && o.escapes(c, data[i+1]):
			i++
		case c == o.quote:
			s.inQuotes = !s.inQuotes
		}
	}
	s.searched = len(data)
	return len(data), false
}

// escapes reports that within quotes, c makes the next byte a plain one.
func (o *Options) escapes(c, next byte) bool {
	return c == o.escape && (next == o.quote || next == o.escape)
}

func (s *lineSplitter) checkEnding(ending []byte) error {
	if s.ending == "" {
		s.ending = string(ending)
	}
	if string(ending) == s.ending {
		return nil
	}
	hint := `write those within a value as \n and \r`
	if s.options.csv {
		hint = "put a value that has one in quotes"
	}
	return malformed("the line ends with %q, and the first with %q", ending, s.ending).WithHint("give all lines the same end, and %s", hint)
}

func notText(format string, args ...any) *sqlerr.Error {
	return sqlerr.InvalidValue.New(format, args...).WithCode("22021").WithHint("save the file as UTF-8, or name its encoding, as in ENCODING 'WIN1252'")
}

func (r *Reader) toUTF8(line []byte) ([]byte, error) {
	if bytes.IndexByte(line, 0) >= 0 {
		return nil, notText("the text has a zero byte, as UTF-16 does").WithHint(`save the file as UTF-8; in FORMAT text, a zero byte is written \000`)
	}
	line, err := r.text.Part(line)
	if err != nil || !utf8.Valid(line) {
		return nil, notText("the text is not valid %s", cmp.Or(r.options.charset.Foreign(), "UTF-8"))
	}
	return line, nil
}

// splitLine finds a row's fields. It undoes quotes and escapes in place.
func (r *Reader) splitLine(line []byte) (err error) {
	o := r.options
	protector := byte('\\')
	if o.csv {
		protector = o.quote
	}
	r.fields = r.fields[:0]
	for len(r.fields) < r.maxFields {
		end := 0
		for end < len(line) && line[end] != o.delimiter && line[end] != protector {
			end++
		}
		field := line[:end:end]
		switch {
		case end == len(line) || line[end] == o.delimiter:
			if string(field) == o.null {
				field = nil
			}
		case o.csv:
			field, end, err = o.unquote(line)
		default:
			field, end, err = o.unescape(line)
		}
		r.fields = append(r.fields, field)
		if err != nil || end == len(line) {
			return err
		}
		line = line[end+1:]
	}
	return nil
}

// unquote reads the first field of a CSV line, in which quotes may start anywhere.
func (o *Options) unquote(line []byte) (field []byte, end int, err error) {
	field = line[:0]
	inQuotes := false
	for ; end < len(line) && (inQuotes || line[end] != o.delimiter); end++ {
		switch c := line[end]; {
		case inQuotes && end+1 < len(line) && o.escapes(c, line[end+1]):
			end++
			field = append(field, line[end])
		case c == o.quote:
			inQuotes = !inQuotes
		default:
			field = append(field, c)
		}
	}
	if inQuotes {
		return nil, end, malformed("a quote is never closed").WithHint("within quotes, write a quote as %c%c", o.escape, o.quote)
	}
	return field, end, nil
}

// unescape reads the first field of a line of the text format.
func (o *Options) unescape(line []byte) (field []byte, end int, err error) {
	for end < len(line) && line[end] != o.delimiter {
		if line[end] == '\\' && end+1 < len(line) {
			end++
		}
		end++
	}
	if string(line[:end]) == o.null {
		return nil, end, nil
	}
	field = line[:0]
	for rest := line[:end]; len(rest) > 0; {
		c, size := rest[0], 1
		if c == '\\' {
			if len(rest) == 1 || rest[1] == '.' {
				return nil, end, malformed(`a backslash ends the data or stands before a point`).
					WithHint(`write a backslash as \\, and the end marker \. on a line of its own`)
			}
			c, size = readEscape(rest)
		}
		field, rest = append(field, c), rest[size:]
	}
	if !utf8.Valid(field) {
		return nil, end, notText("the escapes do not make valid UTF-8").WithHint(`write a backslash as \\, also in BYTEA's \\x`)
	}
	return field, end, nil
}

// readEscape returns the byte for the backslash and what follows it, and how many bytes those are.
func readEscape(text []byte) (c byte, size int) {
	number := func(from, base, mostDigits int) (byte, int) {
		for end := min(from+mostDigits, len(text)); end > from; end-- {
			if n, err := strconv.ParseUint(string(text[from:end]), base, 16); err == nil {
				return byte(n), end
			}
		}
		return text[1], 2
	}
	switch c := text[1]; {
	case c >= '0' && c <= '7':
		return number(1, 8, 3)
	case c == 'x':
		return number(2, 16, 2)
	}
	if i := strings.IndexByte(controlLetters, text[1]); i >= 0 {
		return controls[i], 2
	}
	return text[1], 2
}
