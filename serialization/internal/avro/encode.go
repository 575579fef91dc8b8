package avro

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/google/uuid"
	"github.com/linkedin/goavro/v2"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

// Encode implements typed.Shape. It is for a schema as parsed, not as resolved.
func (s *Schema) Encode(dst []byte, d *typed.Datum) ([]byte, error) {
	native, err := s.root.native(d, 0)
	if err != nil {
		return nil, err
	}
	start := len(dst)
	dst, err = s.codec.BinaryFromNative(dst, native)
	if err == nil && s.unprefixed {
		_, size := binary.Varint(dst[start:])
		dst = slices.Delete(dst, start, start+size)
	}
	return dst, d.Blame(err)
}

// native returns goavro's form of a datum.
func (n *node) native(d *typed.Datum, depth int) (any, error) {
	switch {
	case n.kind == kindUnion:
		return n.nativeChoice(d, depth)
	case d.Value.Null && n.kind == kindNull:
		return nil, nil
	case d.Value.Null && (len(d.Members) == 0 && n.kind != kindRecord || d.Kind != typed.Object || depth > format.MaxDepth):
		return nil, d.Missing(cmp.Or(d.Name, format.Message))
	case n.form != plain:
		return n.nativeLogical(d)
	}
	switch n.kind {
	case kindNull:
		return nil, d.Errorf(sqlerr.TypeMismatch, "the schema allows only NULL, not %s", d)
	case kindInt:
		return d.Int(32)
	case kindLong:
		return d.Int(64)
	case kindFloat:
		return d.Float32()
	case kindRecord:
		return n.nativeFields(d, depth+1)
	case kindArray, kindMap:
		return n.nativeItems(d, depth+1)
	}
	v, err := d.As(n.sql)
	switch {
	case err != nil:
		return nil, err
	case n.kind == kindBoolean || n.kind == kindDouble:
		return v.Go(), nil
	case n.kind == kindEnum:
		if i, ok := n.byName[string(v.Bytes)]; ok {
			return nativeRecord(i), nil
		}
		return nil, d.Errorf(sqlerr.InvalidValue, "%s is not a symbol of the enum %s", d, n.name).
			WithHint("use one of %.200s", bytes.Join(n.symbols, []byte(", ")))
	case n.kind == kindFixed && len(v.Bytes) != n.size:
		return nil, d.Errorf(sqlerr.InvalidValue, "the schema needs exactly %d bytes, not %d", n.size, len(v.Bytes))
	case n.kind == kindFixed:
		return nativeFixed(v.Bytes), nil
	}
	return v.Bytes, nil
}

func (n *node) nativeFields(d *typed.Datum, depth int) (any, error) {
	d, err := d.OpenAs(typed.Object)
	if err != nil {
		return nil, err
	}
	if err := d.Check(n); err != nil {
		return nil, err
	}
	values := make([]any, len(n.fields))
	for i := range n.fields {
		f := &n.fields[i]
		member := d.Member(f.name, i)
		if member == nil {
			var ok bool
			if values[i], ok = f.nativeDefault(new(defaultBudget)); ok {
				continue
			}
			member = d.Absent(f.name)
		}
		if values[i], err = f.typ.native(member, depth); err != nil {
			return nil, err
		}
	}
	return nativeRecord(values...), nil
}

func (n *node) nativeItems(d *typed.Datum, depth int) (native any, err error) {
	if n.kind == kindMap {
		d, err = d.Pairs()
	} else {
		d, err = d.OpenAs(typed.Array)
	}
	if err != nil {
		return nil, err
	}
	items := make([]any, len(d.Members))
	for i := range items {
		if items[i], err = n.items.native(&d.Members[i], depth); err != nil {
			return nil, err
		}
		if n.kind == kindMap {
			items[i] = nativeRecord(d.Members[i].Name, items[i])
		}
	}
	if n.kind == kindMap {
		return nativeRecord(items), nil
	}
	return items, nil
}

