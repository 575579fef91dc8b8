package protobuf

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

// Encode implements typed.Shape. Like the generated serializers it writes fields
// in order of number and leaves plain zeros out, so that a key hashes as theirs does.
func (m *Message) Encode(dst []byte, d *typed.Datum) ([]byte, error) {
	switch m.known {
	case nil:
		return m.appendFields(dst, d)
	case wrapper:
		return m.fields[0].append(dst, d)
	case anyValue:
		return m.appendAnyValue(dst, d)
	}
	if m.known == confluentDecimal && d.Unavailable() {
		return protowire.AppendString(m.fields[0].appendTag(dst), format.Unavailable), nil
	}
	v, err := d.As(m.known.sql)
	if err != nil {
		return nil, err
	}
	cells, err := m.known.split(v)
	for i, c := range cells {
		if !c.zero() {
			dst = m.fields[i].appendCell(m.fields[i].appendTag(dst), c)
		}
	}
	return dst, d.Blame(err)
}

func (m *Message) appendFields(dst []byte, d *typed.Datum) ([]byte, error) {
	d, err := d.OpenAs(typed.Object)
	if err != nil {
		return nil, err
	}
	err = d.Check(m)
	for i := 0; i < len(m.inOrder) && err == nil; i++ {
		f := m.inOrder[i]
		switch member := d.Member(f.name, f.index); {
		case member != nil && !member.Value.Null:
			for _, rival := range f.rivals {
				if other := d.Member(m.fields[rival].name, rival); other != nil && !other.Value.Null {
					return nil, member.Errorf(sqlerr.InvalidValue, "%s and %s are in one oneof, and only one may have a value", f.name, other.Name)
				}
			}
			dst, err = f.append(dst, member)
		case f.desc.Cardinality() == protoreflect.Required:
			err = d.Missing(f.name)
		case member != nil && !f.optional && !member.InJSON && member.Kind == typed.Scalar:
			err = member.Errorf(sqlerr.InvalidValue, "the Protobuf field cannot hold NULL, which would read back as zero or empty").
				WithCode("23502").WithHint("leave the column out, or use coalesce")
		}
	}
	return dst, err
}

func (m *Message) appendAnyValue(dst []byte, d *typed.Datum) ([]byte, error) {
	d, err := d.Open()
	if err != nil {
		return nil, err
	}
	const null, number, text, boolean, object, list = 0, 1, 2, 3, 4, 5
	choice := text
	switch {
	case d.Value.Null:
		return append(m.fields[null].appendTag(dst), 0), nil
	case d.Kind == typed.Object:
		choice = object
	case d.Kind == typed.Array:
		choice = list
	case d.Value.Type.IsNumber():
		choice = number
	case d.Value.Type == batch.Boolean:
		choice = boolean
	}
	return m.fields[choice].appendItem(dst, d, true)
}

func (c cell) zero() bool { return c.number == 0 && len(c.bytes) == 0 }

func (f *field) appendTag(dst []byte) []byte {
	return protowire.AppendTag(dst, f.desc.Number(), f.wire)
}

// prefixLength puts the length of what was appended after start in front of it.
func prefixLength(dst []byte, start int) []byte {
	var room [10]byte
	return slices.Insert(dst, start, protowire.AppendVarint(room[:0], uint64(len(dst)-start))...)
}

// append writes all of a field.
func (f *field) append(dst []byte, d *typed.Datum) ([]byte, error) {
	if !f.repeated {
		return f.appendItem(dst, d, f.optional)
	}
	if f.isMap() {
		return f.appendMap(dst, d)
	}
	d, err := d.OpenAs(typed.Array)
	if err != nil || len(d.Members) == 0 {
		return dst, err
	}
	if !f.desc.IsPacked() {
		for i := 0; i < len(d.Members) && err == nil; i++ {
			dst, err = f.appendItem(dst, &d.Members[i], true)
		}
		return dst, err
	}
	dst = protowire.AppendTag(dst, f.desc.Number(), protowire.BytesType)
	start := len(dst)
	for i := range d.Members {
		c, err := f.cellOf(&d.Members[i])
		if err != nil {
			return nil, err
		}
		dst = f.appendCell(dst, c)
	}
	return prefixLength(dst, start), nil
}

