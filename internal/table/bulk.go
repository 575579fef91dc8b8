package table

import (
	"encoding/binary"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
)

// bulk holds the rows of a message that has too many for one batch. None may be
// handed out before the last is decoded, as a fault in it makes the whole message
// a bad one. NULLs take no room, so the size follows the message's and not the
// table's width.
type bulk struct {
	// cells has, for each value that is not NULL, its vector's number plus one and
	// the value. A zero ends a row.
	cells []byte
	rows  int // not yet taken

	// Set once the message is decoded.
	message *records.Message
	at      int   // in cells
	index   int32 // of the next row
}

func (b *bulk) reset() { *b = bulk{} }

// keep moves so many rows, the last of the vectors, to the end of b.
func (b *bulk) keep(vectors []batch.Vector, from, rows int) {
	for row := from; row < from+rows; row++ {
		for i := range vectors {
			if v := &vectors[i]; !v.Nulls[row] {
				b.cells = v.Pack(binary.AppendUvarint(b.cells, uint64(i+1)), row)
			}
		}
		b.cells = append(b.cells, 0)
	}
	b.rows += rows
	for i := range vectors {
		vectors[i].Truncate(from)
	}
}

// take adds the next row to the vectors, and returns the size of its values.
func (b *bulk) take(vectors []batch.Vector) int {
	cells, filled := b.cells[b.at:], 0
	for cells[0] != 0 {
		number, size := binary.Uvarint(cells)
		for ; filled < int(number)-1; filled++ {
			vectors[filled].AppendNull()
		}
		cells = vectors[filled].Unpack(cells[size:])
		filled++
	}
	for ; filled < len(vectors); filled++ {
		vectors[filled].AppendNull()
	}
	size := len(b.cells) - b.at - len(cells) + 1
	b.at += size
	b.rows--
	b.index++
	return size
}

// spill is called between the rows of a message that is being decoded.
func (d *topicDecoder) spill() error {
	vectors := d.value.vectors
	if len(vectors) == 0 || d.parent.bulk.rows == 0 && batch.Size(vectors) <= 2*d.parent.batchBytes {
		return nil
	}
	before := len(d.owners)
	d.parent.bulk.keep(vectors, before, vectors[0].Len()-before)
	return d.parent.charge()
}

// startBulk sets aside the message that has just been decoded, to go on from a row.
func (d *topicDecoder) startBulk(m *records.Message, rows, from int) {
	before := len(d.owners)
	d.parent.bulk.keep(d.value.vectors, before, rows-d.parent.bulk.rows)
	d.parent.bulk.message = m
	for range from {
		d.parent.bulk.take(d.value.vectors)
		d.value.truncate(before)
	}
}

// takeBulk fills up a batch that has size bytes, with at least one row, and returns
// its new size. The key must have been decoded.
func (d *topicDecoder) takeBulk(out *Rows, size int) int {
	m := d.parent.bulk.message
	rowBytes := d.rowBytes(m)
	for d.parent.bulk.rows > 0 {
		d.addRow(out, m, d.parent.bulk.index)
		size += rowBytes + d.parent.bulk.take(d.value.vectors)
		if size >= d.parent.batchBytes {
			break
		}
	}
	d.kept = append(d.kept, m)
	if d.parent.bulk.rows == 0 {
		out.Next = m.Offset + 1
		d.parent.bulk.reset()
	}
	return size
}