// nativeChoice writes the branch of a union that is most like the datum.
func (n *node) nativeChoice(d *typed.Datum, depth int) (any, error) {
	choices := n.values()
	opened := d
	if len(choices) != 1 || choices[0].form != spelled {
		var err error
		if opened, err = d.Open(); err != nil {
			return nil, err
		}
	}
	if opened.Value.Null && len(choices) < len(n.choices) {
		return nil, nil
	}
	if len(choices) == 0 {
		return nil, d.Errorf(sqlerr.TypeMismatch, "the schema allows only NULL, not %s", d)
	}
	branch := func(c *node, part *typed.Datum) (any, error) {
		native, err := c.native(part, depth)
		return goavro.Union(c.label, native), err
	}
	if len(choices) == 1 {
		return branch(choices[0], opened)
	}
	var records []*node
	for _, c := range choices {
		if c.isRecord() {
			records = append(records, c)
		}
	}
	if name := typed.NameAmong(opened, records); name != "" && len(typed.Called(records, name)) > 0 {
		return typed.OneRecord(opened, records, branch)
	}
	// The records are tried together, in the place of the first.
	choices = slices.DeleteFunc(choices, func(c *node) bool { return c.isRecord() && c != records[0] })
	slices.SortStableFunc(choices, func(a, b *node) int { return b.likeness(opened) - a.likeness(opened) })
	return typed.FirstFit(choices, func(c *node) (any, error) {
		switch {
		case c.isRecord():
			return typed.OneRecord(opened, records, branch)
		case c.form == spelled:
			return branch(c, d)
		}
		return branch(c, opened)
	})
}

// likeness ranks the branches of a union for a datum, highest first. A float
// ranks below a double, since it may round.
func (n *node) likeness(d *typed.Datum) int {
	have := d.Value.Type
	switch {
	case n.composite():
		if d.Kind == typed.Scalar || (d.Kind == typed.Array) != (n.kind == kindArray) {
			return 0
		}
		if n.kind == kindMap && d.InJSON {
			return 5 // a record would have said its name
		}
		return 4
	case n.sql == have && n.kind != kindFloat:
		return 4
	case n.sql.IsNumber() && have.IsNumber() && n.sql != batch.Double, n.sql.HasDate() && have.HasDate():
		return 3
	case n.kind == kindDouble && have.IsNumber():
		return 2
	case n.sql.IsNumber() == have.IsNumber():
		return 1
	}
	return 0
}

func (n *node) nativeLogical(d *typed.Datum) (any, error) {
	if d.Unavailable() && (n.kind == kindString || n.kind == kindBytes) {
		return []byte(format.Unavailable), nil
	}
	if d.Unavailable() && n.form == scaleInside {
		return nativeRecord(0, []byte(format.Unavailable)), nil
	}
	v, err := d.As(n.sql)
	if err != nil {
		return nil, err
	}
	var native any
	switch n.form {
	case count:
		var units int64
		if units, err = format.ToEpoch(v, n.unit); err == nil && n.kind == kindInt && int64(int32(units)) != units {
			err = sqlerr.OutOfRange.New("%s does not fit a field of 32 bits", d)
		}
		native = units
	case spelled:
		native = v.AppendISO(nil)
	case rawUUID:
		var id uuid.UUID
		id, err = uuid.ParseBytes(v.Bytes)
		native = id[:]
	case duration:
		native, err = parseDuration(v.Bytes)
	case unscaled:
		native, err = n.unscale(v.Bytes)
	default:
		_, fraction, _ := bytes.Cut(v.Bytes, []byte("."))
		var digits []byte
		digits, err = format.Unscaled(v.Bytes, len(fraction))
		native = nativeRecord(len(fraction), digits)
		if n.form == bigDecimal {
			native = binary.AppendVarint(appendBytes(nil, digits), int64(len(fraction)))
		}
	}
	return native, d.Blame(err)
}

func (n *node) unscale(decimal []byte) ([]byte, error) {
	digits, err := format.Unscaled(decimal, n.scale)
	if err != nil {
		return nil, err
	}
	whole, _, _ := bytes.Cut(bytes.TrimLeft(decimal, "-0"), []byte("."))
	if n.precision > 0 && len(whole) > n.precision-n.scale || n.kind == kindFixed && len(digits) > n.size {
		return nil, sqlerr.OutOfRange.New("%.60s does not fit DECIMAL(%d,%d)", decimal, n.precision, n.scale)
	}
	sign := byte(int8(digits[0]) >> 7)
	return append(bytes.Repeat([]byte{sign}, max(n.size-len(digits), 0)), digits...), nil
}

func appendBytes(dst, b []byte) []byte { return append(binary.AppendVarint(dst, int64(len(b))), b...) }
