package framed

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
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
func (m *mapping) reframing(ctx context.Context, prefixed format.Encoder) (format.Encoder, error) {
	s := m.style
	e := &reframer{mapping: m, prefixed: prefixed}
	n := cmp.Or(s.place.numbering(), m.numberings[s.place])
	switch {
	case s.place == longPrefix:
		n = cmp.Or(n, registry.GlobalID)
	case s.place == shortPrefix && n == registry.ContentID:
		n = ""
	}
	if n == "" && !s.named && s.place != confluentHeader {
		return e, nil
	}
	var err error
	if e.latest, err = m.fetchLatest(ctx); e.latest == nil {
		return nil, cmp.Or(err, m.changed())
	}
	id := e.latest.id
	if n != "" && m.src.Registry.IsApicurio() {
		if id, err = m.apicurioID(ctx, e.latest, n); err != nil {
			return nil, err
		}
	}
	e.id = s.writeID(id, e.latest.source.GUID)
	return e, nil
}

// writeID returns the prefix, or the start of the header.
func (s style) writeID(id int, guid string) []byte {
	if bytes, err := hex.DecodeString(strings.ReplaceAll(guid, "-", "")); s.byGUID && err == nil && len(bytes) == guidSize {
		return append([]byte{1}, bytes...)
	}
	switch s.place {
	case longPrefix:
		return binary.BigEndian.AppendUint64([]byte{0}, uint64(id))
	case globalHeader, contentHeader:
		return binary.BigEndian.AppendUint64(nil, uint64(id))
	}
	return binary.BigEndian.AppendUint32([]byte{0}, uint32(id))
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
	// latest is nil where the messages stay as they are.
	latest *compiled
	id     []byte

	// These are of the last message.
	message []byte
	headers []records.Header
}

func (e *reframer) Encode(dst []byte, row []batch.Value) (_ []byte, err error) {
	if e.latest == nil {
		return e.prefixed.Encode(dst, row)
	}
	if e.message, err = e.prefixed.Encode(e.message[:0], row); err != nil {
		return nil, err
	}
	if prefixLabel(e.message).id != e.latest.id {
		return nil, e.mapping.changed()
	}
	var indexes []byte
	var name string
	payload := e.message[shortPrefixSize:]
	if e.latest.proto != nil {
		message, size, err := e.latest.proto.ReadIndexes(payload)
		if err != nil {
			return nil, err
		}
		_, name = splitName(message)
		indexes, payload = payload[:size], payload[size:]
	}
	s := e.mapping.style
	if s.place.isPrefix() {
		dst = append(dst, e.id...)
	} else {
		e.setHeaders(indexes, name)
	}
	if s.leadingName && name != "" {
		dst = appendName(dst, name)
	} else if s.place.isPrefix() {
		dst = append(dst, indexes...)
	}
	return append(dst, payload...), nil
}

func (e *reframer) setHeaders(indexes []byte, messageType string) {
	names := headersOf(&e.mapping.src)
	switch e.mapping.style.place {
	case confluentHeader:
		e.headers = append(e.headers[:0], records.Header{Key: names.confluent, Value: slices.Concat(e.id, indexes)})
		return
	case globalHeader:
		e.headers = append(e.headers[:0], records.Header{Key: names.global, Value: e.id})
	default:
		e.headers = append(e.headers[:0], records.Header{Key: names.content, Value: e.id})
	}
	if messageType != "" {
		e.headers = append(e.headers, records.Header{Key: names.messageType, Value: []byte(messageType)})
	}
}

// Label drops the ids that were copied from another message, which readers would go by.
func (e *reframer) Label(headers []records.Header) []records.Header {
	names := headersOf(&e.mapping.src)
	headers = slices.DeleteFunc(headers, func(h records.Header) bool {
		return h.Key == names.confluent || h.Key == names.global || h.Key == names.content || h.Key == names.messageType
	})
	return append(headers, e.headers...)
}
