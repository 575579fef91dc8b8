package engine

import (
	"context"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/sqlparse"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// defaultShareIdle ends a read of a share group, which has no end offset.
const defaultShareIdle = 5 * time.Second

func errShareCommit() error {
	return sqlerr.CannotCommit.New("a share group has no offsets to commit").WithHint("settle its messages with CALL Acknowledge()")
}

func errShareInserts() error {
	return sqlerr.DueToTx(sqlerr.Unsupported.New("a transaction cannot both read a share group and insert, since acknowledgements do not join it").
		WithHint("insert outside a transaction and then acknowledge, or use a consumer group"))
}

func refuseInShare(what string) error {
	return sqlerr.Unsupported.New("%s has no meaning in a share group, which hands out each message once", what).
		WithHint("select the rows as they come, or read with GroupType = Consumer")
}

func (rd *read) checkShare() error {
	switch c := rd.compiled; {
	case rd.table.Matches != nil:
		return refuseInShare("a pattern")
	case c.HasWhere:
		return refuseInShare("WHERE")
	case c.Blocking:
		return refuseInShare("an aggregate or a sort")
	case c.Offset > 0:
		return refuseInShare("OFFSET")
	case rd.st.session.tx != nil && rd.st.session.tx.producer != nil:
		return errShareInserts()
	}
	return nil
}

func (rd *read) startShare(r *Result) error {
	q := rd.st.session.queue
	if q != nil && q.result != nil && q.result.ended {
		if _, _, err := q.result.Next(r.ctx); unlessEOF(err) != nil {
			return err
		}
	}
	if q != nil && (q.result != nil || !q.implicit && q.owesAcknowledgement()) {
		return sqlerr.TxState.New("the share group's last result is still open, or has messages that are not settled").
			WithHint("CALL Acknowledge() first")
	}
	q, err := rd.st.joinQueue(r.ctx, rd.table.Topics)
	if err != nil {
		return err
	}
	q.rewind()
	if rd.st.session.tx != nil {
		rd.st.session.tx.readsShare = true
	}
	q.result, q.implicit = r, rd.st.cfg.ImplicitAcks
	s := &shareSource{st: rd.st, table: rd.table, queue: q, result: r, idle: rd.st.cfg.IdleTimeout}
	s.worker = rd.task().NewWorker()
	if !rd.st.cfg.IsSet("IdleTimeout") {
		s.idle = defaultShareIdle
	}
	for _, limit := range []time.Duration{rd.st.cfg.ReadDuration, rd.st.cfg.MaxReadTime} {
		if limit > 0 && limit != config.Forever {
			s.deadline = earlier(s.deadline, time.Now().Add(limit))
		}
	}
	r.source, r.tracker, r.refusal = s, q, errShareCommit()
	return nil
}

// joinQueue returns the session's place in the statement's share group.
func (st *statement) joinQueue(ctx context.Context, topics []string) (*shareQueue, error) {
	spec := sharegroup.Spec{
		Group: st.cfg.ConsumerGroupID, ClientID: st.cfg.ClientID, Topics: topics, TopicIDs: st.view.TopicIDs(),
		Isolation: sharegroup.IsolationOf(&st.cfg), Notice: st.session.warn,
	}
	if st.session.queue != nil && st.session.queue.share.Serves(spec) {
		return st.session.queue, nil
	}
	st.session.closeQueue()
	share, err := st.db.shareGroups.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	st.session.queue = &shareQueue{share: share, group: spec.Group, topics: topics}
	return st.session.queue, nil
}

// earlier treats the zero time as never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// NeedsAcknowledge reports whether a statement, if it ran now, would take
// messages of a share group that only CALL Acknowledge settles. It contacts no
// broker, and leaves it to Run to say what is wrong with the statement.
func (s *Session) NeedsAcknowledge(parsed *sqlparse.Statement, args []batch.Value) bool {
	query, _ := parsed.Body.(*sqlparse.Query)
	if insert, ok := parsed.Body.(*sqlparse.Insert); ok {
		query = insert.Source
	}
	if !mayReadTopic(query) {
		return false
	}
	cfg, valid := s.configFor(parsed, args)
	return valid && cfg.Share && !cfg.ImplicitAcks && cfg.ConsumerGroupID != ""
}

// mayReadTopic looks through the subqueries that could be flattened. q may be nil.
func mayReadTopic(q *sqlparse.Query) bool {
	switch {
	case q == nil:
		return false
	case q.Select == nil:
		return mayReadTopic(q.Inner)
	case len(q.Select.From) != 1:
		return false
	}
	from := q.Select.From[0]
	return from.Table != nil && systemTable(from.Table) == nil || mayReadTopic(from.Query)
}
