package framed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/avro"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/jsonschema"
	"github.com/kafkasql/kafkasql/serialization/internal/protobuf"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

const (
	// maxUnknownIDs bounds the requests that a sample of stray bytes can cause.
	maxUnknownIDs = 16
	// maxKept bounds the schemas that a mapping or a decoder remembers.
	maxKept = 1000
)

// compiled is a registered schema, in one of the three languages.
type compiled struct {
	id     int
	source *registry.Schema
	format string
	avro   *avro.Schema
	proto  *protobuf.File
	json   *jsonschema.Schema
}

// variant is a record type of a schema. Only Protobuf has several.
type variant struct {
	*compiled
	message *protobuf.Message
}

type mapping struct {
	src     format.Source
	columns []schema.Column
	latest  *compiled // nil if there is no subject
	sampled []variant // in the order first seen
	// The versions that older messages are read as, best first.
	newestAvro  []*avro.Schema
	newestProto []*protobuf.Message

	mu   sync.Mutex
	byID map[int]*compiled
}

func (m *mapping) compile(ctx context.Context, s *registry.Schema) (c *compiled, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c = m.byID[s.ID]
	if c != nil {
		return c, nil
	}
	c = &compiled{id: s.ID, source: s}
	switch s.Type {
	case sr.TypeProtobuf:
		c.format = "Protobuf"
		c.proto, err = compileProtobuf(ctx, s)
	case sr.TypeJSON:
		c.format, c.json = "JSON", jsonschema.Compile(s)
	default:
		var references []string
		for _, ref := range s.References {
			references = append(references, ref.Text)
		}
		c.format = "Avro"
		c.avro, err = avro.ParseRegistered(s.Text, references...)
	}
	if err != nil {
		// Not a bad message: skipping it would drop all that this schema wrote.
		return nil, cmp.Or[error](ctx.Err(), sqlerr.Registry.New("schema %d of the registry is not valid %s: %.300s", s.ID, c.format, err.Error()))
	}
	if m.byID == nil || len(m.byID) >= maxKept {
		m.byID = map[int]*compiled{}
	}
	m.byID[s.ID] = c
	return c, nil
}

func compileProtobuf(ctx context.Context, s *registry.Schema) (*protobuf.File, error) {
	own := fmt.Sprint("schema ", s.ID)
	texts := map[string]string{own: s.Text}
	for _, ref := range s.References {
		texts[ref.Name] = ref.Text
	}
	return protobuf.Compile(ctx, own, func(name string) (string, error) {
		if text, ok := texts[name]; ok {
			return text, nil
		}
		return "", fmt.Errorf("the import %q is not among its references", name)
	})
}

// identify returns the type of a message, and the size of its framing.
func (m *mapping) identify(ctx context.Context, message []byte) (v variant, size int, err error) {
	if len(message) < headerSize || message[0] != 0 || message[1] >= 0x80 {
		return v, 0, sqlerr.BadMessage.New("the message does not start with a schema id")
	}
	s, err := m.src.Registry.ByID(ctx, m.src.Subject, schemaID(message))
	if err != nil {
		return v, 0, err
	}
	if v.compiled, err = m.compile(ctx, s); err == nil && v.proto != nil {
		v.message, size, err = v.proto.ReadIndexes(message[headerSize:])
	}
	return v, headerSize + size, err
}

func (m *mapping) fetchLatest(ctx context.Context) (*compiled, error) {
	s, err := m.src.Registry.Latest(ctx, m.src.Subject)
	if s == nil {
		return nil, err
	}
	return m.compile(ctx, s)
}

// findLatest does without a subject that the user may not read: ids are enough
// for reading.
func (m *mapping) findLatest(ctx context.Context) (err error) {
	if m.latest, err = m.fetchLatest(ctx); registry.Forbidden(err) {
		return nil
	}
	return err
}

// survey fetches the subject's latest schema and those of the sample.
func survey(ctx context.Context, src format.Source) (*mapping, error) {
	m := &mapping{src: src}
	if err := m.findLatest(ctx); err != nil {
		return nil, err
	}
	known, unknown := map[int]bool{}, map[int]bool{}
	for _, message := range src.Sample {
		id := schemaID(message)
		if id == 0 || unknown[id] || len(unknown) >= maxUnknownIDs && !known[id] {
			continue
		}
		switch v, _, err := m.identify(ctx, message); {
		case err == nil:
			known[id] = true
			if !slices.Contains(m.sampled, v) {
				m.sampled = append(m.sampled, v)
			}
		case !errors.Is(err, sqlerr.BadMessage):
			return nil, err
		case v.compiled == nil:
			unknown[id] = true
		}
	}
	// A message newer than the latest version means that the cache is behind.
	if slices.ContainsFunc(m.sampled, func(v variant) bool { return m.latest == nil || v.id > m.latest.id }) {
		src.Registry.Forget(src.Subject)
		return m, m.findLatest(ctx)
	}
	return m, nil
}

// settle finds the format and the columns.
func (m *mapping) settle(ctx context.Context) (format.Mapping, error) {
	name, property := part(m.src)
	variants := slices.SortedStableFunc(slices.Values(m.sampled), func(a, b variant) int { return b.id - a.id })
	if m.latest != nil {
		current, err := m.variantsOf(m.latest)
		if err != nil {
			return nil, err
		}
		variants = append(current, variants...)
	}
	switch {
	case len(variants) == 0 && len(m.src.Sample) > 0:
		return nil, sqlerr.Registry.New("the %s start with schema ids that the registry does not have", name).
			WithHint("check that RegistryUrl is the registry that the producer uses; if they are something else, set %s", property)
	case len(variants) == 0:
	case m.src.Format == "Auto":
		m.src.Format = variants[0].format
	case !slices.ContainsFunc(variants, func(v variant) bool { return v.format == m.src.Format }):
		return nil, sqlerr.InvalidArgument.New("the registry says that the %s are %s, not %s", name, variants[0].format, m.src.Format).
			WithHint("set %s=Auto", property)
	}
	for _, v := range variants {
		if v.avro != nil {
			m.newestAvro = append(m.newestAvro, v.avro)
		} else if v.message != nil {
			m.newestProto = append(m.newestProto, v.message)
		}
	}
	err := m.findColumns(ctx, variants)
	m.src.Sample = nil
	return m, err
}

