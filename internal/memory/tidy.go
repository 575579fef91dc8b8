package memory

import (
	"runtime/debug"
	"runtime/metrics"
)

const (
	// slack is the garbage that a statement at its limit may leave lying.
	slack = 16 << 20
	// tidyStep is the least growth of a meter that is worth a look at the heap.
	tidyStep = 256 << 10
)

// Tidy runs the collector if garbage would take the statement past its limit.
// Call it between batches.
//
// Go lets the heap grow to twice what is live, and a driver must leave its host's
// settings alone. So a statement that is near its limit, and that makes up much
// of the heap, collects for itself. In a heap that is mostly its host's, it does not.
func (a *Account) Tidy() {
	if a == nil {
		return
	}
	a.budget.mu.Lock()
	held, room := a.kept+a.working, a.limit-counted(a.kept, a.working)
	a.peak = max(a.peak, held)
	peak := a.peak
	a.budget.mu.Unlock()
	// The collector lets the heap grow by what was live, not by what the statement holds now.
	if roomAtPeak := room - (peak - held); peak < slack || peak < roomAtPeak/2 {
		return
	}
	// The statement's other goroutines wait here, and so make no more garbage meanwhile.
	a.tidying.Lock()
	defer a.tidying.Unlock()
	live, resident := heapSizes()
	letGo := max(min(peak, live)-held, 0) // it may still pass for live
	if peak > live/4 && resident-live+letGo > room+slack {
		debug.FreeOSMemory()
		a.budget.mu.Lock()
		defer a.budget.mu.Unlock()
		a.peak = 0
	}
}

// heapSizes returns what was live at the last collection, and what the heap has
// from the system now.
func heapSizes() (live, resident int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64() + samples[2].Value.Uint64())
}
