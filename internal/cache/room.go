package cache

import (
	"container/list"
	"sync/atomic"
)

// kind is what an item holds. The earlier kinds are the first to go.
type kind uint8

const (
	columns kind = iota
	filters
	partials
	summaries
	// spare is the queue, whatever their kind, of the items of a scan that is too large for the
	// cache. They take only room that is free, and give it up first, so that no scan flushes it.
	spare
)

// itemBytes is about what an item and its places in lists and maps take.
const itemBytes = 256

// item is a part of the cache that is evicted as one.
type item struct {
	owner       *partition
	size        int64
	kind, queue kind
	place       *list.Element // nil once it is removed
	// forget takes an evicted item out of its log.
	forget func()
}

// room decides what stays. Each queue has its least recently used item in front.
type room struct {
	limit, used atomic.Int64
	queues      [spare + 1]list.List
	sizes       [spare + 1]int64
}

// shares has the fraction of the room beyond which a kind no longer outlives the columns.
var shares = [...]float64{filters: 0.25, partials: 0.25, summaries: 0.5}

// queueFor takes the bytes that a scan would keep of a kind, over its whole window.
func (r *room) queueFor(k kind, whole float64) kind {
	share := shares[k]
	if k == columns {
		share = 0.75
	}
	if whole > share*float64(r.limit.Load()) && k != summaries {
		return spare
	}
	return k
}

// add returns nil if there is no room. Making it may evict any other item.
func (r *room) add(owner *partition, k, queue kind, size int64, forget func()) *item {
	size += itemBytes
	if owner.items == nil || !r.makeFor(size, queue) {
		return nil
	}
	it := &item{owner: owner, size: size, kind: k, queue: queue, forget: forget}
	it.place = r.queues[queue].PushBack(it)
	owner.items[it] = struct{}{}
	r.count(queue, size)
	return it
}

func (r *room) count(queue kind, more int64) {
	r.sizes[queue] += more
	r.used.Add(more)
}

// grow adds to an item's size, which may evict that item too.
func (r *room) grow(it *item, more int64) {
	it.size += more
	r.count(it.queue, more)
	r.makeFor(0, it.queue)
}

// touch makes an item, which may be nil, the last of its kind to go. A spare one stays
// so unless the scan that uses it is small enough.
func (r *room) touch(it *item, whole float64) {
	switch {
	case it == nil || it.place == nil:
	case it.queue == spare && r.queueFor(it.kind, whole) != spare:
		r.queues[spare].Remove(it.place)
		r.count(spare, -it.size)
		it.queue, it.place = it.kind, r.queues[it.kind].PushBack(it)
		r.count(it.queue, it.size)
	default:
		r.queues[it.queue].MoveToBack(it.place)
	}
}

func (r *room) remove(it *item) {
	if it != nil && it.place != nil {
		r.queues[it.queue].Remove(it.place)
		r.count(it.queue, -it.size)
		delete(it.owner.items, it)
		it.place = nil
	}
}

func (r *room) makeFor(size int64, queue kind) bool {
	for r.used.Load()+size > r.limit.Load() {
		if queue == spare || size > r.limit.Load() {
			return false
		}
		victim := r.victimOf(queue)
		if victim == nil {
			return false
		}
		r.remove(victim)
		victim.forget()
	}
	return true
}

func (r *room) victimOf(newcomer kind) *item {
	order := append(make([]kind, 0, 8), spare)
	for k := filters; k <= summaries; k++ {
		if float64(r.sizes[k]) > shares[k]*float64(r.limit.Load()) {
			order = append(order, k)
		}
	}
	for k := range newcomer + 1 {
		order = append(order, k)
	}
	for _, k := range order {
		if first := r.queues[k].Front(); first != nil {
			return first.Value.(*item)
		}
	}
	return nil
}

// slot holds a value that never changes, for as long as there is room for it.
type slot[T any] struct {
	value *T
	item  *item
}

// space says where a slot's item is to go.
type space struct {
	room        *room
	owner       *partition
	kind, queue kind
}

// fill reports false if there is no room.
func (s *slot[T]) fill(in space, value *T, size int64) bool {
	if s.value != nil {
		return true
	}
	s.item = in.room.add(in.owner, in.kind, in.queue, size, func() { *s = slot[T]{} })
	if s.item != nil {
		s.value = value
	}
	return s.item != nil
}

func (s *slot[T]) size() int64 {
	if s.item == nil {
		return 0
	}
	return s.item.size
}
