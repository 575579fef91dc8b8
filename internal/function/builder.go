package function

import (
	"bytes"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// builder makes a value whose size is not known at the start, and asks for memory
// as it grows. After a failure it takes nothing more, and done returns the error.
type builder struct {
	call *Call // nil for no limit
	out  []byte
	// entries counts the calls of separate.
	entries int
	err     error
}

// build hands the call's buffer to a builder, so other functions may run meanwhile.
func (c *Call) build(opening string) builder {
	return builder{call: c, out: append(c.Lend(nil)[:0], opening...)}
}

func (b *builder) done(t batch.Type, closing string) (value, error) {
	b.add(closing)
	if b.err != nil {
		return value{}, b.err
	}
	return b.call.keep(t, b.out)
}

// ok notes the first error, and reports whether there has been none.
func (b *builder) ok(err error) bool {
	if b.err == nil {
		b.err = err
	}
	return b.err == nil
}

// room reports whether so many more bytes may be appended.
func (b *builder) room(more int) bool {
	size := len(b.out) + more
	if b.err != nil || b.call == nil || size <= max(cap(b.out), small) {
		return b.err == nil
	}
	if size > maxValueBytes {
		return b.ok(valueTooLarge())
	}
	size = max(size, 2*len(b.out))
	if b.ok(b.call.ask(int64(cap(b.out) + size))) {
		b.out = append(make([]byte, 0, size), b.out...)
	}
	return b.err == nil
}

func (b *builder) add(s string) {
	if b.room(len(s)) {
		b.out = append(b.out, s...)
	}
}

func (b *builder) addBytes(s []byte) {
	if b.room(len(s)) {
		b.out = append(b.out, s...)
	}
}

// separate starts an entry of a list.
func (b *builder) separate(separator string) {
	if b.entries > 0 {
		b.add(separator)
	}
	b.entries++
}

// addString adds a value's text as a JSON string.
func (b *builder) addString(v value, zone *time.Location) {
	switch {
	case v.Type == batch.Text || v.Type == batch.JSON:
		if b.room(quotedSize(v.Bytes)) {
			b.out = batch.AppendJSONString(b.out, v.Bytes)
		}
	case !b.room(textSize(v) + len(`"\"`)):
	case v.Type == batch.Bytea:
		// The backslash with which its text starts needs another.
		b.out = append(v.AppendText(append(b.out, `"\`...)), '"')
	default:
		b.out = append(v.AppendTextIn(append(b.out, '"'), zone), '"')
	}
}

// quotedSize returns the most that a text takes as a JSON string.
func quotedSize(s []byte) int {
	const longestEscape = len(`\u0000`)
	if len(s) < 1<<10 {
		return longestEscape*len(s) + len(`""`)
	}
	size := len(s) + len(`""`) + bytes.Count(s, []byte(`"`)) + bytes.Count(s, []byte(`\`))
	for _, c := range s {
		if c < ' ' {
			size += longestEscape - 1
		}
	}
	return size
}

// addElement adds an element to an array.
func (b *builder) addElement(v value) {
	b.separate(",")
	if v.Null {
		b.add("null")
	} else {
		b.addString(v, nil)
	}
}

// addMember is addElement for one that is still as another array has it.
func (b *builder) addMember(member []byte) {
	b.separate(",")
	b.addBytes(member)
}

func (b *builder) array() (value, error) { return b.done(batch.Text, "]") }
