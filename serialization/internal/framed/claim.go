// Package framed reads and writes Avro, Protobuf and JSON that name their schema in a
// registry, by an id before the payload or in a header. It also decides when Avro and
// Protobuf are read without a registry.
package framed

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/avro"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/protobuf"
)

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
	// A payload whose id is in a header may fit the file's version by chance.
	if src.Registry == nil || !mostHaveHeaders(src) {
		if fits, err := decodesMost(ctx, m, src); fits || err != nil {
			return m, err
		}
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
	if m.latest == nil || m.headersFirst {
		// Without a subject, the first bytes may look like ids by chance. And headers may
		// have been passed on from other messages.
		fits := len(m.sampled) > 0
		if fits {
			if fits, err = decodesMost(ctx, m, src); err != nil {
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
	if src.Registry == nil {
		return false
	}
	return len(src.Sample) == 0 || mostOf(src, func(i int) bool {
		return prefixLabel(src.Sample[i]).place != nowhere || sampledLabel(&src, i).place != nowhere
	})
}

func mostOf(src format.Source, test func(i int) bool) bool {
	hits := 0
	for i := range src.Sample {
		if test(i) {
			hits++
		}
	}
	return format.AtLeastHalf(hits, len(src.Sample))
}

func mostHaveHeaders(src format.Source) bool {
	return mostOf(src, func(i int) bool { return sampledLabel(&src, i).place != nowhere })
}

// looksFramed judges without a registry that the messages need one. JSON whose id is in
// a header does not.
func looksFramed(src format.Source) bool {
	return looksPrefixed(src) || mostHaveHeaders(src) && !format.Most(src.Sample, json.Valid)
}

// looksPrefixed reports that most messages start with one of a few ids of a likely size.
// Keys of eight bytes are taken for longs.
func looksPrefixed(src format.Source) bool {
	hits, ids, longs := 0, map[int]bool{}, true
	for _, message := range src.Sample {
		l := prefixLabel(message)
		// A small long with more after it starts as a long prefix does, as many keys do.
		if l.place == nowhere || l.id >= 1<<24 || l.place == longPrefix && (src.Key || l.id%256 == 0) {
			continue
		}
		hits, ids[l.id], longs = hits+1, true, longs && len(message) == 8
	}
	return format.AtLeastHalf(hits, len(src.Sample)) && len(ids) <= 4+hits/4 && (!longs || !src.Key)
}

func decodesMost(ctx context.Context, m format.Mapping, src format.Source) (bool, error) {
	return format.DecodesMost(ctx, m.NewDecoder, format.Want{}, src)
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
	sign := "start with a schema id"
	if mostHaveHeaders(src) {
		sign = "have a schema id in a header"
	}
	return sqlerr.Registry.New("the %s %s, and no schema registry is set", name, sign).
		WithHint("set RegistryUrl; if they are something else, set %s", property)
}
