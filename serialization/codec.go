// Package serialization turns the bytes of messages into typed rows and back,
// and finds a topic's format and columns from a sample of its messages.
//
// It is not for users: its names are exported for the other packages of kafkasql,
// take internal types, and may change in any release. Choose a format with the
// property SerializationFormat, or in a schema file.
package serialization

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/wrapping"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

type (
	// Options says how the values, or the keys, of a topic are to be read.
	Options = format.Options
	// Want says which columns a Decoder is to produce.
	Want = format.Want
	// Decoder turns messages into rows, on one goroutine. After an error its
	// vectors are as they were. Zero bytes are one row, and so is any key.
	Decoder = format.Decoder
	// Encoder turns rows into messages, on one goroutine.
	Encoder = format.Encoder
)

// Codec reads and writes the values, or the keys, of one topic. It is immutable
// and safe for concurrent use.
type Codec struct {
	mapping     format.Mapping
	found       format.Description
	provisional bool
	// contract is the registry whose subject may bind writers, or nil.
	contract *registry.Client
	// layers are around the bytes that the mapping sees.
	layers wrapping.Layers
	// beforeWindow is set for keys that end in a window, and reads the rest of them.
	beforeWindow *Codec
	// refusal is set for keys in a format that cannot be read.
	refusal error
}

// Infer finds the format and the columns of the sample, which may be empty.
func Infer(ctx context.Context, opts Options, sample [][]byte) (*Codec, error) {
	return Declare(ctx, opts, nil, sample)
}

// Declare is Infer for the columns of a schema file. The sample still decides
// whatever opts leaves open.
func Declare(ctx context.Context, opts Options, columns []schema.Column, sample [][]byte) (*Codec, error) {
	return Open(ctx, opts, columns, Sample{Messages: sample})
}

// Sample is the values, or the keys, of some messages.
type Sample struct {
	Messages [][]byte
	// Headers has what Want.Header would be for each of the first messages.
	Headers []func(name string) []byte
}

// Open is Declare for a sample with headers, where a schema's id may be. Without
// columns it is Infer.
func Open(ctx context.Context, opts Options, columns []schema.Column, sample Sample) (c *Codec, err error) {
	src := format.Source{Options: opts, Sample: sample.Messages, Headers: sample.Headers}
	if src.Encoding, err = charset.Lookup(opts.Charset); err != nil {
		return nil, err
	}
	if len(columns) > 0 {
		src.Columns = columns
	}
	if opts.Key {
		return newKeyCodec(ctx, src)
	}
	if c, err = newCodec(ctx, src); err != nil {
		return nil, err
	}
	if name := c.Format(); opts.RowPath != "" && !opts.MessageOnly && (name != "JSON" && name != "XML" || c.Primitive()) {
		return nil, sqlerr.Unsupported.New("RowPath picks rows in JSON and XML, and the messages are %s", c.found.Options.Format).
			WithHint("remove RowPath; if it is meant for another topic, set it there in WITH or in a schema file")
	}
	return c, nil
}

// Format returns the name of the format, never "Auto". Text in JSON strings is JSON,
// since the name String would keep the quotes.
func (c *Codec) Format() string {
	if c.found.Options.Format == "String" && c.Unquotes() {
		return "JSON"
	}
	return c.found.Options.Format
}

// Declared reports that a schema fixes the columns.
func (c *Codec) Declared() bool { return c.found.Declared }

// Provisional reports that there was neither a schema nor a message to go by.
func (c *Codec) Provisional() bool { return c.provisional }

// Primitive reports that a message is one bare value, in which NULL can only be
// written as no bytes at all: a tombstone, or no key.
func (c *Codec) Primitive() bool {
	e, err := lookup(c.found.Options.Format)
	return err == nil && e.primitive && !c.Windowed()
}

// Quote returns text as a JSON string if the topic's messages are such, and else as it is.
func (c *Codec) Quote(text []byte) []byte { return c.layers.Quote(text) }

// HoldsJSON reports that any JSON object is a row of the table, once WrapAll has had it.
func (c *Codec) HoldsJSON() bool {
	o := c.found.Options
	return o.Format == "JSON" && !c.found.Declared && !c.found.Wrapped && o.RowPath == "" && o.Charset == "" && !c.Windowed()
}

// Columns returns the columns, which the caller must not change.
func (c *Codec) Columns() []schema.Column { return slices.Clip(c.found.Columns) }

// Options returns the options with what was detected filled in.
func (c *Codec) Options() Options { return c.found.Options }

// Fingerprint sums up the settings that decide how a message splits into rows.
func (c *Codec) Fingerprint() string {
	o := c.found.Options
	settings := fmt.Appendf(nil, "%q %t %q %q %d %d %q %q",
		o.Format, o.MessageOnly, o.RowPath, o.CsvHeader, o.CsvDelimiter, o.CsvQuote, o.Charset, c.found.Split)
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(settings))
}

// NewDecoder returns a decoder of the wanted columns.
func (c *Codec) NewDecoder(w Want) Decoder {
	return &decoder{
		codec:        c,
		opener:       c.layers.NewOpener(),
		inner:        c.mapping.NewDecoder(w),
		key:          c.found.Options.Key,
		decodesEmpty: c.found.DecodesEmpty,
		limit:        c.found.Options.MaxMessageBytes,
	}
}

// NewEncoder returns an encoder of rows with the given columns. One that the
// table does not have yet has only a name and a type.
func (c *Codec) NewEncoder(ctx context.Context, columns []schema.Column) (Encoder, error) {
	inner, err := c.mapping.NewEncoder(ctx, columns)
	if err != nil {
		return nil, err
	}
	return c.layers.Wrap(inner), nil
}

// Label returns a record's headers as they must be for the message that e encoded last,
// since its schema's id may belong there, and another's must not be there.
func Label(e Encoder, headers []records.Header) []records.Header { return format.Label(e, headers) }

// Compressed reports that a value may hold far more than its size.
func Compressed(message []byte) bool { return wrapping.IsCompressed(message) }

// CheckRules refuses writing in any format if the subject has a rule for writers,
// such as encryption. A format or a schema file that the user names must not lead
// round it.
func (c *Codec) CheckRules(ctx context.Context) error {
	if c.contract == nil {
		return nil
	}
	latest, err := c.contract.Latest(ctx, c.found.Options.Subject)
	if latest == nil {
		return err
	}
	return latest.CheckRules()
}

// decoder adds the rules that hold for every format.
type decoder struct {
	codec             *Codec
	opener            *wrapping.Opener
	inner             Decoder
	key, decodesEmpty bool
	limit             int64
}

func (d *decoder) Decode(ctx context.Context, message []byte, out []batch.Vector) (int, error) {
	if d.codec.refusal != nil {
		return 0, d.codec.refusal
	}
	if d.limit > 0 && int64(len(message)) > d.limit {
		return 0, format.TooLarge(d.limit)
	}
	message, err := d.opener.Open(message)
	if err != nil {
		return 0, err
	}
	if len(message) == 0 && !d.decodesEmpty {
		return format.NullRow(out), nil
	}
	before := format.Len(out)
	rows, err := d.inner.Decode(ctx, message, out)
	switch {
	case err != nil:
		format.Truncate(out, before)
		return 0, d.codec.explain(err, message)
	case d.key && rows == 0:
		return format.NullRow(out), nil
	case d.key && rows > 1:
		format.Truncate(out, before+1)
		return 1, nil
	}
	return rows, nil
}
