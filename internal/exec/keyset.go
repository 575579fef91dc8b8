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
	// A bucket has a key's hash in its upper half, and its number plus one in the lower.
	buckets []uint64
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
	if 2*s.len() >= len(s.buckets) {
		if err := s.grow(); err != nil {
			return 0, err
		}
	}
	if err := s.add(key, row); err != nil {
		return 0, err
	}
	s.place(hash<<32 | uint64(s.len()))
	return s.len() - 1, nil
}

func (s *keySet) place(bucket uint64) {
	mask := uint64(len(s.buckets) - 1)
	i := bucket >> 32 & mask
	for s.buckets[i] != 0 {
		i = (i + 1) & mask
	}
	s.buckets[i] = bucket
}

func (s *keySet) grow() error {
	old := s.buckets
	buckets, err := memory.Make[uint64](s.meter, max(64, 2*len(old)))
	if err != nil {
		return err
	}
	s.buckets = buckets
	for _, bucket := range old {
		if bucket != 0 {
			s.place(bucket)
		}
	}
	s.meter.Free(memory.SizeOf(old))
	return nil
}

// seal frees what finding takes. The set is then only a pile.
func (s *keySet) seal() {
	s.meter.Free(memory.SizeOf(s.buckets))
	s.buckets = nil
}
