package avro

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// ParseRegistered is Parse for a schema of the registry. Confluent's serializers
// depart from Avro for one that is just bytes, with or without a logical type:
// they write the bytes with no length before them.
func ParseRegistered(text string, references ...string) (*Schema, error) {
	s, err := Parse(text, references...)
	if err != nil {
		return nil, err
	}
	s.unprefixed = s.root.kind == kindBytes
	return s, nil
}

// unprefixedDecoder puts the length back, which makes the message Avro.
type unprefixedDecoder struct {
	inner    *decoder
	prefixed []byte
}

func (d *unprefixedDecoder) Decode(ctx context.Context, message []byte, out []batch.Vector) (int, error) {
	d.prefixed = append(binary.AppendVarint(d.prefixed[:0], int64(len(message))), message...)
	return d.inner.Decode(ctx, d.prefixed, out)
}

// dropLength removes the length of the bytes that were encoded at start.
func dropLength(encoded []byte, start int) []byte {
	_, size := binary.Varint(encoded[start:])
	return slices.Delete(encoded, start, start+size)
}
