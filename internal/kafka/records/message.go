package records

import (
	"bytes"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kgo"
)

// MessageOverhead is about what a Message costs beside its bytes.
const MessageOverhead = 100

// Message is one Kafka record. A nil Key or Value is Kafka's null, and an empty
// one is not nil.
type Message struct {
	Offset    int64
	Timestamp int64 // Unix milliseconds, or -1 for a message without a time
	Key       []byte
	Value     []byte

	// headers is the record's header section as it is on the wire, already
	// checked, or nil when there are none.
	headers []byte

	DeliveryCount int32 // set by share groups only
}

// NewMessage returns the message of a record. It shares the key and the value.
func NewMessage(r *kgo.Record) Message {
	m := Message{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
	if r.Timestamp.IsZero() {
		m.Timestamp = -1
	}
	if len(r.Headers) > 0 {
		m.headers = binary.AppendVarint(nil, int64(len(r.Headers)))
	}
	for _, h := range r.Headers {
		m.headers = append(binary.AppendVarint(m.headers, int64(len(h.Key))), h.Key...)
		size := int64(len(h.Value))
		if h.Value == nil {
			size = -1
		}
		m.headers = append(binary.AppendVarint(m.headers, size), h.Value...)
	}
	return m
}

// Headers returns the headers in order, repeats included. The values share the
// message's memory.
func (m *Message) Headers() []Header {
	if m.headers == nil {
		return nil
	}
	count, at := varint(m.headers, 0)
	headers := make([]Header, count)
	for i := range headers {
		var key []byte
		key, at = field(m.headers, at)
		headers[i].Key = string(key)
		headers[i].Value, at = field(m.headers, at)
	}
	return headers
}

// Header returns the value of the last header of a name, or nil.
func (m *Message) Header(name string) (value []byte) {
	count, at := varint(m.headers, 0)
	for range count {
		var key, other []byte
		key, at = field(m.headers, at)
		if other, at = field(m.headers, at); string(key) == name {
			value = other
		}
	}
	return value
}

// Clone returns a copy that shares no memory with the message.
func (m *Message) Clone() Message {
	own := *m
	own.Key, own.Value, own.headers = bytes.Clone(m.Key), bytes.Clone(m.Value), bytes.Clone(m.headers)
	return own
}

// Size returns the bytes of the key, the value and the headers.
func (m *Message) Size() int { return len(m.Key) + len(m.Value) + len(m.headers) }

// varint reads the zigzag number at b[at:] and returns the place after it. On
// malformed input that place is past len(b), which every later read keeps so.
func varint(b []byte, at int) (int64, int) {
	var u uint64
	for shift := uint(0); at < len(b) && shift < 64; shift += 7 {
		c := b[at]
		at++
		u |= uint64(c&0x7f) << shift
		if c < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, len(b) + 1
}

// field reads a length and that many bytes, and fails as varint does.
func field(b []byte, at int) ([]byte, int) {
	size, at := varint(b, at)
	if size < 0 {
		return nil, at
	}
	if size > int64(len(b)-at) {
		return nil, len(b) + 1
	}
	end := at + int(size)
	return b[at:end:end], end
}

// Header is one header of a message.
type Header struct {
	Key   string
	Value []byte
}
