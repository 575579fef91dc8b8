package exec

import (
	"bytes"
	"hash/maphash"

	"github.com/kafkasql/kafkasql/internal/memory"
)

// hashSeed is random, so that no producer can send keys that collide on purpose.
var hashSeed = maphash.MakeSeed()

// keySet is a pile whose records can be found by their keys. Unlike a map it holds
// next to no pointers, and knows its size.
type keySet struct {
	pile
	buckets buckets
}

func newKeySet(meter *memory.Meter) keySet { return keySet{pile: pile{meter: meter}} }

// find returns the number of a key, or -1. The hash is for insert.
func (s *keySet) find(key []byte) (id int, hash uint64) {
	hash = maphash.Bytes(hashSeed, key) >> 32
	if len(s.buckets) == 0 {
		return -1, hash
	}
	mask := uint64(len(s.buckets) - 1)
	for i := hash & mask; s.buckets[i] != 0; i = (i + 1) & mask {
		bucket := s.buckets[i]
		if id := int(uint32(bucket)) - 1; bucket>>32 == hash && bytes.Equal(s.key(id), key) {
			return id, hash
		}
	}
	return -1, hash
}

// insert adds a key that find did not, and returns its number.
func (s *keySet) insert(hash uint64, key, row []byte) (id int, err error) {
	if err := s.buckets.makeRoom(s.meter, s.len()); err != nil {
		return 0, err
	}
	if err := s.add(key, row); err != nil {
		return 0, err
	}
	s.buckets.place(hash<<32 | uint64(s.len()))
	return s.len() - 1, nil
}

// seal frees what finding takes. The set is then only a pile.
func (s *keySet) seal() { s.buckets.free(s.meter) }

// buckets is a hash table. Each has a key's hash in its upper half, and its number
// plus one in the lower.
type buckets []uint64

// full keeps a small table sparse, since a second probe is a wrongly guessed branch.
func (b buckets) full(keys int) bool {
	const small = 4096
	return 2*keys >= len(b) || len(b) < small && 16*keys >= len(b)
}

// first returns the first place with a hash, or else an empty one.
func (b buckets) first(hash uint64) uint64 {
	mask := uint64(len(b) - 1)
	at := hash & mask
	for b[at]>>32 != hash && b[at] != 0 {
		at = (at + 1) & mask
	}
	return at
}

func (b buckets) place(bucket uint64) {
	mask := uint64(len(b) - 1)
	i := bucket >> 32 & mask
	for b[i] != 0 {
		i = (i + 1) & mask
	}
	b[i] = bucket
}

// makeRoom readies a table that has so many keys for one more.
func (b *buckets) makeRoom(m *memory.Meter, keys int) error {
	if !b.full(keys) {
		return nil
	}
	grown, err := memory.Make[uint64](m, max(64, 2*len(*b)))
	if err != nil {
		return err
	}
	// A new page that is read before it is written faults twice.
	clear(grown)
	// Half are empty, and a branch on that would be guessed wrongly.
	old, used := *b, 0
	for _, bucket := range old {
		old[used] = bucket
		used += int(asByte(bucket != 0))
	}
	for _, bucket := range old[:used] {
		buckets(grown).place(bucket)
	}
	b.free(m)
	*b = grown
	return nil
}

func (b *buckets) free(m *memory.Meter) {
	m.Free(memory.SizeOf(*b))
	*b = nil
}
