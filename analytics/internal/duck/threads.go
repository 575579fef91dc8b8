//go:build cgo

package duck

/*
void *duckdb_create_task_state(void *database);
void duckdb_execute_tasks_state(void *state);
void duckdb_finish_execution(void *state);
void duckdb_destroy_task_state(void *state);
*/
import "C"

import (
	"runtime"
	"sync"
)

// Threads says how many an instance has. Each needs memory of its own before it can spill.
func Threads(maxMemory int64) int64 {
	const memoryPerThread = 32 << 20
	return max(1, min(int64(runtime.GOMAXPROCS(0)), maxMemory/memoryPerThread))
}

// startThreads has the instance's other threads take DuckDB's tasks until stop is
// called. They are ours and not DuckDB's own, so that they allocate from its arena.
func (d *DB) startThreads() (stop func()) {
	tasks := C.duckdb_create_task_state(d.db.Ptr)
	var others sync.WaitGroup
	for range d.threads - 1 {
		others.Go(func() {
			d.arena.within(func() { C.duckdb_execute_tasks_state(tasks) })
		})
	}
	return func() {
		C.duckdb_finish_execution(tasks)
		others.Wait()
		C.duckdb_destroy_task_state(tasks)
	}
}

// threadsFor says how many threads may read so many columns. Each has a few chunks,
// with room for a full vector of every column however few rows there are.
func (d *DB) threadsFor(columns int) int64 {
	const chunks, cellBytes = 8, 16
	threadBytes := int64(chunks * cellBytes * vectorSize * max(columns, 1))
	return max(1, min(d.threads, d.spillsAt/threadBytes))
}
