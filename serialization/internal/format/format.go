// Package format is the contract between the serialization package and its
// formats, with the helpers that they share.
package format

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

const (
	// MaxDepth is the most levels that a message may nest.
	MaxDepth = 128
	// MaxKeys is the most distinct keys that an object may have and still be
	// flattened. One with more is a map in all but name.
	MaxKeys = 200
	// Message names the column that holds a whole row.
	Message = "message"
)

// Options says how the values, or the keys, of a topic are to be read.
type Options struct {
	// Format is "Auto" (or "") or the name of a format.
	Format string
	// Key is set for keys, of which only the first row counts.
	Key bool
	// MessageOnly gives one column, message, and looks for no fields.
	MessageOnly bool
	// RowPath leads from the root of a message to its rows.
	RowPath string
	// CsvHeader is "Auto" (or ""), "True" or "False".
	CsvHeader string
	// CsvDelimiter and CsvQuote are 0 when they are to be detected.
	CsvDelimiter, CsvQuote rune
	// CsvDecimal is "Auto" (or ""), "Point" or "Comma", and CsvDateOrder "Auto" (or
	// ""), "DMY" or "MDY".
	CsvDecimal, CsvDateOrder string
	// KeepsText, if set, says whether a column of a CSV file with that header has cells that are to stay as they are.
	KeepsText func(name string, header []string) bool
	// OnlyJSON lets the rows of a JSON file leave their columns' vectors empty, but
	// for that of KeptColumn.
	OnlyJSON   bool
	KeptColumn string
	// KeyWindow is "Auto" (or ""), "None", "Time" or "Session".
	KeyWindow string
	// Charset is "" for UTF-8, or whatever a message says of itself.
	Charset string
	// Registry may be nil. Subject is the topic's name with -value or -key.
	Registry *registry.Client
	Subject  string
	// SchemaPath is a .avsc or .proto file, and MessageType a message in it.
	SchemaPath, MessageType string
	// Location is the folder, holding SchemaPath, in which a .proto file's imports
	// are looked for. When it is "", that is the file's own folder.
	Location string
	// MaxMessageBytes bounds what a message may expand to. 0 is no bound.
	MaxMessageBytes int64
}

// Source is all that a format has to go by.
type Source struct {
	Options
	// Encoding is the character set that Options.Charset names.
	Encoding charset.Charset
	// Sample has no tombstones and no empty messages, and may be empty.
	Sample [][]byte
	// Headers has what Want.Header would be for each of the first messages of Sample.
	Headers []func(name string) []byte
	// Columns are those of a schema file, each with its Path, or else nil.
	Columns []schema.Column
	// Exact says that no user chose the Columns' types, so a DOUBLE may not round.
	Exact bool
}

// Open makes the Mapping of a source.
type Open func(ctx context.Context, src Source) (Mapping, error)

// Mapping is how the messages of one topic map to rows. It is immutable, or at
// least safe for concurrent use.
type Mapping interface {
	Describe() Description
	// Basis has all that decides what a decoder gives, besides the Description. Mappings
	// that agree in both read any message alike.
	Basis() string
	// NewDecoder's result may leave vectors half filled on an error, and may give
	// a key any number of rows: the caller tidies up. It never gets an empty
	// message, unless Description.DecodesEmpty is set.
	NewDecoder(w Want) Decoder
	NewEncoder(ctx context.Context, columns []schema.Column) (Encoder, error)
}

// Description is what a Mapping found.
type Description struct {
	// Options has what was detected filled in, Format above all.
	Options Options
	// Columns have their final names: see AssignNames.
	Columns []schema.Column
	// Declared says that a schema fixes the columns.
	Declared bool
	// DecodesEmpty says that zero bytes are a message like any other.
	DecodesEmpty bool
	// Wrapped says that a written row gets an envelope.
	Wrapped bool
	// Spells says that its decoders fill Want.Spelled.
	Spells bool
	// Registered says that its decoders ask the registry for schemas.
	Registered bool
	// Independent says that a column is read alike whatever others there are, but for
	// those of the objects around it and those of the same dotted path.
	Independent bool
	// Split is anything beyond Options that decides how a message becomes rows.
	Split string
}

// Want says what a decoder is to produce.
type Want struct {
	// Columns are indexes of the table's columns, each at most once. The decoder
	// fills one vector for each, in this order.
	Columns []int
	// Spelled are more such indexes, whose JSON vectors follow. Each has the value as
	// the message spelled it, or NULL if the message lacks the field. Only a
	// mapping whose Description has Spells is asked for any.
	Spelled []int
	// JSON adds a last vector, with the whole row as JSON.
	JSON bool
	// OnUnknown, if set, is told once of each field that has no column.
	OnUnknown func(name string)
	// Spill, if set, is called now and then between the rows of a bulk message. It
	// may take that message's rows out of the vectors; Decode still counts them.
	Spill func() error
	// Header, if set, returns the last header of a name in the message being decoded, or nil.
	Header func(name string) []byte
}

