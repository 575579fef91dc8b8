package framed

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/avro"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/jsonschema"
	"github.com/kafkasql/kafkasql/serialization/internal/protobuf"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
	"github.com/kafkasql/kafkasql/serialization/registry"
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
	surveyed
	src     format.Source
	columns []schema.Column
	// The versions that older messages are read as, best first.
	newestAvro  []*avro.Schema
	newestProto []*protobuf.Message
}

func compile(ctx context.Context, s *registry.Schema) (c *compiled, err error) {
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
	if names := m.namesColumn(); names != nil && m.latest != nil {
		names.OtherRecords = m.nameable(m.latest)
	}
	m.src.Sample, m.payloads = nil, nil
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
	for _, p := range m.payloads {
		if p.json != nil && len(p.bytes) > 0 {
			payloads.Sample = append(payloads.Sample, p.json.Plain(p.bytes))
		}
	}
	if m.columns, err = typed.Merge(shapes...); err != nil {
		return err
	}
	if m.columns, err = jsonschema.Complete(ctx, payloads, m.columns); err != nil {
		return err
	}
	m.columns, err = typed.Finish(m.src, m.columns, shapes)
	return err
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

func (m *mapping) Basis() string {
	var schemas []string
	for _, v := range m.sampled {
		schemas = append(schemas, v.basis())
	}
	if m.latest != nil {
		schemas = append(schemas, m.latest.basis())
	}
	slices.Sort(schemas)
	return fmt.Sprintf("%q %t %v", slices.Compact(schemas), m.headersFirst, m.numberings)
}

func (c *compiled) basis() string { return fmt.Sprint(c.id, c.source.Text, c.source.References) }

func (m *mapping) Describe() format.Description {
	return format.Description{Options: m.src.Options, Columns: m.columns, Declared: true, DecodesEmpty: true, Registered: true}
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder {
	projection := typed.Project(m.src, m.columns, w)
	return m.unframing(w, func(v variant) format.Decoder { return projection.Decoder(m.reading(v)) })
}
