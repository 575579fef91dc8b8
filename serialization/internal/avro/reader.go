package avro

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/serialization/internal/typed"

	"github.com/google/uuid"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/connect"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// Nulls and empty records take no bytes, so a count of them is not bounded by
// the message's size. A message may hold this many values.
const (
	freeValues    = 1 << 20
	valuesPerByte = 16
)

// reader walks Avro's binary encoding. Its first error sticks, and it then gives
// zeros: only loops need to check.
type reader struct {
	data    []byte
	at      int
	err     error
	budget  int64 // values that may yet be visited
	limit   int   // bytes of JSON for one value
	scratch []byte
}

func (r *reader) reset(data []byte) {
	r.data, r.at, r.err, r.budget = data, 0, nil, freeValues+valuesPerByte*int64(len(data))
}

func (r *reader) stop(err error) {
	if r.err == nil {
		r.err = err
	}
	r.at = len(r.data)
}

func (r *reader) fail(problem string, args ...any) {
	if r.err == nil {
		r.stop(sqlerr.BadMessage.New("invalid Avro: "+problem, args...))
	}
}

// finish checks that the data was used up, and lets go of it.
func (r *reader) finish() error {
	if r.at < len(r.data) {
		r.fail("%d bytes are left after the record", len(r.data)-r.at)
	}
	r.data = nil
	return r.err
}

func (r *reader) spend(values int64) bool {
	r.budget -= values
	if r.budget < 0 {
		r.fail("it claims more values than its size allows")
	}
	return r.err == nil
}

func (r *reader) long() int64 {
	var n uint64
	for i, shift := r.at, uint(0); i < len(r.data); i, shift = i+1, shift+7 {
		b := r.data[i]
		if shift == 63 && b > 1 {
			r.fail("an integer overflows")
			return 0
		}
		n |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			r.at = i + 1
			return int64(n>>1) ^ -int64(n&1)
		}
	}
	r.fail("it ends too soon")
	return 0
}

func (r *reader) int() int64 {
	n := r.long()
	if int64(int32(n)) != n {
		r.fail("an integer overflows")
	}
	return n
}

// take returns nil after an error.
func (r *reader) take(size int64) []byte {
	if uint64(size) > uint64(len(r.data)-r.at) {
		r.fail("it ends too soon")
		return nil
	}
	start := r.at
	r.at += int(size)
	return r.data[start:r.at]
}

func (r *reader) bytes() []byte {
	// Most lengths are one byte.
	if at := r.at; at < len(r.data) && r.data[at]&0x81 == 0 {
		if end := at + 1 + int(r.data[at]>>1); end <= len(r.data) {
			r.at = end
			return r.data[at+1 : end]
		}
	}
	return r.take(r.long())
}

func (r *reader) text() []byte {
	b := r.bytes()
	if !utf8.Valid(b) {
		r.fail("a string is not UTF-8")
	}
	return b
}

func (r *reader) boolean() bool {
	b := r.take(1)
	if b != nil && b[0] > 1 {
		r.fail("a boolean is neither 0 nor 1")
	}
	return b != nil && b[0] == 1
}

