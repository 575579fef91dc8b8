//go:build cgo

package duck

// #include "arena_linux.h"
import "C"

import (
	"runtime"
	"runtime/cgo"
	"sync"
)

// arena is where one instance keeps its data. Nil counts nothing.
type arena struct{ c *C.kafkasql_arena }

// spareArenas are those of closed instances. None is destroyed, as DuckDB may
// keep something in one for the life of the process.
var spareArenas struct {
	sync.Mutex
	list []*arena
}

func takeArena() *arena {
	spareArenas.Lock()
	defer spareArenas.Unlock()
	if n := len(spareArenas.list); n > 0 {
		a := spareArenas.list[n-1]
		spareArenas.list = spareArenas.list[:n-1]
		return a
	}
	if c := C.kafkasql_arena_new(); c != nil {
		return &arena{c}
	}
	return nil
}

func (a *arena) giveBack() {
	a.purge()
	spareArenas.Lock()
	defer spareArenas.Unlock()
	spareArenas.list = append(spareArenas.list, a)
}

// askFirst has the arena ask the statement of a DB before it grows. With 0 it asks nobody.
func (a *arena) askFirst(db cgo.Handle) { C.kafkasql_arena_lend(a.c, C.uintptr_t(db)) }

//export kafkasqlGrow
func kafkasqlGrow(db C.uintptr_t) C.int {
	if r := cgo.Handle(db).Value().(*DB).running.Load(); r == nil || r.charge.grow() {
		return 1
	}
	return 0
}

func (a *arena) grant(bytes int64) { C.kafkasql_arena_grant(a.c, C.int64_t(bytes)) }

func (a *arena) size() int64 { return int64(C.kafkasql_arena_size(a.c)) }

// purge gives the pages that hold nothing back to the system.
func (a *arena) purge() { C.kafkasql_arena_purge(a.c) }

// within runs f on a thread that allocates from the arena.
func (a *arena) within(f func()) {
	if a != nil {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		previous := C.kafkasql_arena_enter(a.c)
		defer C.kafkasql_arena_leave(previous)
	}
	f()
}
