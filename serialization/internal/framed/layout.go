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
	// maxKept bounds the schemas that a layout or a decoder remembers.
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

type layout struct {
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

func (l *layout) compile(ctx context.Context, s *registry.Schema) (c *compiled, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c = l.byID[s.ID]; c != nil {
		return c, nil
	}
	switch c = (&compiled{id: s.ID, source: s}); s.Type {
	case registry.Protobuf:
		c.format = "Protobuf"
		c.proto, err = compileProtobuf(ctx, s)
	case registry.JSON:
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
	if l.byID == nil || len(l.byID) >= maxKept {
		l.byID = map[int]*compiled{}
	}
	l.byID[s.ID] = c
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
func (l *layout) identify(ctx context.Context, message []byte) (v variant, size int, err error) {
	if len(message) < headerSize || message[0] != 0 || message[1] >= 0x80 {
		return v, 0, sqlerr.BadMessage.New("the message does not start with a schema id")
	}
	s, err := l.src.Registry.ByID(ctx, l.src.Subject, schemaID(message))
	if err != nil {
		return v, 0, err
	}
	if v.compiled, err = l.compile(ctx, s); err == nil && v.proto != nil {
		v.message, size, err = v.proto.ReadIndexes(message[headerSize:])
	}
	return v, headerSize + size, err
}

func (l *layout) fetchLatest(ctx context.Context) (*compiled, error) {
	s, err := l.src.Registry.Latest(ctx, l.src.Subject)
	if s == nil {
		return nil, err
	}
	return l.compile(ctx, s)
}

// findLatest does without a subject that the user may not read: ids are enough
// for reading.
func (l *layout) findLatest(ctx context.Context) (err error) {
	if l.latest, err = l.fetchLatest(ctx); registry.Forbidden(err) {
		return nil
	}
	return err
}

// survey fetches the subject's latest schema and those of the sample.
func survey(ctx context.Context, src format.Source) (*layout, error) {
	l := &layout{src: src}
	if err := l.findLatest(ctx); err != nil {
		return nil, err
	}
	known, unknown := map[int]bool{}, map[int]bool{}
	for _, message := range src.Sample {
		id := schemaID(message)
		if id == 0 || unknown[id] || len(unknown) >= maxUnknownIDs && !known[id] {
			continue
		}
		switch v, _, err := l.identify(ctx, message); {
		case err == nil:
			if known[id] = true; !slices.Contains(l.sampled, v) {
				l.sampled = append(l.sampled, v)
			}
		case !errors.Is(err, sqlerr.BadMessage):
			return nil, err
		case v.compiled == nil:
			unknown[id] = true
		}
	}
	// A message newer than the latest version means that the cache is behind.
	if slices.ContainsFunc(l.sampled, func(v variant) bool { return l.latest == nil || v.id > l.latest.id }) {
		src.Registry.Forget(src.Subject)
		return l, l.findLatest(ctx)
	}
	return l, nil
}

// settle finds the format and the columns.
func (l *layout) settle(ctx context.Context) (format.Layout, error) {
	name, property := part(l.src)
	variants := slices.SortedStableFunc(slices.Values(l.sampled), func(a, b variant) int { return b.id - a.id })
	if l.latest != nil {
		current, err := l.variantsOf(l.latest)
		if err != nil {
			return nil, err
		}
		variants = append(current, variants...)
	}
	switch {
	case len(variants) == 0 && len(l.src.Sample) > 0:
		return nil, sqlerr.Registry.New("the %s start with schema ids that the registry does not have", name).
			WithHint("check that RegistryUrl is the registry that the producer uses; if they are something else, set %s", property)
	case len(variants) == 0:
	case l.src.Format == "Auto":
		l.src.Format = variants[0].format
	case !slices.ContainsFunc(variants, func(v variant) bool { return v.format == l.src.Format }):
		return nil, sqlerr.InvalidArgument.New("the registry says that the %s are %s, not %s", name, variants[0].format, l.src.Format).
			WithHint("set %s=Auto", property)
	}
	for _, v := range variants {
		if v.avro != nil {
			l.newestAvro = append(l.newestAvro, v.avro)
		} else if v.message != nil {
			l.newestProto = append(l.newestProto, v.message)
		}
	}
	err := l.findColumns(ctx, variants)
	l.src.Sample = nil
	return l, err
}

// variantsOf returns the record types of a schema that the topic is taken to hold.
func (l *layout) variantsOf(c *compiled) (variants []variant, err error) {
	if c.proto == nil {
		return []variant{{c, nil}}, nil
	}
	for _, v := range l.sampled {
		if v.message == nil || l.src.MessageType != "" {
			continue
		}
		if m, err := c.proto.Message(v.message.Name()); err == nil && !slices.Contains(variants, variant{c, m}) {
			variants = append(variants, variant{c, m})
		}
	}
	if variants == nil {
		m, err := c.proto.Message(l.src.MessageType)
		return []variant{{c, m}}, err
	}
	return variants, nil
}

// findColumns puts the types in the order first seen, and the versions of each
// from the newest, as they are given.
func (l *layout) findColumns(ctx context.Context, variants []variant) (err error) {
	var shapes []typed.Shape
	var names []string
	for _, v := range variants {
		shapes = append(shapes, l.reading(v))
	}
	for _, v := range slices.Concat(l.sampled, variants) {
		names = append(names, l.reading(v).Name())
	}
	slices.SortStableFunc(shapes, func(a, b typed.Shape) int { return slices.Index(names, a.Name()) - slices.Index(names, b.Name()) })
	if l.src.Format != "JSON" || l.src.Columns != nil || l.src.MessageOnly {
		l.columns, err = typed.Table(l.src, shapes...)
		return err
	}
	payloads := format.Source{Options: l.src.Options}
	for _, message := range l.src.Sample {
		if c := l.byID[schemaID(message)]; c != nil && c.json != nil && len(message) > headerSize {
			payloads.Sample = append(payloads.Sample, c.json.Plain(message[headerSize:]))
		}
	}
	if l.columns, err = typed.Merge(shapes...); err != nil {
		return err
	}
	if l.columns, err = jsonschema.Complete(ctx, payloads, l.columns); err != nil {
		return err
	}
	return format.Settle(l.columns, l.src.Key)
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
func (l *layout) reading(v variant) typed.Shape {
	switch {
	case v.avro != nil:
		return v.avro.ReadAs(l.newestAvro)
	case v.message != nil:
		return v.message.ReadAs(l.newestProto)
	}
	return v.shape()
}

func (l *layout) Describe() format.Description {
	return format.Description{Options: l.src.Options, Columns: l.columns, Declared: true}
}

func (l *layout) NewDecoder(w format.Want) format.Decoder {
	return &decoder{layout: l, projection: typed.Project(l.src, l.columns, w)}
}

type decoder struct {
	layout     *layout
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
	v, size, err := d.layout.identify(ctx, message)
	if err != nil {
		return 0, err
	}
	f := framing{bytes.Clone(message[:size]), d.projection.Decoder(d.layout.reading(v))}
	d.recent = append(d.recent[:min(len(d.recent), maxKept)], f)
	return f.decoder.Decode(ctx, message[size:], out)
}

// NewEncoder writes with the subject's latest schema. Of several record types it
// takes the first that fits the row.
func (l *layout) NewEncoder(ctx context.Context, columns []schema.Column) (format.Encoder, error) {
	if l.src.RowPath != "" && !l.src.Key {
		return nil, sqlerr.Unsupported.New("a row at a RowPath cannot be written with a registered schema").
			WithHint("remove RowPath, and give the rows as a JSON array in their column")
	}
	latest, err := l.fetchLatest(ctx)
	if err == nil && latest == nil {
		l.src.Registry.Forget(l.src.Subject)
		err = sqlerr.Registry.New("the registry has no subject %q to write with", l.src.Subject).
			WithHint("register a schema under that subject, since INSERT registers none")
	}
	if err != nil {
		return nil, err
	}
	if err := latest.source.CheckRules(); err != nil {
		return nil, err
	}
	variants, err := l.variantsOf(latest)
	if err != nil {
		return nil, err
	}
	headers := map[variant][]byte{}
	for _, v := range variants {
		if headers[v] = binary.BigEndian.AppendUint32([]byte{0}, uint32(v.id)); v.message != nil {
			headers[v] = v.proto.AppendIndexes(headers[v], v.message)
		}
	}
	return typed.NewEncoder(columns, func(dst []byte, d *typed.Datum) ([]byte, error) {
		return typed.FirstFit(variants, func(v variant) ([]byte, error) {
			return v.shape().Encode(append(dst, headers[v]...), d)
		})
	})
}