func (r *reader) double() float64 {
	if b := r.take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// index reads the position of a union's branch or an enum's symbol. It is 0
// after an error.
func (r *reader) index(size int) int {
	i := r.long()
	if uint64(i) >= uint64(size) {
		r.fail("choice %d of a union or enum that has %d", i, size)
		return 0
	}
	return int(i)
}

// block reads how many items of an array or map come next, or 0 at its end.
func (r *reader) block() int64 {
	n := r.long()
	if n < 0 {
		n = -max(n, -math.MaxInt64)
		r.long() // the size in bytes, which nothing vouches for
	}
	if !r.spend(n) {
		return 0
	}
	return n
}

// enter is called for each record, array and map.
func (r *reader) enter(n *node, depth int) bool {
	if depth >= format.MaxDepth {
		r.stop(format.TooDeep())
	}
	return r.spend(int64(len(n.fields)))
}

// skip passes a value, and checks its structure.
func (r *reader) skip(n *node, depth int) {
	switch n.kind {
	case kindBoolean:
		r.boolean()
	case kindInt:
		r.int()
	case kindLong:
		r.long()
	case kindFloat:
		r.take(4)
	case kindDouble:
		r.take(8)
	case kindBytes, kindString:
		r.bytes()
	case kindFixed:
		r.take(int64(n.size))
	case kindEnum:
		r.index(len(n.symbols))
	case kindUnion:
		r.skip(n.choices[r.index(len(n.choices))], depth)
	case kindRecord:
		for i := 0; i < len(n.fields) && (i > 0 || r.enter(n, depth)); i++ {
			if f := &n.fields[i]; !f.absent {
				r.skip(f.typ, depth+1)
			}
		}
	case kindArray, kindMap:
		r.enter(n, depth)
		for left := r.block(); left > 0 && r.err == nil; {
			if n.kind == kindMap {
				r.bytes()
			}
			r.skip(n.items, depth+1)
			left--
			if left == 0 {
				left = r.block()
			}
		}
	}
}

// scalar reads a value that is neither null nor composite. It is valid until
// the next.
func (r *reader) scalar(n *node) batch.Value {
	v := batch.Value{Type: n.sql}
	scale := n.scale
	switch n.kind {
	case kindBoolean:
		return batch.OfBool(r.boolean())
	case kindInt:
		v.Int = r.int()
	case kindLong:
		v.Int = r.long()
	case kindFloat:
		if b := r.take(4); b != nil {
			v.Float = format.Float32(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	case kindDouble:
		v.Float = r.double()
	case kindString:
		v.Bytes = r.text()
	case kindBytes:
		v.Bytes = r.bytes()
	case kindFixed:
		v.Bytes = r.take(int64(n.size))
	case kindEnum:
		v.Bytes = n.symbols[r.index(len(n.symbols))]
	case kindRecord:
		scale, v.Bytes = int(r.int()), r.bytes()
	}
	if n.form == plain || r.err != nil {
		return v
	}
	return r.logical(n, v, scale)
}

func (r *reader) logical(n *node, stored batch.Value, scale int) batch.Value {
	if string(stored.Bytes) == format.Unavailable {
		return batch.Value{Type: batch.Text, Bytes: stored.Bytes}
	}
	v, ok := stored, true
	switch n.form {
	case count:
		if v, ok = format.FromEpoch(n.sql, stored.Int, n.unit); !ok {
			r.stop(sqlerr.BadMessage.New("%d does not fit the type %s", stored.Int, n.sql))
		}
		return v
	case spelled:
		v, ok = r.spelled(n.sql, stored.Bytes)
	case rawUUID:
		r.scratch = appendUUID(r.scratch[:0], stored.Bytes)
	case duration:
		r.scratch = appendDuration(r.scratch[:0], stored.Bytes)
	case bigDecimal:
		inner := reader{data: stored.Bytes}
		digits := inner.bytes()
		r.scratch, ok = format.AppendUnscaled(r.scratch[:0], digits, int(inner.int()))
		ok = ok && inner.finish() == nil
	default:
		r.scratch, ok = format.AppendUnscaled(r.scratch[:0], stored.Bytes, scale)
	}
	if !ok {
		r.stop(sqlerr.BadMessage.New("%.40q does not fit the type %s", stored.Bytes, n.sql))
	} else if n.form != spelled {
		v.Bytes = r.scratch
	}
	return v
}

func (r *reader) spelled(t batch.Type, text []byte) (batch.Value, bool) {
	if t == batch.UUID {
		id, err := uuid.ParseBytes(text)
		r.scratch = appendUUID(r.scratch[:0], id[:])
		return batch.Value{Type: t, Bytes: r.scratch}, err == nil
	}
	if v, ok := batch.ParseISOTime(text); ok && v.Type == t {
		return v.Value(), true
	}
	v, err := batch.Parse(t, text)
	if err != nil && t == batch.JSON {
		// Debezium's placeholder can be set to any text.
		return batch.Value{Type: batch.Text, Bytes: text}, true
	}
	if err != nil && t.HasDate() {
		v, err = batch.Parse(t, connect.InfinityOf(text))
	}
	return v, err == nil
}

// json appends a value as JSON, with no wrapper around a union's branch. It
// stops when dst grows past end.
func (r *reader) json(dst []byte, n *node, showsName bool, depth, end int) []byte {
	showsName = showsName || n.showsName
	if n.kind == kindUnion {
		n = n.choices[r.index(len(n.choices))]
	}
	switch {
	case len(dst) > end:
		r.stop(format.TooLarge(int64(r.limit)))
		return dst
	case n.kind == kindNull:
		return append(dst, "null"...)
	case !n.composite():
		v := r.scalar(n)
		if r.err == nil {
			dst = v.AppendJSON(dst)
		}
		return dst
	case !r.enter(n, depth):
		return dst
	case n.kind == kindRecord:
		return r.recordJSON(dst, n, showsName || n.showsName, depth, end)
	}
	brackets := "[]"
	if n.kind == kindMap {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for left := r.block(); left > 0 && r.err == nil; {
		if n.kind == kindMap {
			dst = format.AppendKey(dst, r.text())
		}
		dst = r.json(dst, n.items, false, depth+1, end)
		left--
		if left == 0 {
			left = r.block()
		}
		if left > 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, brackets[1])
}

func (r *reader) recordJSON(dst []byte, n *node, showsName bool, depth, end int) []byte {
	dst = append(dst, '{')
	if showsName {
		dst = typed.AppendName(dst, n.name)
	}
	for i := 0; i < len(n.fields) && r.err == nil; i++ {
		f := &n.fields[i]
		if i > 0 || showsName {
			dst = append(dst, ',')
		}
		data, at := r.data, r.at
		if f.absent {
			r.data, r.at = f.fill, 0
			r.budget++ // a default does not count against the message
		}
		dst = r.json(append(dst, f.key...), f.typ, false, depth+1, end)
		if f.absent {
			r.data, r.at = data, at
		}
	}
	return append(dst, '}')
}
