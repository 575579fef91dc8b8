package framed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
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
	latest       *compiled // nil if there is no subject
	sampled      []variant // in the order first seen
	payloads     []payload // of the sample, until the columns are found
	style        style     // of most of the sample
	headersFirst bool      // most of the sample has its ids in headers
	// numberings has what the ids in each kind of prefix are in Apicurio, where that is known.
	numberings map[place]registry.Numbering

	mu     sync.Mutex
	byID   map[schemaKey]*compiled
	judged map[label]registry.Numbering
}

type schemaKey struct {
	id    int
	alias string
}

// style is a way to frame messages.
type style struct {
	place place
	// named says that a Protobuf type is given by its name, as Apicurio does, and not by indexes.
	named bool
	// leadingName says that the name stands before the payload, whatever the headers have.
	leadingName bool
	byGUID      bool
}

// framing is the type of a message, and what stands before its payload.
type framing struct {
	variant
	style
	size int
}

// payload is a message without its framing.
type payload struct {
	variant
	bytes []byte
}

func (m *mapping) compileOnce(ctx context.Context, s *registry.Schema) (*compiled, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := schemaKey{s.ID, s.Alias}
	if c := m.byID[key]; c != nil {
		return c, nil
	}
	c, err := compile(ctx, s)
	if err != nil {
		return nil, err
	}
	if m.byID == nil || len(m.byID) >= maxKept {
		m.byID = map[schemaKey]*compiled{}
	}
	m.byID[key] = c
	return c, nil
}

// identify returns the framing of a message that has a label.
func (m *mapping) identify(ctx context.Context, l label, message []byte) (framing, error) {
	s, err := m.fetch(ctx, l, message)
	if err != nil {
		return framing{}, err
	}
	return m.framingBy(ctx, s, l, message)
}

func (m *mapping) fetch(ctx context.Context, l label, message []byte) (*registry.Schema, error) {
	client, subject := m.src.Registry, m.src.Subject
	switch {
	case l.place == nowhere:
		return nil, ErrNoID
	case l.guid != "":
		return client.ByGUID(ctx, subject, formatGUID(l.guid))
	case l.id == 0:
		return nil, sqlerr.BadMessage.New("the header that should have the message's schema id has something else")
	case l.place.isPrefix() && client.IsApicurio():
		return m.byPrefix(ctx, l, message)
	case l.place == shortPrefix, l.place == confluentHeader:
		return client.ByID(ctx, subject, l.id)
	}
	return client.ByApicurioID(ctx, subject, l.place.numbering(), l.id)
}

func (m *mapping) framingBy(ctx context.Context, s *registry.Schema, l label, message []byte) (f framing, err error) {
	f.place, f.byGUID, f.size = l.place, l.guid != "", l.place.prefixSize()
	if f.compiled, err = m.compileOnce(ctx, s); err != nil || f.proto == nil {
		return f, err
	}
	var size int
	f.message, size, f.named, err = messageType(f.proto, l, message[f.size:])
	f.leadingName = f.named && size > 0
	f.size += size
	return f, err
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
	m.headersFirst = mostHaveHeaders(src) && !looksPrefixed(src)
	if err := m.findLatest(ctx); err != nil {
		return nil, err
	}
	if src.Registry.IsApicurio() {
		if err := m.findNumberings(ctx); err != nil {
			return nil, err
		}
	}
	if err := m.identifySample(ctx); err != nil {
		return nil, err
	}
	// A message newer than the latest version means that the cache is behind.
	if slices.ContainsFunc(m.sampled, m.mayBeNewer) {
		src.Registry.Forget(src.Subject)
		return m, m.findLatest(ctx)
	}
	return m, nil
}

func (m *mapping) mayBeNewer(v variant) bool {
	if m.latest == nil || v.source.Alias == "" {
		return m.latest == nil || v.id > m.latest.id
	}
	return v.source.Text != m.latest.source.Text
}

// identifySample notes the types of the sample's messages, and their commonest style.
func (m *mapping) identifySample(ctx context.Context) error {
	var at int
	d := m.newDecoder(func(name string) []byte { return m.src.Header(at, name) }, m.checker)
	known, unknown, styles := map[label]bool{}, map[label]bool{}, map[style]int{}
	for i, message := range m.src.Sample {
		at = i
		header := sampledLabel(&m.src, i)
		l := cmp.Or(header, prefixLabel(message))
		if l.place == nowhere || unknown[l] || len(unknown) >= maxUnknownIDs && !known[l] {
			continue
		}
		var r *route
		var err error
		if header.place == nowhere {
			r, err = d.prefixRoute(ctx, message)
		} else {
			r, _, err = d.decode(ctx, message, nil)
		}
		switch {
		case err != nil && !errors.Is(err, sqlerr.BadMessage) && !errors.Is(err, sqlerr.Limit):
			return err
		case r == nil:
			if !known[l] {
				unknown[l] = true
			}
			continue
		}
		known[l] = true
		m.payloads = append(m.payloads, payload{r.variant, message[r.size:]})
		if !slices.Contains(m.sampled, r.variant) {
			m.sampled = append(m.sampled, r.variant)
		}
		styles[r.style]++
		if styles[r.style] >= styles[m.style] {
			m.style = r.style
		}
	}
	return nil
}

// checker returns a decoder that gives no columns.
func (m *mapping) checker(v variant) format.Decoder {
	return typed.Project(m.src, nil, format.Want{}).Decoder(v.shape())
}
