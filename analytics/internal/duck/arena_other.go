//go:build cgo && !linux

package duck

// arena is always nil here, since DuckDB has jemalloc only on Linux.
type arena struct{}

func takeArena() *arena { return nil }

func (*arena) giveBack()                 {}
func (*arena) lend(*charge) (end func()) { return func() {} }
func (*arena) grant(int64)               {}
func (*arena) size() int64               { return 0 }
func (*arena) purge()                    {}
func (*arena) within(f func())           { f() }
