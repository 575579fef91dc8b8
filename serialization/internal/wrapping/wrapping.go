// Package wrapping takes off, and puts back, what a producer has put around a
// message of any format: compression, and the quotes of a JSON string.
package wrapping

import (
	"bytes"
	"errors"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// maxKeptBuffer is the most memory that an Opener holds between messages.
const maxKeptBuffer = 1 << 20

// Layers says what is taken off a topic's messages, each of which may have a layer
// or not, and what a new message gets. The zero value leaves all as they are.
type Layers struct {
	// AnyStart is set for a format whose own bytes may start as compressed ones do.
	AnyStart bool

	expands bool
	limit   int64
	strings Strings

	// What most of the sample has.
	compression compression
	quoted      bool
	asciiOnly   bool
}

// Unquotes reports that two messages may differ in their quotes alone.
func (l Layers) Unquotes() bool { return l.strings != noStrings }

// Wraps reports that a new message gets a layer.
func (l Layers) Wraps() bool { return l.quoted || l.compression != uncompressed }

// Opener takes the layers off messages, on one goroutine.
type Opener struct {
	layers   Layers
	expander expander
}

// NewOpener returns an opener.
func (l Layers) NewOpener() *Opener { return &Opener{layers: l, expander: expander{limit: l.limit}} }

// Open returns what a message holds, which is good until the next call.
func (o *Opener) Open(message []byte) ([]byte, error) {
	if len(message) == 0 || message[0] == '{' { // the commonest start, and that of no layer
		return message, nil
	}
	if o.layers.expands {
		content, err := o.expander.expand(message)
		switch {
		case err == nil:
			message = content
		case !o.layers.AnyStart || !errors.Is(err, sqlerr.BadMessage):
			return nil, err
		}
	}
	content, _ := o.layers.strings.open(message)
	return content, nil
}

// Wrap returns an encoder that gives messages the layers.
func (l Layers) Wrap(inner format.Encoder) format.Encoder {
	if !l.Wraps() {
		return inner
	}
	return &encoder{layers: l, inner: inner}
}

type encoder struct {
	layers     Layers
	inner      format.Encoder
	compressor compressor
	content    []byte
}

func (e *encoder) Encode(dst []byte, row []batch.Value) (_ []byte, err error) {
	if e.content, err = e.inner.Encode(e.content[:0], row); err != nil {
		return nil, err
	}
	message := e.layers.Quote(e.content)
	if e.layers.compression == uncompressed {
		return append(dst, message...), nil
	}
	if limit := e.layers.limit; limit > 0 && int64(len(message)) > limit {
		return nil, format.TooLarge(limit) // it would be sent, and could not be read
	}
	out := bytes.NewBuffer(dst)
	err = e.compressor.compress(out, message, e.layers.compression)
	return out.Bytes(), err
}

func (e *encoder) Label(headers []records.Header) []records.Header {
	return format.Label(e.inner, headers)
}
