package engine

import (
	"context"
	"slices"
)

func (st *statement) openMemory(ctx context.Context) {
	st.memory = st.budget.Open(ctx, st.cfg.MaxMemory, st.cfg.Timeout)
	st.env.Memory = st.memory
}

// leaveMemoryTo keeps the account open for as long as r, which may be nil, has rows.
func (st *statement) leaveMemoryTo(r *Result) {
	if r == nil || r.columns == nil {
		st.memory.Close()
		return
	}
	r.ownsMemory = true
	// The session closes what its user forgets to, or the budget would drain away.
	if st.budget != nil && !slices.Contains(st.results, r) {
		st.results = append(st.results, r)
	}
}
