//go:build cgo && !linux

package duck

import "runtime/cgo"

// arena is always nil here, since DuckDB has jemalloc only on Linux.
type arena struct{}

func takeArena() *arena { return nil }

func (*arena) giveBack()           {}
func (*arena) askFirst(cgo.Handle) {}
func (*arena) grant(int64)         {}
func (*arena) size() int64         { return 0 }
func (*arena) purge()              {}
func (*arena) within(f func())     { f() }
