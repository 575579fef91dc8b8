package engine

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// OnlyReads reports a statement that gives rows and writes nothing.
func OnlyReads(parsed *sqlparse.Statement) bool {
	switch parsed.Body.(type) {
	case *sqlparse.Query, *sqlparse.Explain, *sqlparse.ShowTables, *sqlparse.Describe, *sqlparse.Show:
		return true
	}
	return false
}

// CheckWatchable refuses a statement that would do something each time it was repeated.
func CheckWatchable(parsed *sqlparse.Statement) error {
	if OnlyReads(parsed) {
		return nil
	}
	return sqlerr.Unsupported.New("only SELECT, SHOW, DESCRIBE and EXPLAIN can be watched, since any other statement would take effect again and again")
}

// Watch is Run for a statement that is repeated to show how things stand. It joins no group
// and cannot be committed. It fails where the result could not follow the topics.
func (s *Session) Watch(ctx context.Context, parsed *sqlparse.Statement, args []batch.Value) (*Result, error) {
	if err := CheckWatchable(parsed); err != nil {
		return nil, err
	}
	if s.tx != nil || s.report != nil {
		return nil, sqlerr.TxState.New("a statement cannot be watched in a transaction, whose reads may all see the same messages").
			WithHint("COMMIT or ROLLBACK first")
	}
	st := s.begin(parsed.SQL, args)
	st.watched = true
	r, err := st.runRecorded(ctx, parsed)
	if err != nil || !r.Endless() {
		return r, err
	}
	endless := sqlerr.Unsupported.New("this read has no end, so it would never be repeated").
		WithHint("leave ReadDuration out, or run the statement without watching to see rows as they come")
	return nil, joined(endless, r.Close())
}

func (st *statement) checkWatchedRead(t *table.Table) error {
	if !st.watched {
		return nil
	}
	if st.cfg.Share {
		return sqlerr.Unsupported.New("a read of a share group cannot be watched, since each run would take messages from the group").
			WithHint("to look at the topic, leave the group and GroupType out")
	}
	cfg := t.Config()
	if t.Kind == table.Latest || cfg.ReadDuration > 0 {
		return nil
	}
	const startEarlier = "set StartFrom to Earliest, to a time, or to -N for the last N messages of each partition"
	switch {
	case cfg.StartFrom.Kind == config.Latest:
		return sqlerr.InvalidArgument.New("with StartFrom = Latest each run would start at the end, and never find a message").WithHint(startEarlier)
	case cfg.StartFrom.Kind == config.Unset && cfg.ResetToLatest:
		st.notify("with OffsetResetStrategy = Latest each run finds no message in a partition that has no commit; %s", startEarlier)
	}
	return nil
}
