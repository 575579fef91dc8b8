package serialization

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/foreign"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/framed"
	"github.com/kafkasql/kafkasql/serialization/internal/wrapping"
)

// newCodec finds the layers around a source's messages, and the format within them.
func newCodec(ctx context.Context, src format.Source) (_ *Codec, err error) {
	c := &Codec{}
	src.DropEmpty() // which also leaves the caller its sample
	src.Columns = slices.Clone(src.Columns)
	if !src.Key && !strings.EqualFold(src.Format, "Binary") {
		if err := c.layers.Expand(src.Sample, src.MaxMessageBytes); err != nil {
			return nil, err
		}
	}
	src.DropEmpty()
	if c.mapping, err = c.open(ctx, src); err != nil {
		return nil, err
	}
	c.found = c.mapping.Describe()
	c.provisional = len(src.Sample) == 0 && !c.found.Declared
	if framed.MayBeRegistered(src) {
		c.contract = src.Registry
	}
	switch c.found.Options.Format {
	case "Binary":
		c.layers = wrapping.Layers{} // detected or named, it is the bytes as they are
	case "Avro", "Protobuf":
		c.layers.AnyStart = true
	}
	return c, nil
}

// opened returns the bytes of a message that the mapping sees.
func (c *Codec) opened(message []byte) ([]byte, error) { return c.layers.NewOpener().Open(message) }

// Unquotes reports that messages with different bytes, such as "k1" and k1, may give the same row.
func (c *Codec) Unquotes() bool {
	return c.layers.Unquotes() || c.Windowed() && c.beforeWindow.Unquotes()
}

// unquote decides which JSON strings are read as what they hold, and returns the
// source as the format is then to see it.
func (c *Codec) unquote(src format.Source) format.Source {
	isDocument := func(name string) bool { return name == "JSON" || name == "XML" }
	if src.MessageOnly || src.Charset != "" || src.Format != auto && !isDocument(src.Format) {
		return src
	}
	bare := len(src.Columns) == 1 && len(src.Columns[0].Path) == 0
	hasStrings := slices.ContainsFunc(src.Sample, wrapping.IsString)
	// Unquoted keys cost a latest table more, so they need a reason.
	if !bare && (hasStrings || !src.Key) {
		held, layers := src, c.layers
		layers, held.Sample = layers.Unquoting(wrapping.Documents, src.Sample)
		if src.Format == auto {
			held.Format = detect(held)
		}
		if isDocument(held.Format) && (src.Format == auto || !hasStrings || isDocument(detect(held))) {
			c.layers = layers
			return held
		}
		if !hasStrings {
			return held
		}
	}
	if src.Format == auto && (bare || src.Columns == nil) && format.Most(src.Sample, wrapping.IsString) {
		c.layers, src.Sample = c.layers.Unquoting(wrapping.Texts, src.Sample)
		src.Format = "String"
	}
	return src
}

// refuseForeign names a format that is known and cannot be read. Keys are refused
// only by the statements that use them.
func (c *Codec) refuseForeign(src *format.Source) error {
	wantsBytes := src.MessageOnly || slices.ContainsFunc(src.Columns, func(c schema.Column) bool { return len(c.Path) == 0 })
	name := foreign.NameOfMost(src.Sample)
	switch {
	case name == "":
		return nil
	case wantsBytes:
		src.Format = "Binary"
		return nil
	case src.Key:
		src.Format = "Binary"
		c.refusal = sqlerr.Unsupported.New("the keys are in %s, which cannot be read", name).
			WithHint("MessageKeyType=Binary gives their bytes")
		return nil
	}
	return sqlerr.Unsupported.New("the messages are in %s, which cannot be read", name).
		WithHint("SerializationFormat=Binary gives their bytes, and so does the topic's table in the schema raw")
}

// explain adds to the error of a bad message what its bytes suggest.
func (c *Codec) explain(err error, message []byte) error {
	if !errors.Is(err, sqlerr.BadMessage) {
		return err
	}
	if name := foreign.Name(message); name != "" {
		return sqlerr.From(err, sqlerr.BadMessage).Prefix("it looks to be in %s, which cannot be read: ", name)
	}
	if c.found.Options.Key && !c.Windowed() && endsInTime(message) {
		e := sqlerr.From(err, sqlerr.BadMessage)
		e.Message += " (if Kafka Streams has added a window to the key, set KeyWindow to Time or Session)"
		return e
	}
	return err
}

// WrapAll returns messages that are quoted and compressed as the topic's are.
func (c *Codec) WrapAll(messages batch.Vector) (batch.Vector, error) {
	if !c.layers.Wraps() {
		return messages, nil
	}
	wrapped, encoder := batch.Vector{Type: messages.Type}, c.layers.Wrap(verbatim{})
	for i := range messages.Len() {
		var err error
		if wrapped.Data, err = encoder.Encode(wrapped.Data, []batch.Value{messages.Value(i)}); err != nil {
			return wrapped, err
		}
		wrapped.EndBytes()
	}
	return wrapped, nil
}

type verbatim struct{}

func (verbatim) Encode(dst []byte, row []batch.Value) ([]byte, error) {
	return append(dst, row[0].Bytes...), nil
}
