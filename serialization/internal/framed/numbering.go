package framed

import (
	"context"
	"errors"
	"slices"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

// An id in a prefix does not say whether it is Apicurio's global id or its content id,
// and the same number is often both, of different schemas. This file finds out.

// maxJudgedIDs bounds the ids of a sample that are looked into.
const maxJudgedIDs = 16

// findNumberings notes the numbering of each kind of prefix, where the sample shows
// one and not the other.
func (m *mapping) findNumberings(ctx context.Context) error {
	shown := map[place]map[registry.Numbering]bool{shortPrefix: {}, longPrefix: {}}
	judged := map[label]bool{}
	for i, message := range m.src.Sample {
		if header := sampledLabel(&m.src, i); header.place != nowhere {
			shown[longPrefix][header.place.numbering()] = true
			continue
		}
		l := prefixLabel(message)
		if l.place == nowhere || judged[l] || len(judged) >= maxJudgedIDs {
			continue
		}
		judged[l] = true
		n, err := m.judgeOnce(ctx, l, message)
		if err != nil {
			return err
		}
		shown[l.place][n] = true
	}
	m.numberings = map[place]registry.Numbering{}
	for p, has := range shown {
		if has[registry.GlobalID] != has[registry.ContentID] {
			m.numberings[p] = oneOf(has[registry.GlobalID], has[registry.ContentID])
		}
	}
	return nil
}

// oneOf returns the numbering that is the only one to fit, or "".
func oneOf(global, content bool) registry.Numbering {
	switch {
	case global == content:
		return ""
	case global:
		return registry.GlobalID
	}
	return registry.ContentID
}

func (m *mapping) judgeOnce(ctx context.Context, l label, message []byte) (n registry.Numbering, err error) {
	m.mu.Lock()
	n, known := m.judged[l]
	m.mu.Unlock()
	if known {
		return n, nil
	}
	// A long id that stays undecided may be decided by another message.
	if n, err = m.judge(ctx, l, message); err != nil || n == "" && l.place == longPrefix {
		return n, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.judged == nil || len(m.judged) >= maxKept {
		m.judged = map[label]registry.Numbering{}
	}
	m.judged[l] = n
	return n, nil
}

// judge returns the only numbering by which an id is a version of the subject, or else
// the only one by which the message can be read, or "".
func (m *mapping) judge(ctx context.Context, l label, message []byte) (registry.Numbering, error) {
	versions, err := m.src.Registry.Versions(ctx, m.src.Subject)
	if err != nil && l.place == longPrefix && !registry.Forbidden(err) {
		return "", err
	}
	owns := func(n registry.Numbering) bool {
		return slices.ContainsFunc(versions, func(v registry.Version) bool { return v.ID(n) == l.id })
	}
	// A short id is most often the compatible API's own, and must work with that alone.
	if n := oneOf(owns(registry.GlobalID), owns(registry.ContentID)); n != "" || l.place == shortPrefix {
		return n, ctx.Err()
	}
	global, err := m.readsAs(ctx, registry.GlobalID, l, message)
	if err != nil {
		return "", err
	}
	content, err := m.readsAs(ctx, registry.ContentID, l, message)
	return oneOf(global != nil, content != nil), err
}

// readsAs returns the schema that an id has by a numbering, if that can read the message.
func (m *mapping) readsAs(ctx context.Context, n registry.Numbering, l label, message []byte) (*registry.Schema, error) {
	s, err := m.src.Registry.ByApicurioID(ctx, m.src.Subject, n, l.id)
	if errors.Is(err, sqlerr.BadMessage) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The other numbering may lead to anything that Apicurio keeps, such as an API's description.
	f, err := m.framingBy(ctx, s, l, message)
	if err == nil {
		_, err = m.checker(f.variant).Decode(ctx, message[f.size:], nil)
	}
	if err != nil {
		return nil, ctx.Err()
	}
	return s, nil
}

// byPrefix returns the schema that a prefix names in Apicurio.
func (m *mapping) byPrefix(ctx context.Context, l label, message []byte) (_ *registry.Schema, err error) {
	n := m.numberings[l.place]
	if n == "" {
		if n, err = m.judgeOnce(ctx, l, message); err != nil {
			return nil, err
		}
	}
	switch {
	case l.place == shortPrefix && n != registry.GlobalID:
		return m.src.Registry.ByID(ctx, m.src.Subject, l.id)
	case n != "":
		return m.src.Registry.ByApicurioID(ctx, m.src.Subject, n, l.id)
	}
	global, err := m.readsAs(ctx, registry.GlobalID, l, message)
	if err != nil {
		return nil, err
	}
	content, err := m.readsAs(ctx, registry.ContentID, l, message)
	switch {
	case err != nil:
		return nil, err
	case global == nil || content == nil:
		return nil, sqlerr.BadMessage.New("the registry has no schema with the global id or content id %d that fits the message", l.id)
	case global.Text != content.Text || !slices.Equal(global.References, content.References):
		return nil, sqlerr.Registry.New("the id %d is one schema's global id and another's content id, and both fit the message", l.id).
			WithHint("RowScanDepth=0 looks at every message's id for the kind that the producer writes; an id in a header says which it is")
	}
	return global, nil
}