// variantsOf returns the record types of a schema that the topic is taken to hold.
func (m *mapping) variantsOf(c *compiled) (variants []variant, err error) {
	if c.proto == nil {
		return []variant{{c, nil}}, nil
	}
	for _, v := range m.sampled {
		if v.message == nil || m.src.MessageType != "" {
			continue
		}
		if message, err := c.proto.Message(v.message.Name()); err == nil && !slices.Contains(variants, variant{c, message}) {
			variants = append(variants, variant{c, message})
		}
	}
	if variants == nil {
		message, err := c.proto.Message(m.src.MessageType)
		return []variant{{c, message}}, err
	}
	return variants, nil
}

// findColumns puts the types in the order first seen, and the versions of each
// from the newest, as they are given.
func (m *mapping) findColumns(ctx context.Context, variants []variant) (err error) {
	var shapes []typed.Shape
	var names []string
	for _, v := range variants {
		shapes = append(shapes, m.reading(v))
	}
	for _, v := range slices.Concat(m.sampled, variants) {
		names = append(names, m.reading(v).Name())
	}
	slices.SortStableFunc(shapes, func(a, b typed.Shape) int { return slices.Index(names, a.Name()) - slices.Index(names, b.Name()) })
	if m.src.Format != "JSON" || m.src.Columns != nil || m.src.MessageOnly {
		m.columns, err = typed.Table(m.src, shapes...)
		return err
	}
	payloads := format.Source{Options: m.src.Options, Encoding: m.src.Encoding}
	for _, message := range m.src.Sample {
		if c := m.byID[schemaID(message)]; c != nil && c.json != nil && len(message) > headerSize {
			payloads.Sample = append(payloads.Sample, c.json.Plain(message[headerSize:]))
		}
	}
	if m.columns, err = typed.Merge(shapes...); err != nil {
		return err
	}
	if m.columns, err = jsonschema.Complete(ctx, payloads, m.columns); err != nil {
		return err
	}
	return format.AssignNames(m.columns, m.src.Key)
}

func (v variant) shape() typed.Shape {
	switch {
	case v.avro != nil:
		return v.avro
	case v.message != nil:
		return v.message
	}
	return v.json
}

// reading returns the shape with which to read a variant into the table.
func (m *mapping) reading(v variant) typed.Shape {
	switch {
	case v.avro != nil:
		return v.avro.ReadAs(m.newestAvro)
	case v.message != nil:
		return v.message.ReadAs(m.newestProto)
	}
	return v.shape()
}

func (m *mapping) Describe() format.Description {
	return format.Description{Options: m.src.Options, Columns: m.columns, Declared: true}
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder {
	return &decoder{mapping: m, projection: typed.Project(m.src, m.columns, w)}
}

type decoder struct {
	mapping    *mapping
	projection *typed.Projection
	// recent has the framings seen so far, roughly the commonest first. None is
	// the start of another.
	recent []framing
}

type framing struct {
	header  []byte
	decoder format.Decoder
}

func (d *decoder) Decode(ctx context.Context, message []byte, out []batch.Vector) (int, error) {
	for i, f := range d.recent {
		if bytes.HasPrefix(message, f.header) {
			if i > 0 {
				d.recent[i], d.recent[i-1] = d.recent[i-1], f
			}
			return f.decoder.Decode(ctx, message[len(f.header):], out)
		}
	}
	v, size, err := d.mapping.identify(ctx, message)
	if err != nil {
		return 0, err
	}
	f := framing{bytes.Clone(message[:size]), d.projection.Decoder(d.mapping.reading(v))}
	d.recent = append(d.recent[:min(len(d.recent), maxKept)], f)
	return f.decoder.Decode(ctx, message[size:], out)
}

// NewEncoder writes with the subject's latest schema. Of several record types it
// takes the first that fits the row.
func (m *mapping) NewEncoder(ctx context.Context, columns []schema.Column) (format.Encoder, error) {
	if m.src.RowPath != "" && !m.src.Key {
		return nil, sqlerr.Unsupported.New("a row at a RowPath cannot be written with a registered schema").
			WithHint("remove RowPath, and give the rows as a JSON array in their column")
	}
	latest, err := m.fetchLatest(ctx)
	if err == nil && latest == nil {
		m.src.Registry.Forget(m.src.Subject)
		err = sqlerr.Registry.New("the registry has no subject %q to write with", m.src.Subject).
			WithHint("register a schema under that subject, since INSERT registers none")
	}
	if err != nil {
		return nil, err
	}
	if err := latest.source.CheckRules(); err != nil {
		return nil, err
	}
	variants, err := m.variantsOf(latest)
	if err != nil {
		return nil, err
	}
	headers := map[variant][]byte{}
	for _, v := range variants {
		headers[v] = binary.BigEndian.AppendUint32([]byte{0}, uint32(v.id))
		if v.message != nil {
			headers[v] = v.proto.AppendIndexes(headers[v], v.message)
		}
	}
	return typed.NewEncoder(columns, func(dst []byte, d *typed.Datum) ([]byte, error) {
		return typed.FirstFit(variants, func(v variant) ([]byte, error) {
			return v.shape().Encode(append(dst, headers[v]...), d)
		})
	})
}
