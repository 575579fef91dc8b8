package scan

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
)

// Progress adds up the scans of a statement. Any goroutine may use it.
type Progress struct {
	// Skipped counts the bad messages left out. A Stream decodes ahead, so there
	// the caller adds each batch's count when it comes to that batch.
	Skipped atomic.Int64

	mu      sync.Mutex
	open    []*fetch.Reader
	settled fetch.Stats // the sum of all but the open readers
}

// Stats returns how far the scans have come.
func (p *Progress) Stats() fetch.Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	sum := p.settled
	for _, reader := range p.open {
		sum = addStats(sum, reader.Stats())
	}
	return sum
}

// Add counts what was read without a Scan, as a share group's messages are.
func (p *Progress) Add(stats fetch.Stats) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settled = addStats(p.settled, stats)
}

// addStats adds up the counts, and takes the rest from the later read.
func addStats(earlier, later fetch.Stats) fetch.Stats {
	later.Messages += earlier.Messages
	later.Known += earlier.Known
	later.Bytes += earlier.Bytes
	later.Done += earlier.Done
	later.Total += earlier.Total
	return later
}

func (p *Progress) watch(reader *fetch.Reader) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = append(p.open, reader)
}

// retire keeps only a reader's figures.
func (p *Progress) retire(reader *fetch.Reader) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.open, reader); i >= 0 {
		p.open = slices.Delete(p.open, i, i+1)
		p.settled = addStats(p.settled, reader.Stats())
	}
}
