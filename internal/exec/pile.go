package exec

import (
	"encoding/binary"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
)

const minBlock, usualBlock = 1 << 10, 256 << 10

// pile numbers records in the order of their arrival. Each has a key and a row of
// packed values. It grows a block at a time, where a slice would double, and would
// be there twice while it was copied.
type pile struct {
	meter  *memory.Meter
	blocks [][]byte
	// A place has a record's block in its upper half, and its start in the lower.
	places []uint64
	freed  int // blocks
}

func (p *pile) len() int { return len(p.places) }

func (p *pile) add(key, row []byte) (err error) {
	size, last := 2*binary.MaxVarintLen32+len(key)+len(row), len(p.blocks)-1
	if last < 0 || cap(p.blocks[last])-len(p.blocks[last]) < size {
		if err := p.addBlock(size); err != nil {
			return err
		}
		last++
	}
	if len(p.places) == cap(p.places) {
		if p.places, err = memory.Grow(p.meter, p.places, len(p.places)+1); err != nil {
			return err
		}
	}
	block := p.blocks[last]
	p.places = append(p.places, uint64(last)<<32|uint64(len(block)))
	block = binary.AppendUvarint(binary.AppendUvarint(block, uint64(len(key))), uint64(len(row)))
	p.blocks[last] = append(append(block, key...), row...)
	return nil
}

// addBlock gives a large record a block of its own, so that no block's end is much wasted.
func (p *pile) addBlock(record int) error {
	size := record
	if record < usualBlock/8 {
		size = max(record, minBlock<<min(len(p.blocks), 8))
	}
	block, err := memory.Make[byte](p.meter, size)
	if err == nil {
		p.blocks = append(p.blocks, block[:0])
	}
	return err
}

func (p *pile) get(id int) (key, row []byte) {
	place := p.places[id]
	record := p.blocks[place>>32][uint32(place):]
	keySize, rowSize, start := uint64(record[0]), uint64(record[1]), 2
	if keySize|rowSize >= 0x80 {
		var n int
		keySize, start = binary.Uvarint(record)
		rowSize, n = binary.Uvarint(record[start:])
		start += n
	}
	record = record[start:]
	return record[:keySize], record[keySize : keySize+rowSize]
}

func (p *pile) key(id int) []byte {
	key, _ := p.get(id)
	return key
}

// take is get for the last look at a pile, in order. It frees what lies before.
func (p *pile) take(id int) (key, row []byte) {
	for ; p.freed < int(p.places[id]>>32); p.freed++ {
		p.meter.Free(memory.SizeOf(p.blocks[p.freed]))
		p.blocks[p.freed] = nil
	}
	return p.get(id)
}

func (p *pile) size() int64 {
	size := memory.SizeOf(p.places)
	for _, block := range p.blocks {
		size += memory.SizeOf(block)
	}
	return size
}

func (p *pile) free() {
	p.meter.Free(p.size())
	*p = pile{meter: p.meter}
}

// detach hands the records over to a pile that is on no meter, and cannot grow.
func (p *pile) detach() pile {
	out := pile{blocks: p.blocks, places: slices.Clone(p.places)}
	p.free()
	if last := len(out.blocks) - 1; last >= 0 {
		out.blocks[last] = slices.Clone(out.blocks[last])
	}
	return out
}

// packRow appends row i of the operands.
func packRow(dst []byte, operands []operand, i int) []byte {
	for _, x := range operands {
		dst = x.Pack(dst, i&x.mask)
	}
	return dst
}

// unpackRow adds a row to the vectors, and returns about what it takes there.
func unpackRow(cols []batch.Vector, row []byte) int {
	size := len(row) + batch.CellBytes*len(cols)
	for k := range cols {
		row = cols[k].Unpack(row)
	}
	return size
}
