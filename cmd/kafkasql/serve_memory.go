package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
)

// parseSize takes the sizes that MaxMemory does.
func parseSize(flag, size string) (int64, error) {
	cfg := config.Default()
	if cfg.Set("MaxMemory", size, config.DSN) != nil {
		return 0, usagef("%s takes a size, such as 512MiB or 4GB", flag)
	}
	return cfg.MaxMemory, nil
}

// limitGarbage keeps the collector's limit near the budget until ctx ends. Left
// alone, Go's heap grows to twice what the statements hold. The limit moves,
// because DuckDB takes its part of the budget outside that heap.
func limitGarbage(ctx context.Context, budget int64) {
	// For what no statement is charged with: buffers, stacks, topics' columns.
	const overhead = 32 << 20
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	ticks := time.Tick(50 * time.Millisecond)
	const pause = 200 * time.Millisecond
	var freed time.Time
	for {
		live, ours := goMemory()
		foreign := max(0, privateMemory()-ours)
		// DuckDB may be slow to give memory back, and a limit below what is live
		// would only keep the collector running.
		limit := min(budget, max(budget-foreign, live+live/8)) + overhead
		debug.SetMemoryLimit(limit)
		// While only DuckDB works, nothing else would start the collector, and what the
		// cache has given up for it would stay.
		if foreign+ours > budget+2*overhead && time.Since(freed) > pause {
			debug.FreeOSMemory()
			freed = time.Now()
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// goMemory returns the heap that was live at the last collection, and all that Go has from the system.
func goMemory() (live, total int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64() - samples[2].Value.Uint64())
}

// privateMemory returns the process's resident memory that no file backs, or 0 except on Linux.
func privateMemory() int64 {
	var size, resident, shared int64
	pages, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(pages), &size, &resident, &shared); err != nil {
		return 0
	}
	return (resident - shared) * int64(os.Getpagesize())
}