func (f *field) appendMap(dst []byte, d *typed.Datum) ([]byte, error) {
	d, err := d.Pairs()
	if err != nil {
		return nil, err
	}
	for i := range d.Members {
		key := d.Members[i]
		key.Kind, key.Value = typed.Scalar, batch.OfText(key.Name)
		dst = f.appendTag(dst)
		start := len(dst)
		if dst, err = f.message.fields[0].appendItem(dst, &key, true); err != nil {
			return nil, err
		}
		if dst, err = f.message.fields[1].appendItem(dst, &d.Members[i], true); err != nil {
			return nil, err
		}
		dst = prefixLength(dst, start)
	}
	return dst, nil
}

// appendItem writes one value with its tag.
func (f *field) appendItem(dst []byte, d *typed.Datum, evenZero bool) ([]byte, error) {
	if f.message == nil {
		c, err := f.cellOf(d)
		if err != nil || c.zero() && !evenZero {
			return dst, err
		}
		return f.appendCell(f.appendTag(dst), c), nil
	}
	dst = f.appendTag(dst)
	start := len(dst)
	dst, err := f.message.Encode(dst, d)
	if err != nil {
		return nil, err
	}
	if f.wire == protowire.StartGroupType {
		return protowire.AppendTag(dst, f.desc.Number(), protowire.EndGroupType), nil
	}
	return prefixLength(dst, start), nil
}

func (f *field) appendCell(dst []byte, c cell) []byte {
	switch f.wire {
	case protowire.VarintType:
		return protowire.AppendVarint(dst, c.number)
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(c.number))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, c.number)
	}
	return protowire.AppendBytes(dst, c.bytes)
}

// cellOf is the inverse of reader.scalar, for a field that is not a message.
func (f *field) cellOf(d *typed.Datum) (cell, error) {
	switch f.kind {
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		n, err := d.Int(32)
		return cell{number: uint64(n)}, err
	case protoreflect.Sint32Kind:
		n, err := d.Int(32)
		return cell{number: protowire.EncodeZigZag(n)}, err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return unsigned(d, 32)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return unsigned(d, 64)
	case protoreflect.FloatKind:
		x, err := d.Float32()
		return cell{number: uint64(math.Float32bits(x))}, err
	}
	v, err := d.As(kinds[f.kind].sql)
	if err != nil {
		return cell{}, err
	}
	switch f.kind {
	case protoreflect.Sint64Kind:
		return cell{number: protowire.EncodeZigZag(v.Int)}, nil
	case protoreflect.DoubleKind:
		return cell{number: math.Float64bits(v.Float)}, nil
	case protoreflect.StringKind, protoreflect.BytesKind:
		return cell{bytes: v.Bytes}, nil
	case protoreflect.EnumKind:
		return f.symbol(d, string(v.Bytes))
	}
	return cell{number: uint64(v.Int)}, nil
}

func unsigned(d *typed.Datum, bits int) (cell, error) {
	v, err := d.As(batch.Decimal)
	if err != nil {
		return cell{}, err
	}
	n, err := strconv.ParseUint(string(batch.TrimDecimal(v.Bytes)), 10, bits)
	if err != nil {
		return cell{}, d.Errorf(sqlerr.OutOfRange, "%s does not fit an unsigned field of %d bits", d, bits)
	}
	return cell{number: n}, nil
}

// symbol takes the name of an enum's value, or its number.
func (f *field) symbol(d *typed.Datum, text string) (cell, error) {
	enum := f.desc.Enum()
	if named := enum.Values().ByName(protoreflect.Name(text)); named != nil {
		return cell{number: uint64(named.Number())}, nil
	}
	if n, err := strconv.ParseInt(text, 10, 32); err == nil && (!enum.IsClosed() || f.symbols[int32(n)] != nil) {
		return cell{number: uint64(n)}, nil
	}
	var names []string
	for i := range enum.Values().Len() {
		names = append(names, string(enum.Values().Get(i).Name()))
	}
	return cell{}, d.Errorf(sqlerr.InvalidValue, "%s is not a value of the enum %s", d, enum.FullName()).
		WithHint("use one of %.200s", strings.Join(names, ", "))
}
