package exec

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
)

// keyTable numbers the distinct rows of some columns. It works a column at a time:
// it hashes the rows, takes each for the key that has its hash, and then checks that.
type keyTable struct {
	meter *memory.Meter
	// keys has a row for each number. Its Data has room for a window at any row.
	keys    []batch.Vector
	count   int
	buckets buckets
	// fresh has the rows that got a new number in the last assign.
	fresh []int32

	mistaken []int32
	present  rowList
	key      []byte
	touched  uint64 // so that the compiler keeps the loads of touch
}

// chunkRows is how many rows are hashed at once, so that all stays in the nearest cache.
const chunkRows = 512

// assign sets ids[i] to the number of row i, for each of some ascending rows.
func (t *keyTable) assign(cols []operand, rows, ids []int32) error {
	t.fresh = t.fresh[:0]
	var hashes [chunkRows]uint64
	for len(rows) > 0 {
		n, _ := slices.BinarySearch(rows, rows[0]+chunkRows)
		if err := t.assignChunk(cols, rows[:n], ids, &hashes); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// assignChunk takes rows that lie so close that row i can have hashes[i%chunkRows].
func (t *keyTable) assignChunk(cols []operand, rows, ids []int32, hashes *[chunkRows]uint64) error {
	t.hashRows(cols, rows, hashes)
	known := len(t.fresh)
	for rest := rows; len(rest) > 0; {
		if err := t.buckets.makeRoom(t.meter, t.count); err != nil {
			return err
		}
		rest = t.guess(rest, ids, hashes)
	}
	if err := t.store(cols, t.fresh[known:]); err != nil {
		return err
	}
	for _, i := range t.checkRows(cols, rows, ids) {
		if err := t.search(cols, i, ids, finish(hashes[i%chunkRows])); err != nil {
			return err
		}
	}
	return nil
}

func (t *keyTable) hashRows(cols []operand, rows []int32, hashes *[chunkRows]uint64) {
	clear(hashes[:])
	for k, x := range cols {
		t.hash(x, wordSeeds[0]*uint64(k+1), t.present.notNull(x, rows), hashes)
	}
	t.touch(rows, hashes)
}

// checkRows returns the rows that are not the key of their number, some more than once.
func (t *keyTable) checkRows(cols []operand, rows, ids []int32) []int32 {
	t.mistaken = t.mistaken[:0]
	for k, x := range cols {
		t.check(x, &t.keys[k], rows, ids)
	}
	return t.mistaken
}

// wordSeeds are random for the reason that hashSeed is.
var wordSeeds = [2]uint64{rand.Uint64() | 1, rand.Uint64() | 1}

func fold(x, y uint64) uint64 {
	high, low := bits.Mul64(x, y)
	return high ^ low
}

// finish returns the 32 bits of a hash that a bucket has.
func finish(hash uint64) uint64 { return hash * 0x9e3779b97f4a7c15 >> 32 }

// lacks lists those of the first n rows that a table with some keys does not have. Several
// goroutines may call it at once.
func (t *keyTable) lacks(cols []operand, n int) (rows []int32) {
	reader := keyTable{keys: t.keys, count: t.count, buckets: t.buckets}
	ids, guessed := make([]int32, n), make([]int32, 0, chunkRows)
	var hashes [chunkRows]uint64
	for chunk := range slices.Chunk(firstRows[:n], chunkRows) {
		reader.hashRows(cols, chunk, &hashes)
		guessed = guessed[:0]
		for _, i := range chunk {
			bucket := t.buckets[t.buckets.first(finish(hashes[i%chunkRows]))]
			if ids[i] = int32(uint32(bucket)) - 1; bucket != 0 {
				guessed = append(guessed, i)
			}
		}
		for _, i := range reader.checkRows(cols, guessed, ids) {
			ids[i] = t.find(cols, i, finish(hashes[i%chunkRows]))
		}
	}
	rows = ids[:0]
	for i, id := range ids {
		if id < 0 {
			rows = append(rows, int32(i))
		}
	}
	return rows
}

// hash mixes a column into the hashes of some rows, in which it is not NULL.
func (t *keyTable) hash(x operand, seed uint64, rows []int32, hashes *[chunkRows]uint64) {
	mask, other := x.mask, wordSeeds[1]
	switch storage := x.Type.Storage(); {
	case storage == batch.InInt:
		ints := x.Ints
		for _, i := range rows {
			h := &hashes[uint32(i)%chunkRows]
			*h = fold(*h^seed^uint64(ints[int(i)&mask]), other)
		}
	case storage == batch.InIntAndNanos:
		ints, nanos := x.Ints, x.Nanos
		for _, i := range rows {
			h := &hashes[uint32(i)%chunkRows]
			*h = fold(*h^seed^uint64(ints[int(i)&mask]), other^uint64(nanos[int(i)&mask]))
		}
	case comparesAsBytes(x.Type):
		var spare [shortText]byte
		data, ends := x.Data, x.Ends
		for _, i := range rows {
			start, size := span(ends, int(i)&mask)
			var head, tail uint64
			if size <= shortText {
				head, tail = words(window(data, start, &spare), size)
			} else {
				head = maphash.Bytes(hashSeed, data[start:start+size])
			}
			h := &hashes[uint32(i)%chunkRows]
			*h = fold(*h^seed^head, other^tail) + uint64(size)
		}
	default:
		for _, i := range rows {
			t.key = x.AppendKey(t.key[:0], int(i)&mask)
			h := &hashes[uint32(i)%chunkRows]
			*h = fold(*h^seed^maphash.Bytes(hashSeed, t.key), other)
		}
	}
}

func comparesAsBytes(t batch.Type) bool {
	return t.Storage() == batch.InBytes && t != batch.Decimal && t != batch.Interval
}

// cachedKeys is how many keys stay in the cache of a processor.
const cachedKeys = 1 << 14

// touch brings the rows' buckets of a large table into the cache. Its loads overlap,
// where those of guess wait for each other's branches.
func (t *keyTable) touch(rows []int32, hashes *[chunkRows]uint64) {
	if t.count <= cachedKeys {
		return
	}
	var sum uint64
	table, mask := t.buckets, uint64(len(t.buckets)-1)
	for _, i := range rows {
		sum += table[finish(hashes[uint32(i)%chunkRows])&mask]
	}
	t.touched = sum
}

// guess gives each row the first number with its hash, or a new one. It returns the
// rows that are left when the buckets are full.
func (t *keyTable) guess(rows, ids []int32, hashes *[chunkRows]uint64) (rest []int32) {
	table := t.buckets
	for j, i := range rows {
		hash := finish(hashes[uint32(i)%chunkRows])
		at := table.first(hash)
		if table[at] == 0 {
			if table.full(t.count) {
				return rows[j:]
			}
			t.count++
			table[at], t.fresh = hash<<32|uint64(t.count), append(t.fresh, i)
		}
		ids[i] = int32(uint32(table[at])) - 1
	}
	return nil
}

// check adds to mistaken the rows in which a column differs from the key of their number.
func (t *keyTable) check(x operand, keys *batch.Vector, rows, ids []int32) {
	mask, nulls := x.mask, keys.Nulls
	present := t.present.notNull(x, rows)
	if len(present) < len(rows) {
		for _, i := range rows {
			if x.null(int(i)) != nulls[ids[i]] {
				t.mistaken = append(t.mistaken, i)
			}
		}
	}
	switch storage := x.Type.Storage(); storage {
	case batch.InInt, batch.InIntAndNanos:
		ints, known := x.Ints, keys.Ints
		for _, i := range present {
			id := ids[i]
			if nulls[id] || ints[int(i)&mask] != known[id] || storage == batch.InIntAndNanos && x.Nanos[int(i)&mask] != keys.Nanos[id] {
				t.mistaken = append(t.mistaken, i)
			}
		}
	case batch.InBytes:
		t.checkBytes(x, keys, present, ids)
	default:
		for _, i := range present {
			if nulls[ids[i]] || batch.CompareFloats(x.Floats[int(i)&mask], keys.Floats[ids[i]]) != 0 {
				t.mistaken = append(t.mistaken, i)
			}
		}
	}
}

// checkBytes takes 1.0 and 1.00 for different, and leaves it to search to find that they are not.
func (t *keyTable) checkBytes(x operand, keys *batch.Vector, rows, ids []int32) {
	var spare [shortText]byte
	data, ends, known := x.Data, x.Ends, keys.Data[:cap(keys.Data)]
	if t.count > cachedKeys {
		t.touched = touchText(known, keys.Ends, rows, ids)
	}
	for _, i := range rows {
		id := int(ids[i])
		start, size := span(ends, int(i)&x.mask)
		keyStart, keySize := span(keys.Ends, id)
		switch {
		case size != keySize || keys.Nulls[id]:
		case size <= shortText:
			head, tail := words(window(data, start, &spare), size)
			keyHead, keyTail := words((*[shortText]byte)(known[keyStart:]), size)
			if head == keyHead && tail == keyTail {
				continue
			}
		case bytes.Equal(data[start:start+size], known[keyStart:keyStart+size]):
			continue
		}
		t.mistaken = append(t.mistaken, i)
	}
}

func touchText(data []byte, ends []int, rows, ids []int32) (sum uint64) {
	for _, i := range rows {
		start, size := span(ends, int(ids[i]))
		sum += uint64(data[start] + data[start+size])
	}
	return sum
}

// find compares one row with every key that has its hash, and returns its number or -1.
func (t *keyTable) find(cols []operand, row int32, hash uint64) int32 {
	mask := uint64(len(t.buckets) - 1)
	for at := hash & mask; t.buckets[at] != 0; at = (at + 1) & mask {
		if id := int(uint32(t.buckets[at])) - 1; t.buckets[at]>>32 == hash && t.matches(cols, int(row), id) {
			return int32(id)
		}
	}
	return -1
}

// search numbers one row.
func (t *keyTable) search(cols []operand, row int32, ids []int32, hash uint64) error {
	if ids[row] = t.find(cols, row, hash); ids[row] >= 0 {
		return nil
	}
	if err := t.buckets.makeRoom(t.meter, t.count); err != nil {
		return err
	}
	ids[row], t.fresh = int32(t.count), append(t.fresh, row)
	t.count++
	t.buckets.place(hash<<32 | uint64(t.count))
	return t.store(cols, t.fresh[len(t.fresh)-1:])
}

func (t *keyTable) matches(cols []operand, row, id int) bool {
	for k, x := range cols {
		v, key := x.at(row), t.keys[k].Value(id)
		if v.Null != key.Null || !v.Null && batch.Compare(v, key) != 0 {
			return false
		}
	}
	return true
}

// store adds some rows to the keys.
func (t *keyTable) store(cols []operand, rows []int32) error {
	for k := 0; k < len(cols) && len(rows) > 0; k++ {
		if err := t.makeRoom(&t.keys[k], textSize(cols[k], rows)); err != nil {
			return err
		}
		appendRows(&t.keys[k], cols[k], rows)
	}
	return nil
}

// makeRoom readies a column for count keys, and for so much more text.
func (t *keyTable) makeRoom(v *batch.Vector, text int) (err error) {
	if v.Nulls, err = memory.Grow(t.meter, v.Nulls, t.count); err != nil {
		return err
	}
	switch v.Type.Storage() {
	case batch.InInt:
		v.Ints, err = memory.Grow(t.meter, v.Ints, t.count)
	case batch.InFloat:
		v.Floats, err = memory.Grow(t.meter, v.Floats, t.count)
	case batch.InIntAndNanos:
		if v.Ints, err = memory.Grow(t.meter, v.Ints, t.count); err == nil {
			v.Nanos, err = memory.Grow(t.meter, v.Nanos, t.count)
		}
	case batch.InBytes:
		if v.Ends, err = memory.Grow(t.meter, v.Ends, t.count); err == nil {
			v.Data, err = memory.Grow(t.meter, v.Data, len(v.Data)+text+shortText)
		}
	}
	return err
}

// scratchBytes returns what the table holds that is not on its meter.
func (t *keyTable) scratchBytes() int64 {
	return memory.SizeOf(t.fresh) + memory.SizeOf(t.mistaken) + memory.SizeOf(t.present) + memory.SizeOf(t.key)
}

// take returns a copy of the keys, and empties the table.
func (t *keyTable) take() []batch.Vector {
	keys := make([]batch.Vector, len(t.keys))
	for k := range keys {
		keys[k] = t.keys[k].Clone()
		t.keys[k].Reset(keys[k].Type)
	}
	t.count = 0
	clear(t.buckets)
	return keys
}

// inBatches calls do with the rows [from, to) of some vectors, a batch at a time.
func inBatches(vectors []batch.Vector, count int, do func(cols []operand, from, to int) error) error {
	cols := make([]operand, len(vectors))
	for from := 0; from < count; from += len(firstRows) {
		to := min(from+len(firstRows), count)
		for k := range cols {
			cols[k] = operand{&vectors[k], -1}
			if from > 0 {
				part := vectors[k].Slice(from, to)
				cols[k].Vector = &part
			}
		}
		if err := do(cols, from, to); err != nil {
			return err
		}
	}
	return nil
}
