package kafka

import "github.com/kafkasql/kafkasql/internal/memory"

// Size returns the bytes of the message's key, value and headers.
func (m *Message) Size() int { return m.size() }

// Capacity returns the bytes that the buffer keeps from the collector.
func (buf *Buffer) Capacity() int64 { return memory.SizeOf(buf.data) + memory.SizeOf(buf.messages) }
