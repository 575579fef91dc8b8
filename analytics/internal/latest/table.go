package latest

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"unsafe"
)

const (
	// noTime is the seconds of a message without a timestamp, which loses to any other.
	noTime = math.MinInt64
	// rowMark starts each packed row, so that one without columns counts.
	rowMark = 0
	// slotBytes includes a message's place among the winners.
	slotBytes = int64(unsafe.Sizeof(message{}) + unsafe.Sizeof([]byte{}))
)

// log is a partition of a topic.
type log struct {
	topic     string
	partition int64
}

// message is some or all of one message of a key. It fills one line of the processor's cache.
type message struct {
	// data is the key, and then the packed rows. One that deletes its key has none.
	data            []byte
	offset, seconds int64
	nanos, log      int32
	hash, keyBytes  int
}

func (m *message) sameKey(other *message) bool {
	return m.hash == other.hash && bytes.Equal(m.data[:m.keyBytes], other.data[:other.keyBytes])
}

// table has the last message so far of each key in each log, and takes rows in any order.
// It probes linearly by the key alone, so a key's messages lie in one run of slots.
// Go's map takes twice as long, as it cannot wait for the memory of many keys at once.
type table struct {
	slots     []message // a power of two
	filled    int
	dataBytes int64
	touched   byte
}

// slotsFor returns how many slots it takes to hold more messages.
func (t *table) slotsFor(more int) int {
	n := max(len(t.slots), 16)
	for 4*(t.filled+more) > 3*n {
		n *= 2
	}
	return n
}

// sizeWith returns about the most that the table holds once it has taken a batch.
func (t *table) sizeWith(b *packedBatch) int64 {
	return slotBytes*int64(t.slotsFor(len(b.rows))) + t.dataBytes + 2*int64(len(b.bytes))
}

func (t *table) add(rows []message) {
	t.resize(t.slotsFor(len(rows)))
	for run := range slices.Chunk(rows, 128) {
		t.prefetch(run)
		for i := range run {
			t.addRow(&run[i])
		}
	}
}

// prefetch brings the likely slots of some rows into the processor's cache.
func (t *table) prefetch(rows []message) {
	var touched byte
	for i := range rows {
		touched += byte(len(t.slots[t.slot(rows[i].hash)].data))
	}
	for i := range rows {
		if data := t.slots[t.slot(rows[i].hash)].data; len(data) > 0 {
			touched += data[0]
		}
	}
	t.touched = touched // or the compiler drops the reads
}

func (t *table) slot(i int) int { return i & (len(t.slots) - 1) }

func (t *table) addRow(row *message) {
	m := t.find(row)
	data := m.data
	switch {
	case data == nil:
		t.filled++
		fallthrough
	case row.offset > m.offset:
		*m = *row
		m.data = append(data[:0], row.data...)
	case row.offset == m.offset:
		m.data = append(data, row.data[row.keyBytes:]...)
	}
	t.dataBytes += int64(cap(m.data) - cap(data))
}

// find returns the slot of a key in a log, which may be empty.
func (t *table) find(like *message) *message {
	for i := like.hash; ; i++ {
		if m := &t.slots[t.slot(i)]; m.data == nil || m.log == like.log && m.sameKey(like) {
			return m
		}
	}
}

func (t *table) resize(n int) {
	old := t.slots
	if n == len(old) {
		return
	}
	t.slots = make([]message, n)
	for i := range old {
		if m := &old[i]; m.data != nil {
			*t.find(m) = *m
		}
	}
}

// winners returns the packed rows of each key that is not gone.
func (t *table) winners(logs []log) [][]byte {
	rows := make([][]byte, 0, t.filled)
	for i := range t.slots {
		if m := &t.slots[i]; len(m.data) > m.keyBytes && !t.beaten(m, logs) {
			rows = append(rows, m.data[m.keyBytes:])
		}
	}
	return rows
}

// beaten reports that another log has a later message of the same key.
func (t *table) beaten(m *message, logs []log) bool {
	for i := m.hash; t.slots[t.slot(i)].data != nil; i++ {
		other := &t.slots[t.slot(i)]
		if other == m || !other.sameKey(m) {
			continue
		}
		a, b := logs[other.log], logs[m.log]
		if cmp.Or(cmp.Compare(other.seconds, m.seconds), cmp.Compare(other.nanos, m.nanos),
			cmp.Compare(a.partition, b.partition), cmp.Compare(a.topic, b.topic)) > 0 {
			return true
		}
	}
	return false
}
