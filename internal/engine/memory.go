package engine

import (
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// readBytes is set aside for a read before it starts: a first fetch and its rows.
const readBytes = 4 << 20

var parsing = &memory.Use{For: "to parse it", Hint: "split it into several statements, or raise MaxMemory"}

// openMemory opens the statement's account, which starts with its text and tree.
func (st *statement) openMemory(ctx context.Context, parsed *sqlparse.Statement) error {
	st.memory = st.session.budget.Open(ctx, st.cfg.MaxMemory, st.cfg.Timeout)
	st.env.Memory, st.env.SyntaxBytes = st.memory, parsed.Size
	meter := st.memory.Working(parsing)
	return meter.Set(parsed.Size)
}

// leaveMemoryTo keeps the account open for as long as r, which may be nil, has rows.
func (st *statement) leaveMemoryTo(r *Result) {
	if r == nil || r.columns == nil {
		st.memory.Close()
		return
	}
	r.ownsMemory = true
	// The session closes what its user forgets to, or the budget would drain away.
	if st.session.budget != nil && !slices.Contains(st.session.results, r) {
		st.session.results = append(st.session.results, r)
	}
}

// WhileParsing calls parse, which parses script, once there is memory for that.
func (s *Session) WhileParsing(ctx context.Context, script string, parse func() error) error {
	return whileParsing(s.budget.Open(ctx, s.cfg.MaxMemory, s.cfg.Timeout), sqlparse.Cost(script), parse)
}

func whileParsing(account *memory.Account, cost int64, parse func() error) error {
	defer account.Close()
	meter := account.Working(parsing)
	if err := meter.Set(cost); err != nil {
		return err
	}
	defer account.Tidy()
	return parse()
}
