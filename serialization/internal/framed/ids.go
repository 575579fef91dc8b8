package framed

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

const (
	// maxUnknownIDs bounds the requests that a sample of stray bytes can cause.
	maxUnknownIDs = 16
	// maxKept bounds the schemas that a mapping or a decoder remembers.
	maxKept = 1000
)

// surveyed is what the registry says of a topic's subject and of its sample's ids.
type surveyed struct {
	latest   *compiled // nil if there is no subject
	sampled  []variant // in the order first seen
	payloads []payload // of the sample, until the columns are found

	mu   sync.Mutex
	byID map[int]*compiled
}

// payload is a message without its framing.
type payload struct {
	variant
	bytes []byte
}

func (m *mapping) compileOnce(ctx context.Context, s *registry.Schema) (*compiled, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.byID[s.ID]; c != nil {
		return c, nil
	}
	c, err := compile(ctx, s)
	if err != nil {
		return nil, err
	}
	if m.byID == nil || len(m.byID) >= maxKept {
		m.byID = map[int]*compiled{}
	}
	m.byID[s.ID] = c
	return c, nil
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
	if v.compiled, err = m.compileOnce(ctx, s); err == nil && v.proto != nil {
		v.message, size, err = v.proto.ReadIndexes(message[headerSize:])
	}
	return v, headerSize + size, err
}

func (m *mapping) fetchLatest(ctx context.Context) (*compiled, error) {
	s, err := m.src.Registry.Latest(ctx, m.src.Subject)
	if s == nil {
		return nil, err
	}
	return m.compileOnce(ctx, s)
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
		switch v, size, err := m.identify(ctx, message); {
		case err == nil:
			known[id] = true
			m.payloads = append(m.payloads, payload{v, message[size:]})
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

// unframing returns a decoder that hands each payload to the decoder of its type.
func (m *mapping) unframing(_ format.Want, open func(variant) format.Decoder) format.Decoder {
	return &decoder{mapping: m, open: open}
}

type decoder struct {
	mapping *mapping
	open    func(variant) format.Decoder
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
	f := framing{bytes.Clone(message[:size]), d.open(v)}
	d.recent = append(d.recent[:min(len(d.recent), maxKept)], f)
	return f.decoder.Decode(ctx, message[size:], out)
}

// appendPrefix starts a message of this type in Confluent's framing.
func (v variant) appendPrefix(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, 0), uint32(v.id))
	if v.message != nil {
		return v.proto.AppendIndexes(dst, v.message)
	}
	return dst
}

// reframing gives the topic's own framing to messages that start with appendPrefix.
func (m *mapping) reframing(_ context.Context, prefixed format.Encoder) (format.Encoder, error) {
	return prefixed, nil
}
