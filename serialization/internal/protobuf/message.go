package protobuf

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

// denseNumbers is how many field numbers are looked up in a slice.
const denseNumbers = 256

// Message is a message type, with what the hot loops need taken out of its
// descriptor. Recursive types make cycles.
type Message struct {
	desc    protoreflect.MessageDescriptor
	name    string   // in the newest version
	fields  []*field // as declared
	inOrder []*field // by number
	dense   []*field
	sparse  map[protowire.Number]*field
	entry   bool // of a map
	known   *wellKnown
}

type field struct {
	desc    protoreflect.FieldDescriptor
	name    string
	key     []byte // the name in JSON, with its colon
	index   int
	kind    protoreflect.Kind
	wire    protowire.Type
	message *Message
	symbols map[int32][]byte
	rivals  []int // the other fields of its oneof

	repeated  bool
	optional  bool // being unset differs from being zero
	strict    bool // a string that is not UTF-8 makes the whole message invalid
	showsName bool // its JSON starts with the name of its message type
}

type kindInfo struct {
	sql  batch.Type
	wire protowire.Type
}

var kinds = [...]kindInfo{
	protoreflect.BoolKind:     {batch.Boolean, protowire.VarintType},
	protoreflect.EnumKind:     {batch.Text, protowire.VarintType},
	protoreflect.Int32Kind:    {batch.Bigint, protowire.VarintType},
	protoreflect.Sint32Kind:   {batch.Bigint, protowire.VarintType},
	protoreflect.Uint32Kind:   {batch.Bigint, protowire.VarintType},
	protoreflect.Int64Kind:    {batch.Bigint, protowire.VarintType},
	protoreflect.Sint64Kind:   {batch.Bigint, protowire.VarintType},
	protoreflect.Uint64Kind:   {batch.Decimal, protowire.VarintType},
	protoreflect.Sfixed32Kind: {batch.Bigint, protowire.Fixed32Type},
	protoreflect.Fixed32Kind:  {batch.Bigint, protowire.Fixed32Type},
	protoreflect.FloatKind:    {batch.Double, protowire.Fixed32Type},
	protoreflect.Sfixed64Kind: {batch.Bigint, protowire.Fixed64Type},
	protoreflect.Fixed64Kind:  {batch.Decimal, protowire.Fixed64Type},
	protoreflect.DoubleKind:   {batch.Double, protowire.Fixed64Type},
	protoreflect.StringKind:   {batch.Text, protowire.BytesType},
	protoreflect.BytesKind:    {batch.Bytea, protowire.BytesType},
	protoreflect.MessageKind:  {batch.JSON, protowire.BytesType},
	protoreflect.GroupKind:    {batch.JSON, protowire.StartGroupType},
}

func (f *File) add(desc protoreflect.MessageDescriptor) *Message {
	if m := f.messages[desc.FullName()]; m != nil {
		return m
	}
	m := &Message{desc: desc, name: string(desc.FullName()), sparse: map[protowire.Number]*field{}, entry: desc.IsMapEntry(), known: recognise(desc)}
	f.messages[desc.FullName()] = m
	for i := range desc.Fields().Len() {
		one := f.newField(desc.Fields().Get(i))
		m.fields = append(m.fields, one)
		if n := one.desc.Number(); n >= denseNumbers {
			m.sparse[n] = one
		} else {
			m.dense = append(m.dense, make([]*field, max(int(n)+1-len(m.dense), 0))...)
			m.dense[n] = one
		}
	}
	m.inOrder = slices.SortedFunc(slices.Values(m.fields), func(a, b *field) int { return cmp.Compare(a.desc.Number(), b.desc.Number()) })
	return m
}

func (f *File) newField(desc protoreflect.FieldDescriptor) *field {
	one := &field{
		desc: desc, name: string(desc.Name()), index: desc.Index(), kind: desc.Kind(), wire: kinds[desc.Kind()].wire,
		repeated: desc.Cardinality() == protoreflect.Repeated,
		optional: desc.HasPresence() && !desc.ContainingMessage().IsMapEntry(),
		strict:   desc.Kind() == protoreflect.StringKind && desc.Syntax() == protoreflect.Proto3,
	}
	one.key = format.AppendKey(nil, []byte(one.name))
	if desc.Message() != nil {
		one.message = f.add(desc.Message())
	}
	if enum := desc.Enum(); enum != nil {
		one.symbols = map[int32][]byte{}
		for i := enum.Values().Len() - 1; i >= 0; i-- { // of aliases, the first stands
			one.symbols[int32(enum.Values().Get(i).Number())] = []byte(enum.Values().Get(i).Name())
		}
	}
	if oneof := desc.ContainingOneof(); oneof != nil {
		for i := range oneof.Fields().Len() {
			if rival := oneof.Fields().Get(i).Index(); rival != one.index {
				one.rivals = append(one.rivals, rival)
			}
		}
	}
	return one
}

func (m *Message) numbered(n protowire.Number) *field {
	if int(n) < len(m.dense) {
		return m.dense[n]
	}
	return m.sparse[n]
}

// packable reports whether many of the field's values can share one tag.
func (f *field) packable() bool {
	return f.repeated && f.wire != protowire.BytesType && f.wire != protowire.StartGroupType
}

func (f *field) isMap() bool { return f.repeated && f.message != nil && f.message.entry }

func (m *Message) flattens() bool { return m != nil && m.known == nil && len(m.fields) > 0 }

// column returns the type of a field that is not flattened.
func (f *field) column() schema.Column {
	switch {
	case f.repeated:
		return schema.Column{Type: batch.JSON}
	case f.message != nil:
		return f.message.column()
	case kinds[f.kind].sql == batch.Decimal:
		return schema.Column{Type: batch.Decimal, Precision: 20}
	}
	return schema.Column{Type: kinds[f.kind].sql}
}

func (m *Message) column() schema.Column {
	switch m.known {
	case nil:
		return schema.Column{Type: batch.JSON}
	case wrapper:
		return m.fields[0].column()
	}
	return schema.Column{Type: m.known.sql}
}

// Name implements typed.Shape.
func (m *Message) Name() string { return m.name }

// RecordName implements typed.Record.
func (m *Message) RecordName() string { return m.name }

// HasField implements typed.Record.
func (m *Message) HasField(name string) bool {
	return m.desc.Fields().ByName(protoreflect.Name(name)) != nil
}

// Outline implements typed.Shape.
func (m *Message) Outline(to typed.Outliner) error {
	if !m.flattens() {
		return cmp.Or(to.Enter(nil, m.name), to.Add(m.column()))
	}
	return m.addFields(to, nil, []*Message{m})
}

// addFields flattens a message. open holds it and the messages that it is within.
func (m *Message) addFields(to typed.Outliner, path []string, open []*Message) error {
	err := to.Enter(path, m.name)
	for i := 0; i < len(m.fields) && err == nil; i++ {
		f := m.fields[i]
		if !f.repeated && f.message.flattens() && !slices.Contains(open, f.message) {
			err = f.message.addFields(to, append(path, f.name), append(open, f.message))
		} else {
			column := f.column()
			column.Path = append(path, f.name)
			err = to.Add(column)
		}
	}
	return err
}
