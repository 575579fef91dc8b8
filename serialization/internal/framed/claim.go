// Package framed reads and writes messages in the schema registry's framing: a
// zero byte, a schema id in four bytes, and then Avro, Protobuf or JSON. It also
// decides when Avro and Protobuf are read without a registry.
package framed

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/avro"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/protobuf"
)

const (
	headerSize = 5
	// trials is how many messages are decoded to tell framing from a coincidence.
	trials = 32
)

// schemaID returns the id in a message's header, or 0 if it cannot have one.
func schemaID(message []byte) int {
	if len(message) < headerSize || message[0] != 0 {
		return 0
	}
	return int(max(int32(binary.BigEndian.Uint32(message[1:])), 0))
}

// Claim returns the mapping of a source whose format is Auto or JSON, if it has a
// schema: in a file, in the registry or in its messages. Otherwise it returns nil.
func Claim(ctx context.Context, src format.Source) (format.Mapping, error) {
	switch {
	case src.SchemaPath != "":
		return openFile(ctx, src)
	case src.Format != "JSON" && avro.HasContainers(src.Sample):
		return avro.Open(ctx, src)
	}
	return claimFramed(ctx, src)
}

// Open returns the mapping of a source whose format is Avro or Protobuf.
func Open(ctx context.Context, src format.Source) (format.Mapping, error) {
	switch {
	case src.SchemaPath != "":
		return openFile(ctx, src)
	case src.Format == "Avro" && (avro.HasContainers(src.Sample) || src.Registry == nil && len(src.Sample) == 0):
		return avro.Open(ctx, src)
	case src.Registry == nil && looksFramed(src):
		return nil, needsRegistry(src)
	case !MayBeRegistered(src):
		return nil, sqlerr.InvalidArgument.New("%s cannot be read without a schema", src.Format).
			WithHint("set RegistryUrl if the producer uses a schema registry, or else name the .avsc or .proto in a schema file")
	}
	m, err := survey(ctx, src)
	if err != nil {
		return nil, err
	}
	return m.settle(ctx)
}

// openFile prefers the registry when the messages turn out to be framed, since
// only their ids tell which version wrote them.
func openFile(ctx context.Context, src format.Source) (format.Mapping, error) {
	open := avro.Open
	if src.Format == "Protobuf" || strings.HasSuffix(strings.ToLower(src.SchemaPath), ".proto") {
		open = protobuf.Open
	}
	m, err := open(ctx, src)
	if err != nil || !looksFramed(src) {
		return m, err
	}
	if fits, err := decodesMost(ctx, m, src.Sample); fits || err != nil {
		return m, err
	}
	src.SchemaPath, src.Format = "", m.Describe().Options.Format
	return Open(ctx, src)
}

func claimFramed(ctx context.Context, src format.Source) (format.Mapping, error) {
	switch {
	case src.Registry == nil && looksFramed(src):
		return nil, needsRegistry(src)
	case !MayBeRegistered(src):
		return nil, nil
	}
	m, err := survey(ctx, src)
	if err != nil {
		return nil, err
	}
	if len(src.Sample) == 0 {
		if m.latest == nil || src.Format == "JSON" && m.latest.format != "JSON" {
			return nil, nil
		}
		return m.settle(ctx)
	}
	if m.latest == nil {
		// Without a subject, the first bytes may look like ids by chance.
		fits := len(m.sampled) > 0
		if fits {
			if fits, err = decodesMost(ctx, m, src.Sample); err != nil {
				return nil, err
			}
		}
		if !fits && !looksFramed(src) {
			return nil, nil
		}
	}
	return m.settle(ctx)
}

// MayBeRegistered reports that there is a registry, and no sample to show that the
// topic does without it.
func MayBeRegistered(src format.Source) bool {
	return src.Registry != nil && (len(src.Sample) == 0 || format.Most(src.Sample, hasID))
}

func hasID(message []byte) bool { return schemaID(message) != 0 }

// looksFramed judges by the bytes alone: most messages start with one of a few
// ids of a likely size. Keys of eight bytes are taken for longs.
func looksFramed(src format.Source) bool {
	hits, ids, longs := 0, map[int]bool{}, true
	for _, message := range src.Sample {
		if id := schemaID(message); id > 0 && id < 1<<24 {
			hits, ids[id], longs = hits+1, true, longs && len(message) == 8
		}
	}
	return format.AtLeastHalf(hits, len(src.Sample)) && len(ids) <= 4+hits/4 && (!longs || !src.Key)
}

func decodesMost(ctx context.Context, m format.Mapping, sample [][]byte) (bool, error) {
	decoder, hits, tried := m.NewDecoder(format.Want{}), 0, min(len(sample), trials)
	for i := range tried {
		_, err := decoder.Decode(ctx, sample[i*len(sample)/tried], nil)
		if err == nil {
			hits++
		} else if !errors.Is(err, sqlerr.BadMessage) {
			return false, err
		}
	}
	return format.AtLeastHalf(hits, tried), nil
}

// part names what a source reads, and the property that sets its format.
func part(src format.Source) (name, property string) {
	if src.Key {
		return "keys", "MessageKeyType"
	}
	return "messages", "SerializationFormat"
}

func needsRegistry(src format.Source) error {
	name, property := part(src)
	return sqlerr.Registry.New("the %s start with a schema id, and no schema registry is set", name).
		WithHint("set RegistryUrl; if they are something else, set %s", property)
}
