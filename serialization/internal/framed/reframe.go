package framed

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

// appendPrefix starts a message of this type in Confluent's framing.
func (v variant) appendPrefix(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, 0), uint32(v.id))
	if v.message != nil {
		return v.proto.AppendIndexes(dst, v.message)
	}
	return dst
}

// reframing gives the topic's own framing to messages that start with appendPrefix.
// In place of a header they get the prefix that its readers fall back on.
func (m *mapping) reframing(ctx context.Context, prefixed format.Encoder) (format.Encoder, error) {
	s := m.style
	n := cmp.Or(s.place.numbering(), m.numberings[s.place])
	if s.place == shortPrefix && n == registry.ContentID {
		n = ""
	}
	long := s.place == longPrefix || s.place == globalHeader
	if n == "" && !long && !s.named {
		return prefixed, nil
	}
	latest, err := m.fetchLatest(ctx)
	if latest == nil {
		return nil, cmp.Or(err, m.changed())
	}
	id := latest.id
	if m.src.Registry.IsApicurio() && (n != "" || long) {
		if id, err = m.apicurioID(ctx, latest, cmp.Or(n, registry.GlobalID)); err != nil {
			return nil, err
		}
	}
	e := &reframer{mapping: m, prefixed: prefixed, latest: latest}
	if long || s.place == contentHeader && id != latest.id {
		e.prefix = binary.BigEndian.AppendUint64([]byte{0}, uint64(id))
	} else {
		e.prefix = binary.BigEndian.AppendUint32([]byte{0}, uint32(id))
	}
	return e, nil
}

// apicurioID returns the id that the subject's latest schema has by a numbering.
func (m *mapping) apicurioID(ctx context.Context, latest *compiled, n registry.Numbering) (int, error) {
	versions, err := m.src.Registry.Versions(ctx, m.src.Subject)
	if err != nil {
		return 0, err
	}
	for _, v := range versions {
		if v.GlobalID != latest.id && v.ContentID != latest.id {
			continue
		}
		s, err := m.src.Registry.ByApicurioID(ctx, m.src.Subject, n, v.ID(n))
		if err != nil {
			return 0, err
		}
		if s.Text == latest.source.Text {
			return s.ID, nil
		}
	}
	return 0, m.changed()
}

func (m *mapping) changed() error {
	m.src.Registry.Forget(m.src.Subject)
	return sqlerr.Registry.New("the latest version of subject %q has just changed", m.src.Subject).WithHint("run the statement again")
}

type reframer struct {
	mapping  *mapping
	prefixed format.Encoder
	latest   *compiled
	prefix   []byte
	message  []byte
}

func (e *reframer) Encode(dst []byte, row []batch.Value) (_ []byte, err error) {
	if e.message, err = e.prefixed.Encode(e.message[:0], row); err != nil {
		return nil, err
	}
	if prefixLabel(e.message).id != e.latest.id {
		return nil, e.mapping.changed()
	}
	dst = append(dst, e.prefix...)
	payload := e.message[shortPrefixSize:]
	if e.mapping.style.named && e.latest.proto != nil {
		message, size, err := e.latest.proto.ReadIndexes(payload)
		if err != nil {
			return nil, err
		}
		_, name := splitName(message)
		dst, payload = appendName(dst, name), payload[size:]
	}
	return append(dst, payload...), nil
}
