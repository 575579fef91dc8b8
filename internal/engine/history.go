package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/scan"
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

// record is one statement's entry in the history. Any goroutine may use it.
type record struct {
	rows     atomic.Int64
	progress scan.Progress

	mu          sync.Mutex
	query       sys.Query
	toldOfField map[string]time.Time // when a new field was last reported, by topic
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
	stats := r.progress.Stats()
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.query
	q.Messages, q.Bytes, q.Cached = stats.Messages, stats.Bytes, stats.Known
	q.Rows, q.Skipped = r.rows.Load(), r.progress.Skipped.Load()
	if q.Ended == "" {
		q.Duration = time.Since(q.Started)
	}
	return q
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
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.query.Ended != "" {
		return
	}
	r.query.Ended, r.query.Duration = why, time.Since(r.query.Started)
	if err != nil {
		r.query.Ended, r.query.Error = "error", err.Error()
	}
}
