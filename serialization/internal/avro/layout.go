package avro

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

// singleObjectMagic starts a record that is prefixed with its schema's fingerprint.
const singleObjectMagic = "\xc3\x01"

// layout is Avro without a registry.
type layout struct {
	src     format.Source
	columns []schema.Column
	// newest has the schema file's schema, or else those of the sampled
	// containers, last seen first. The first is the one to write.
	newest []*Schema
	// prefix is the single-object header of the schema file's schema, if there is one.
	prefix                      []byte
	writeContainer, writePrefix bool
}

// HasContainers reports whether a sample is of container files.
func HasContainers(sample [][]byte) bool { return mostStartWith(sample, []byte(containerMagic)) }

func mostStartWith(sample [][]byte, prefix []byte) bool {
	hits := 0
	for _, message := range sample {
		if bytes.HasPrefix(message, prefix) {
			hits++
		}
	}
	return format.Most(hits, len(sample))
}

// Open reads containers and, given a SchemaPath, bare and single-object records.
func Open(_ context.Context, src format.Source) (format.Layout, error) {
	l := &layout{writeContainer: HasContainers(src.Sample)}
	if src.SchemaPath == "" {
		l.newest = sampledSchemas(src.Sample)
	} else {
		s, err := load(src.SchemaPath, src.MessageType)
		if err != nil {
			return nil, err
		}
		l.newest = []*Schema{s}
		l.prefix = binary.LittleEndian.AppendUint64([]byte(singleObjectMagic), fingerprint(s.root))
		l.writePrefix = mostStartWith(src.Sample, l.prefix)
	}
	var shapes []typed.Shape
	for _, s := range l.newest {
		shapes = append(shapes, s.ReadAs(l.newest))
	}
	var err error
	l.columns, err = typed.Table(src, shapes...)
	l.src, l.src.Format, l.src.Sample = src, "Avro", nil
	return l, err
}

func sampledSchemas(sample [][]byte) (found []*Schema) {
	seen := map[string]bool{}
	for _, message := range slices.Backward(sample) {
		var file reader
		file.reset(message)
		if !isContainer(message) {
			continue
		}
		if h := file.header(); file.err == nil && !seen[string(h.schema)] {
			seen[string(h.schema)] = true
			if s, err := h.parseSchema(); err == nil {
				found = append(found, s)
			}
		}
	}
	return found
}

// load reads an .avsc file, and picks one of its named types if asked to.
func load(path, name string) (*Schema, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, err = charset.File(text)
	}
	if err != nil {
		return nil, sqlerr.File.New("cannot read the Avro schema %s: %w", filepath.Base(path), err)
	}
	s, err := Parse(string(text))
	if err != nil {
		return nil, sqlerr.File.New("%s is not a valid Avro schema: %w", filepath.Base(path), err)
	}
	if name == "" {
		return s, nil
	}
	names := slices.Sorted(maps.Keys(s.named))
	full, err := typed.PickType(names, name, filepath.Base(path))
	if err != nil || s.named[full] == s.root {
		return s, err
	}
	return newSchema(s.named[full], "", s.named)
}

func (l *layout) Describe() format.Description {
	return format.Description{Options: l.src.Options, Columns: l.columns, Declared: true}
}

func (l *layout) NewDecoder(w format.Want) format.Decoder {
	p := typed.Project(l.src, l.columns, w)
	m := &messages{containers: containers{projection: p, newest: l.newest}, prefix: l.prefix}
	if l.prefix != nil {
		m.bare = p.Decoder(l.newest[0])
	}
	return m
}

// messages tells the three encodings apart by their first bytes.
type messages struct {
	containers
	prefix []byte
	bare   format.Decoder
}

func (m *messages) Decode(ctx context.Context, message []byte, out []batch.Vector) (int, error) {
	if isContainer(message) {
		return m.decode(ctx, message, out)
	}
	if m.bare == nil {
		return 0, sqlerr.BadMessage.New("the message is not an Avro container").
			WithHint("for other Avro set RegistryUrl, or name an .avsc in a schema file")
	}
	record, prefixed := bytes.CutPrefix(message, m.prefix)
	rows, err := m.bare.Decode(ctx, record, out)
	if err != nil && !prefixed && bytes.HasPrefix(message, []byte(singleObjectMagic)) {
		err = sqlerr.BadMessage.New("the message has the fingerprint of another schema than the .avsc file's")
	}
	return rows, err
}

func (l *layout) NewEncoder(_ context.Context, columns []schema.Column) (format.Encoder, error) {
	if len(l.newest) == 0 {
		return nil, sqlerr.InvalidArgument.New("there is no Avro schema to write with").
			WithHint("set RegistryUrl and register the subject %q, or name an .avsc in a schema file", l.src.Subject)
	}
	switch s := l.newest[0]; {
	case l.writeContainer && s.text == "":
		return nil, sqlerr.Unsupported.New("a container cannot be written with one type out of an .avsc file").
			WithHint(`give that type a file of its own, and remove "messageType"`)
	case l.writeContainer:
		return typed.NewEncoder(columns, s.encodeContainer)
	case l.writePrefix:
		return typed.NewEncoder(columns, func(dst []byte, d *typed.Datum) ([]byte, error) {
			return s.Encode(append(dst, l.prefix...), d)
		})
	default:
		return typed.NewEncoder(columns, s.Encode)
	}
}
