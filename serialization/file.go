package serialization

import (
	"bytes"
	"io"
	"regexp"

	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// Rows is a part of a file, the caller's to keep.
type Rows = format.Rows

// AssignNames gives the columns of a file in another format the names that a table would have for their paths.
func AssignNames(columns []schema.Column) error { return format.AssignNames(columns, false) }

// File reads a CSV, JSON or JSON Lines file of any size in bounded memory, with
// the tolerance that messages get.
type File struct {
	format string
	stream *format.Stream
	read   format.ReadRows
	err    error
}

// OpenFile reads the start of a file, and finds its format unless opts names one.
func OpenFile(r io.Reader, opts Options) (*File, error) {
	set, err := charset.Lookup(opts.Charset)
	if err != nil {
		return nil, err
	}
	stream := format.NewStream(set.NewReader(r), opts.MaxMessageBytes)
	if err := stream.Fill(); err != nil {
		return nil, err
	}
	if opts.Format == "" || opts.Format == auto {
		opts.Format = fileFormat(stream.Text)
	}
	e, err := lookup(opts.Format)
	if err != nil {
		return nil, err
	}
	if e.file == nil {
		return nil, sqlerr.Unsupported.New("a file of %s data cannot be read as rows", e.name).
			WithHint("save it as CSV, JSON or JSON Lines")
	}
	read, err := e.file(stream, opts)
	if err != nil {
		return nil, err
	}
	return &File{format: e.name, stream: stream, read: read}, nil
}

var remarkAboveJSON = regexp.MustCompile("^((//|/\\*|#|```).*\\n\\s*)+[{[]")

// fileFormat goes by the first characters, so that a broken file is still read as
// what it was meant to be, and its bad line is named.
func fileFormat(text []byte) string {
	text = bytes.TrimLeft(text, " \t\r\n\x1E")
	if remarkAboveJSON.Match(text[:min(len(text), 1024)]) {
		return "JSON"
	}
	inner := bytes.TrimLeft(text[min(1, len(text)):], " \t\r\n")
	switch {
	case len(text) == 0, text[0] == '{':
		return "JSON"
	case text[0] == '[' && (len(inner) == 0 || bytes.ContainsAny(inner[:1], `{["]-0123456789`)):
		return "JSON"
	case text[0] == '<':
		return "XML"
	case !format.Readable(text[:min(len(text), 16)]):
		return "Binary"
	}
	return "CSV"
}

// Format returns "CSV" or "JSON".
func (f *File) Format() string { return f.format }

// Next returns the next rows, and io.EOF after the last. The rows before a bad
// line are returned first, and then an error with its number.
func (f *File) Next() (*Rows, error) {
	for f.err == nil {
		var rows *Rows
		rows, f.err = f.read()
		switch {
		case f.err != nil:
		case f.stream.End:
			f.err = io.EOF
		default:
			f.err = f.stream.Fill()
		}
		if rows != nil && rows.Batch.Len > 0 {
			return rows, nil
		}
	}
	return nil, f.err
}
