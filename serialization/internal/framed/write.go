package framed

import (
	"context"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

// writable is a record type that a row may be written as.
type writable struct {
	variant
	name string
}

// RecordName implements typed.Record.
func (w writable) RecordName() string { return w.name }

// HasField implements typed.Record. Without a message, only encoding tells.
func (w writable) HasField(name string) bool { return w.message == nil || w.message.HasField(name) }

// NewEncoder writes with the latest schemas. Of several record types it takes the one
// that the row names, or else the only one that fits.
func (m *mapping) NewEncoder(ctx context.Context, columns []schema.Column) (format.Encoder, error) {
	if m.src.RowPath != "" && !m.src.Key {
		return nil, sqlerr.Unsupported.New("a row at a RowPath cannot be written with a registered schema").
			WithHint("remove RowPath, and give the rows as a JSON array in their column")
	}
	held, nameable, err := m.writables(ctx)
	if err != nil {
		return nil, err
	}
	encoder, err := typed.NewEncoder(columns, func(dst []byte, d *typed.Datum) ([]byte, error) {
		choices := held
		if name := d.RecordName(); name != "" {
			if called := typed.Called(nameable, name); len(called) == 1 {
				choices = called
			}
		}
		if len(choices) == 1 {
			return choices[0].shape().Encode(choices[0].appendPrefix(dst), d)
		}
		message, err := typed.OneRecord(d, choices, func(w writable, d *typed.Datum) ([]byte, error) {
			return w.shape().Encode(w.appendPrefix(nil), d)
		})
		return append(dst, message...), err
	})
	if err != nil {
		return nil, err
	}
	return m.reframing(ctx, encoder)
}

// writables returns the types that the topic holds, and those that a row gets only by naming them.
func (m *mapping) writables(ctx context.Context) (held, nameable []writable, err error) {
	latest, err := m.fetchLatest(ctx)
	if err != nil {
		return nil, nil, err
	}
	if latest == nil {
		m.src.Registry.Forget(m.src.Subject)
		held, err = m.ofRecordSubjects(ctx)
		return held, nil, err
	}
	if err := latest.source.CheckRules(); err != nil {
		return nil, nil, err
	}
	variants, err := m.variantsOf(latest)
	if err != nil {
		return nil, nil, err
	}
	for _, v := range variants {
		held = append(held, writable{v, v.shape().Name()})
	}
	for _, name := range m.nameable(latest) {
		message, err := latest.proto.Message(name)
		if err != nil {
			return nil, nil, err
		}
		nameable = append(nameable, writable{variant{latest, message}, name})
	}
	return held, nameable, nil
}

// nameable lists the messages of a .proto, unless a schema file has picked one.
func (m *mapping) nameable(c *compiled) []string {
	if c.proto == nil || m.src.MessageType != "" {
		return nil
	}
	return c.proto.Names()
}

// namesColumn returns the column with each message's record name, or nil.
func (m *mapping) namesColumn() *schema.Column {
	for i := range m.columns {
		if c := &m.columns[i]; c.Records != nil && len(c.Path) == 1 {
			return c
		}
	}
	return nil
}

// ofRecordSubjects finds the topic's types where subjects are named after records. All
// must be there, or a row of the missing type could pass for another.
func (m *mapping) ofRecordSubjects(ctx context.Context) (found []writable, err error) {
	noSubject := sqlerr.Registry.New("the registry has no subject %q to write with", m.src.Subject).
		WithHint("register a schema under that subject, since INSERT registers none")
	names := m.namesColumn()
	if names == nil {
		return nil, noSubject
	}
	for _, name := range names.Records {
		c, err := m.latestOfRecord(ctx, name)
		if err != nil {
			return nil, err
		}
		if c == nil {
			return nil, noSubject
		}
		if err := c.source.CheckRules(); err != nil {
			return nil, err
		}
		v := variant{compiled: c}
		if c.proto != nil {
			if v.message, err = c.proto.Message(name); err != nil {
				return nil, err
			}
		}
		found = append(found, writable{v, name})
	}
	return found, nil
}

// latestOfRecord looks under the subjects of Confluent's TopicRecordNameStrategy and
// RecordNameStrategy, and returns nil if there is neither.
func (m *mapping) latestOfRecord(ctx context.Context, name string) (*compiled, error) {
	topicAndDash := m.src.Subject[:strings.LastIndexByte(m.src.Subject, '-')+1]
	for _, subject := range []string{topicAndDash + name, name} {
		s, err := m.src.Registry.Latest(ctx, subject)
		if err != nil {
			return nil, err
		}
		if s != nil {
			return m.compileOnce(ctx, s)
		}
	}
	return nil, nil
}