// Decoder turns messages into rows, on one goroutine.
type Decoder interface {
	// Decode appends the rows of one message, which it does not retain, to out.
	// An error of kind BadMessage is the message's fault; any other is fatal.
	Decode(ctx context.Context, message []byte, out []batch.Vector) (rows int, err error)
}

// Encoder turns rows into messages, on one goroutine.
type Encoder interface {
	// Encode appends the message for one row to dst.
	Encode(dst []byte, row []batch.Value) ([]byte, error)
}

// Labeler is an Encoder whose messages may name their schema in headers.
type Labeler interface {
	// Label returns a record's headers as they must be for the last message encoded.
	Label(headers []records.Header) []records.Header
}

// Label is Labeler.Label for any encoder.
func Label(e Encoder, headers []records.Header) []records.Header {
	if l, ok := e.(Labeler); ok {
		return l.Label(headers)
	}
	return headers
}

// Misfit is the error for a value that its column cannot hold.
func Misfit(column *schema.Column, text []byte) error {
	const shown = 40
	more := ""
	if len(text) > shown {
		text, more = text[:shown], "..."
	}
	err := sqlerr.BadMessage.New("%q%s does not fit the type %s", text, more, column.Type).OnColumn(column.Name)
	if string(text) == Unavailable {
		return err.WithHint(unavailableHint)
	}
	return err
}

// TooDeep is the error for a message that nests past MaxDepth.
func TooDeep() error {
	return sqlerr.BadMessage.New("the message nests more than %d levels deep", MaxDepth)
}

// AtLeastHalf is the vote by which a sample decides a question, so that a few bad
// messages do not. It is false for no hits.
func AtLeastHalf(hits, total int) bool { return hits > 0 && hits*2 >= total }

// Most is AtLeastHalf for the items that pass a test.
func Most[T any](items []T, test func(T) bool) bool {
	hits := 0
	for _, item := range items {
		if test(item) {
			hits++
		}
	}
	return AtLeastHalf(hits, len(items))
}

// TooLarge is the error for a message past MaxMessageBytes.
func TooLarge(limit int64) error {
	return sqlerr.Limit.New("a message is larger than %d bytes", limit).WithHint("raise MaxMessageBytes")
}

// NullRow appends one row of NULLs, and returns 1.
func NullRow(out []batch.Vector) int {
	for i := range out {
		out[i].AppendNull()
	}
	return 1
}

// Len returns the number of rows in the vectors, or 0 if there are no vectors.
func Len(out []batch.Vector) int {
	if len(out) == 0 {
		return 0
	}
	return out[0].Len()
}

// Pad gives a NULL to each vector that has fewer than n rows.
func Pad(out []batch.Vector, n int) {
	for i := range out {
		if out[i].Len() < n {
			out[i].AppendNull()
		}
	}
}

// Truncate keeps the first rows of each vector.
func Truncate(out []batch.Vector, rows int) {
	for i := range out {
		out[i].Truncate(rows)
	}
}

// Readable reports whether UTF-8 has no control characters but those that text
// and logs have. One that is not short may end as a C string or a DOS file does,
// and below a first line it may have a stray zero byte, as exports of tables do.
func Readable(text []byte) bool {
	const bytesPerZero = 8
	if last := len(text) - 1; last >= 8 && (text[last] == 0 || text[last] == 0x1A) {
		text = text[:last]
	}
	zeros, belowLine := 0, false
	for i, c := range text {
		switch {
		case c >= ' ' || c == 0x1B:
		case c >= '\t' && c <= '\r':
			belowLine = belowLine || c == '\n' && i > 0 && text[0] >= ' '
		case c == 0 && belowLine:
			zeros++
		default:
			return false
		}
	}
	return zeros*bytesPerZero <= len(text)
}

// BoundRows is called after each row of a bulk message. Now and then it lets spill
// take the rows away. Without spill, it refuses rows that have grown far larger than
// a message may be, as a million empty ones do in a wide table.
func BoundRows(out []batch.Vector, rows int, maxMessageBytes int64, spill func() error) error {
	if rows%64 != 0 || rows == 0 {
		return nil
	}
	return checkSize(out, maxMessageBytes, spill)
}

func checkSize(out []batch.Vector, maxMessageBytes int64, spill func() error) error {
	const factor = 8
	if spill != nil {
		return spill()
	}
	if maxMessageBytes <= 0 {
		return nil
	}
	maxMessageBytes = max(maxMessageBytes, 8<<20)
	if int64(batch.Size(out))/factor <= maxMessageBytes {
		return nil
	}
	return sqlerr.Limit.New("the rows of one message take more than %d MiB", factor*maxMessageBytes>>20).
		WithHint("select fewer columns, or raise MaxMessageBytes")
}
