package protobuf

import (
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// cell is what a message holds for one field.
type cell struct {
	number uint64
	// bytes is the content of a string or message. For a repeated field it is the
	// enclosing message from the first item on.
	bytes []byte
	set   bool
	owned bool // bytes is a copy, which can be added to
}

// reader walks the wire format. Its first error sticks.
type reader struct {
	err     error
	limit   int // bytes of JSON for one value
	cells   []cell
	used    int
	scratch []byte
}

func (r *reader) stop(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) fail(problem string, args ...any) {
	r.stop(sqlerr.BadMessage.New("invalid Protobuf: "+problem, args...))
}

// take returns empty cells for a message's fields, until release.
func (r *reader) take(m *Message) []cell {
	start := r.used
	r.used += len(m.fields)
	if r.used > len(r.cells) {
		r.cells = make([]cell, 2*r.used) // cells in use keep the old array
	}
	cells := r.cells[start:r.used]
	clear(cells)
	return cells
}

func (r *reader) release(cells []cell) { r.used -= len(cells) }

// open takes a message apart that has been checked.
func (r *reader) open(m *Message, data []byte) []cell {
	cells := r.take(m)
	r.scan(m, data, cells, checked)
	return cells
}

// checked is the depth given to scan for a message that is known to be valid.
const checked = -1

func varint(data []byte) (uint64, int) {
	if len(data) > 0 && data[0] < 0x80 {
		return uint64(data[0]), 1
	}
	return protowire.ConsumeVarint(data)
}

// value reads what follows a tag. size is negative if it is malformed.
func value(tag uint64, data []byte) (number uint64, content []byte, size int) {
	switch protowire.Type(tag & 7) {
	case protowire.VarintType:
		number, size = varint(data)
	case protowire.BytesType:
		length, n := varint(data)
		if n < 0 || length > uint64(len(data)-n) {
			return 0, nil, -1
		}
		size = n + int(length)
		content = data[n:size:size]
	case protowire.Fixed64Type:
		number, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		n, used := protowire.ConsumeFixed32(data)
		number, size = uint64(n), used
	case protowire.StartGroupType:
		content, size = protowire.ConsumeGroup(protowire.Number(tag>>3), data)
	default:
		size = -1
	}
	return number, content, size
}

// scan puts the fields of a message into cells, if those are not nil. Unless it
// is checked already, it checks the message and all within it.
//
// As the format asks, the last value of a field wins, the parts of a message are
// merged, and a value of the wrong wire type is an unknown field.
func (r *reader) scan(m *Message, data []byte, cells []cell, depth int) {
	if depth >= format.MaxDepth && !m.entry {
		r.stop(format.TooDeep())
	}
	for len(data) > 0 && r.err == nil {
		from := data
		tag, n := varint(data)
		if n < 0 || tag>>3 == 0 || tag>>3 > uint64(protowire.MaxValidNumber) {
			r.fail("a field has no valid number")
			return
		}
		number, content, size := value(tag, data[n:])
		if size < 0 {
			r.fail("field %d is cut short or malformed", tag>>3)
			return
		}
		data = data[n+size:]
		f, wire := m.numbered(protowire.Number(tag>>3)), protowire.Type(tag&7)
		if f == nil || wire != f.wire && (wire != protowire.BytesType || !f.packable()) {
			continue
		}
		if depth != checked && len(content) > 0 {
			r.check(m, f, content, depth)
		}
		if cells == nil {
			continue
		}
		for _, rival := range f.rivals {
			cells[rival] = cell{}
		}
		switch c := &cells[f.index]; {
		case f.repeated:
			if !c.set {
				c.bytes, c.set = from, true
			}
		case !c.set || f.message == nil:
			c.number, c.bytes, c.set = number, content, true
		case c.owned:
			c.bytes = append(c.bytes, content...)
		default:
			c.bytes, c.owned = append(append([]byte{}, c.bytes...), content...), true
		}
	}
}

func (r *reader) check(m *Message, f *field, content []byte, depth int) {
	switch {
	case f.strict:
		if !utf8.Valid(content) {
			r.fail("the string %s is not UTF-8", f.name)
		}
	case f.message != nil && m.entry:
		r.scan(f.message, content, nil, depth)
	case f.message != nil:
		r.scan(f.message, content, nil, depth+1)
	case f.packable():
		for len(content) > 0 {
			_, _, size := value(uint64(f.wire), content)
			if size < 0 {
				r.fail("the list %s is cut short", f.name)
				return
			}
			content = content[size:]
		}
	}
}

// items goes through the values of a repeated field, in a checked message.
type items struct {
	field        *field
	rest, packed []byte
}

func (it *items) next() (c cell, ok bool) {
	f := it.field
	for len(it.packed) == 0 {
		if len(it.rest) == 0 {
			return c, false
		}
		tag, n := varint(it.rest)
		number, content, size := value(tag, it.rest[n:])
		it.rest = it.rest[n+size:]
		switch wire := protowire.Type(tag & 7); {
		case protowire.Number(tag>>3) != f.desc.Number():
		case wire == f.wire:
			return cell{number: number, bytes: content, set: true}, true
		case wire == protowire.BytesType && f.packable():
			it.packed = content
		}
	}
	number, _, size := value(uint64(f.wire), it.packed)
	it.packed = it.packed[size:]
	return cell{number: number, set: true}, true
}
