package avro

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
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

// mapping is Avro without a registry.
type mapping struct {
	src     format.Source
	columns []schema.Column
	// newest has the schema file's schema, or else those of the sampled
	// containers, last seen first. The first is the one to write.
	newest []*Schema
	// fileText is the schema file's, of which newest may be only one type.
	fileText string
	// prefix is the single-object header of the schema file's schema, if there is one.
	prefix                      []byte
	writeContainer, writePrefix bool
}

// HasContainers reports whether a sample is of container files.
func HasContainers(sample [][]byte) bool { return format.Most(sample, isContainer) }

// Open reads containers and, given a SchemaPath, bare and single-object records.
func Open(_ context.Context, src format.Source) (format.Mapping, error) {
	m := &mapping{writeContainer: HasContainers(src.Sample)}
	if src.SchemaPath == "" {
		m.newest = sampledSchemas(src.Sample)
	} else {
		s, err := m.load(src.SchemaPath, src.MessageType)
		if err != nil {
			return nil, err
		}
		m.newest = []*Schema{s}
		m.prefix = binary.LittleEndian.AppendUint64([]byte(singleObjectMagic), fingerprint(s.root))
		m.writePrefix = format.Most(src.Sample, func(message []byte) bool { return bytes.HasPrefix(message, m.prefix) })
	}
	var shapes []typed.Shape
	for _, s := range m.newest {
		shapes = append(shapes, s.ReadAs(m.newest))
	}
	var err error
	m.columns, err = typed.Table(src, shapes...)
	m.src, m.src.Format, m.src.Sample = src, "Avro", nil
	return m, err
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
func (m *mapping) load(path, name string) (*Schema, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, err = charset.File(text)
	}
	if err != nil {
		return nil, sqlerr.File.New("cannot read the Avro schema %s: %w", filepath.Base(path), err)
	}
	m.fileText = string(text)
	s, err := Parse(m.fileText)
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

func (m *mapping) Basis() string {
	var basis []byte
	for _, s := range m.newest {
		basis = fmt.Appendf(basis, "%q %q", s.text, s.root.name)
	}
	return string(basis) + m.fileText
}

func (m *mapping) Describe() format.Description {
	return format.Description{Options: m.src.Options, Columns: m.columns, Declared: true}
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder {
	p := typed.Project(m.src, m.columns, w)
	decoder := &messages{mapping: m, projection: p}
	if m.prefix != nil {
		decoder.bare = p.Decoder(m.newest[0])
	}
	return decoder
}

// messages tells the three encodings apart by their first bytes.
type messages struct {
	*mapping
	projection *typed.Projection
	bare       format.Decoder
	// A container is read by the schema that it carries.
	bySchema map[string]*decoder
	expander expander
}

func (m *messages) Decode(ctx context.Context, message []byte, out []batch.Vector) (int, error) {
	if isContainer(message) {
		return m.decodeContainer(ctx, message, out)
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

func (m *mapping) NewEncoder(_ context.Context, columns []schema.Column) (format.Encoder, error) {
	if len(m.newest) == 0 {
		return nil, sqlerr.InvalidArgument.New("there is no Avro schema to write with").
			WithHint("set RegistryUrl and register the subject %q, or name an .avsc in a schema file", m.src.Subject)
	}
	switch s := m.newest[0]; {
	case m.writeContainer && s.text == "":
		return nil, sqlerr.Unsupported.New("a container cannot be written with one type out of an .avsc file").
			WithHint(`give that type a file of its own, and remove "messageType"`)
	case m.writeContainer:
		return typed.NewEncoder(columns, s.encodeContainer)
	case m.writePrefix:
		return typed.NewEncoder(columns, func(dst []byte, d *typed.Datum) ([]byte, error) {
			return s.Encode(append(dst, m.prefix...), d)
		})
	default:
		return typed.NewEncoder(columns, s.Encode)
	}
}
