package exec

import (
	"bytes"
	"hash/maphash"
	"math"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// Most columns that are grouped by or given to a function have few values in a
// batch. So the rows are put in classes of equal ones, and the costly work is done
// for the first row of each class.

const (
	// minClassified is the fewest rows for which that pays.
	minClassified = 64
	maxClasses    = 2048
	classSlotBits = 13
)

// coded is a value for each row. With classes, that of row i is at classes[i].
type coded struct {
	operand
	classes []int32
	// count is the number of classes. Of an evaluated node, each has a row.
	count int
	// grain, if set, makes times equal that differ only within so many seconds.
	grain int64
}

// backoff spares most batches what has failed for a recent one.
type backoff struct{ wait int }

func (b *backoff) due() bool {
	b.wait = max(b.wait-1, 0)
	return b.wait == 0
}

func (b *backoff) failed() { b.wait = 32 }

// classifier is a hash table for one batch. A value is two words in it.
type classifier struct {
	// slots has a class plus one.
	slots  [1 << classSlotBits]uint16
	known  [maxClasses]classKey
	firsts [maxClasses]int32
	count  int
	words  [chunkRows]wordPair
	// hashed says that the words of some text are only its hash.
	hashed bool
}

type wordPair struct{ head, tail uint64 }

type classKey struct {
	head, tail uint64
	before     int32 // the class by the columns before
}

// classify sets classes[i] for each of some rows, and returns the first row of each
// class, which holds until the next call. It gives nil if there are more than most.
func (f *frame) classify(cols []coded, rows, classes []int32, most int) (firsts []int32) {
	if f.classifier == nil {
		f.classifier = new(classifier)
	}
	c := f.classifier
	clear(classes)
	c.count, most = 1, min(most, maxClasses)
	for _, x := range cols {
		before := c.count
		clear(c.slots[:])
		c.count, c.hashed = 0, false
		if x.classes == nil {
			x.classes, x.count = f.codesOf(x.operand)
		}
		if x.classes != nil && before*x.count <= len(c.slots) {
			if !c.splitByCode(x, rows, classes, most) {
				return nil
			}
			continue
		}
		hasNulls := x.classes == nil && anySet(x.Nulls)
		for from := 0; from < len(rows); from += chunkRows {
			chunk := rows[from:min(from+chunkRows, len(rows))]
			c.load(x, chunk)
			if hasNulls {
				c.loadNulls(x.operand, chunk)
			}
			if !c.split(chunk, classes, most) {
				return nil
			}
		}
		if c.hashed && !c.sameText(x.operand, rows, classes) {
			return nil
		}
	}
	return c.firsts[:c.count]
}

func (c *classifier) load(x coded, rows []int32) {
	out, mask, ints := c.words[:len(rows)], x.mask, x.Ints
	switch storage := storageOf(x.Type); {
	case x.classes != nil:
		for j, i := range rows {
			out[j].head, out[j].tail = uint64(x.classes[i]), 0
		}
	case x.grain > 0:
		var start int64
		for j, i := range rows {
			if t := ints[int(i)&mask]; uint64(t-start) >= uint64(x.grain) {
				start = startOfGrain(t, x.grain)
			}
			out[j].head, out[j].tail = uint64(start), 0
		}
	case storage == batch.InInt:
		for j, i := range rows {
			out[j].head, out[j].tail = uint64(ints[int(i)&mask]), 0
		}
	case storage == batch.InFloat:
		for j, i := range rows {
			out[j].head, out[j].tail = math.Float64bits(x.Floats[int(i)&mask]), 0
		}
	case storage == batch.InIntAndNanos:
		for j, i := range rows {
			out[j].head, out[j].tail = uint64(ints[int(i)&mask]), uint64(uint32(x.Nanos[int(i)&mask]))
		}
	default:
		c.loadText(x.operand, rows)
	}
}

func startOfGrain(t, grain int64) int64 {
	into := t % grain
	return t - into - grain&(into>>63)
}

// loadText puts the length in the last byte. A longer text has its hash for words.
func (c *classifier) loadText(x operand, rows []int32) {
	out := c.words[:len(rows)]
	if loadShort(out, x.Data, x.Ends, x.mask, rows) < shortText {
		return
	}
	c.hashed = true
	for j, i := range rows {
		if text := x.Bytes(int(i) & x.mask); len(text) >= shortText {
			out[j] = wordPair{maphash.Bytes(hashSeed, text), shortText << 56}
		}
	}
}

// loadShort returns all the lengths, ORed.
func loadShort(out []wordPair, data []byte, ends []int, mask int, rows []int32) (sizes int) {
	var spare [shortText]byte
	out = out[:len(rows)]
	for j, i := range rows {
		start, size := span(ends, int(i)&mask)
		head, tail := words(window(data, start, &spare), size&(shortText-1))
		out[j], sizes = wordPair{head, tail | uint64(size)<<56}, sizes|size
	}
	return sizes
}

// loadNulls gives NULL words that no value has.
func (c *classifier) loadNulls(x operand, rows []int32) {
	out, nulls := c.words[:len(rows)], asBytes(x.Nulls)
	for j, i := range rows {
		null := -uint64(nulls[int(i)&x.mask])
		out[j].head |= null
		out[j].tail |= null
	}
}

// split divides the classes of some rows by their words. The table is too small for
// keys that collide on purpose to cost much.
func (c *classifier) split(rows, classes []int32, most int) bool {
	loaded := c.words[:len(rows)]
	for j, i := range rows {
		head, tail, before := loaded[j].head, loaded[j].tail, classes[i]
		hash := head*0x9e3779b97f4a7c15 + tail*0xc2b2ae3d27d4eb4f + uint64(before)*0x6a09e667f3bcc909
		for at := hash >> (64 - classSlotBits); ; at++ {
			slot := &c.slots[at%(1<<classSlotBits)]
			if *slot == 0 {
				if c.count >= most {
					return false
				}
				c.known[c.count], c.firsts[c.count] = classKey{head, tail, before}, i
				c.count++
				*slot = uint16(c.count)
			}
			class := (*slot - 1) % maxClasses
			if key := &c.known[class]; key.head == head && key.tail == tail && key.before == before {
				classes[i] = int32(class)
				break
			}
		}
	}
	return true
}

// splitByCode is split for when each pair of classes can have a slot of its own.
func (c *classifier) splitByCode(x coded, rows, classes []int32, most int) bool {
	codes, count := x.classes[:len(classes)], uint32(x.count)
	for _, i := range rows {
		slot := &c.slots[(uint32(classes[i])*count+uint32(codes[i]))%(1<<classSlotBits)]
		if *slot == 0 {
			if c.count >= most {
				return false
			}
			c.firsts[c.count] = i
			c.count++
			*slot = uint16(c.count)
		}
		classes[i] = int32(*slot) - 1
	}
	return true
}

func (c *classifier) sameText(x operand, rows, classes []int32) bool {
	for _, i := range rows {
		if !bytes.Equal(x.Bytes(int(i)&x.mask), x.Bytes(int(c.firsts[classes[i]])&x.mask)) && !x.null(int(i)) {
			return false
		}
	}
	return true
}

// pick pushes a vector of some rows.
func (f *frame) pick(x coded, rows []int32) (operand, error) {
	s := f.push(x.Type)
	if x.classes != nil {
		s.rows = appendPicked(s.rows[:0], x.classes, -1, rows)
		rows = s.rows
	}
	return f.fill(s, x.operand, rows)
}

// expand returns the value of each row.
func (f *frame) expand(x coded) (operand, error) {
	if x.classes == nil {
		return x.operand, nil
	}
	return f.fill(f.push(x.Type), x.operand, x.classes)
}

func (f *frame) fill(s *slot, x operand, rows []int32) (operand, error) {
	if err := f.makeRoom(s, textSize(x, rows)); err != nil {
		f.failedAt = 0
		return x, err
	}
	appendRows(&s.out, x, rows)
	return operand{&s.out, -1}, f.measure(s)
}

// repeats finds the rows that are the same as an earlier one of their batch.
type repeats struct {
	backoff
}

// classify is that of the frame, into f.classes, for when it pays to look.
func (r *repeats) classify(f *frame, cols []coded, rows []int32) (firsts []int32) {
	if len(rows) < minClassified || len(cols) == 0 || !r.due() {
		return nil
	}
	f.classes = resize(f.classes, len(f.skip))
	if firsts = f.classify(cols, rows, f.classes, len(rows)/3); firsts == nil {
		r.failed()
	}
	return firsts
}

// drop returns some rows without those that are easily seen to repeat an earlier one.
func (r *repeats) drop(f *frame, cols []coded, rows []int32) []int32 {
	if firsts := r.classify(f, cols, rows); firsts != nil {
		return firsts
	}
	return rows
}
