package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/sys"
)

const (
	historyLength = 256
	maxKeptSQL    = 4 << 10
	maxNotices    = 50
)

// history keeps the latest statements for sys_queries.
type history struct {
	mu      sync.Mutex
	records [historyLength]*record
	count   int64
}

// record is one statement's entry. Any goroutine may use it.
type record struct {
	rows, skipped atomic.Int64

	mu      sync.Mutex
	query   sys.Query
	readers []*fetch.Reader // those still open
	stats   fetch.Stats     // the sum of the others

	toldOfField map[string]time.Time // by topic
}

func (h *history) add(user, sql string, started time.Time) *record {
	if len(sql) > maxKeptSQL {
		sql = sql[:maxKeptSQL] + "..."
	}
	r := &record{query: sys.Query{User: user, SQL: sql, Started: started}}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.records[h.count%historyLength] = r
	h.count++
	r.query.ID = h.count
	return r
}

// Queries returns the user's own statements, oldest first.
func (st *statement) Queries() []sys.Query {
	h := &st.db.history
	h.mu.Lock()
	defer h.mu.Unlock()
	var queries []sys.Query
	for i := max(0, h.count-historyLength); i < h.count; i++ {
		if q := h.records[i%historyLength].snapshot(); q.User == st.session.user {
			q.SQL, q.Error = config.Redact(q.SQL), config.Redact(q.Error)
			queries = append(queries, q)
		}
	}
	return queries
}

func (r *record) snapshot() sys.Query {
	stats := r.progress()
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.query
	q.Messages, q.Bytes, q.Rows, q.Skipped = stats.Messages, stats.Bytes, r.rows.Load(), r.skipped.Load()
	if q.Ended == "" {
		q.Duration = time.Since(q.Started)
	}
	return q
}

func (r *record) progress() fetch.Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	sum := r.stats
	for _, reader := range r.readers {
		sum = addStats(sum, reader.Stats())
	}
	return sum
}

func addStats(a, b fetch.Stats) fetch.Stats {
	b.Messages, b.Bytes, b.Done, b.Total = a.Messages+b.Messages, a.Bytes+b.Bytes, a.Done+b.Done, a.Total+b.Total
	return b
}

func (r *record) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *record) watch(reader *fetch.Reader) {
	r.edit(func() { r.readers = append(r.readers, reader) })
}

// closeReader closes a reader and keeps only its figures.
func (r *record) closeReader(reader *fetch.Reader) {
	r.edit(func() {
		if i := slices.Index(r.readers, reader); i >= 0 {
			r.readers, r.stats = slices.Delete(r.readers, i, i+1), addStats(r.stats, reader.Stats())
		}
	})
	reader.Close()
}

// addNotice reports whether the notice is new.
func (r *record) addNotice(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Contains(r.query.Notices, text) {
		return false
	}
	if len(r.query.Notices) < maxNotices {
		r.query.Notices = append(r.query.Notices, text)
	}
	return true
}

// end keeps the first reason given.
func (r *record) end(why string, err error) {
	r.edit(func() {
		if r.query.Ended != "" {
			return
		}
		r.query.Ended, r.query.Duration = why, time.Since(r.query.Started)
		if err != nil {
			r.query.Ended, r.query.Error = "error", err.Error()
		}
	})
}
