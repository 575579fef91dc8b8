package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// shareQueue is a session's place in a share group.
//
// A message stays in held from its acquisition until it is settled. It is
// accepted only when its last row has been handed over. What a LIMIT leaves
// unread stays for the session's next SELECT, since a release would use up one
// of the message's delivery attempts.
type shareQueue struct {
	share    *sharegroup.Member
	group    string
	topics   []string
	implicit bool
	served   bool    // a message has been acquired
	result   *Result // the one being read, or nil
	held     []*heldMessage

	batchRows int     // the size of Listen's batches, or 0
	rowsEach  float64 // the rows of a usual message; 0 until known
}

// heldMessage has a position of its own, since a bulk message has many rows.
type heldMessage struct {
	id            sharegroup.MessageID
	message       records.Message
	taken, handed kafka.Commit
}

func (h *heldMessage) complete() bool { return h.handed.Offset > h.id.Offset }
func (h *heldMessage) begun() bool    { return h.complete() || h.handed.Resume.Row > 0 }

func (s *Session) closeQueue() {
	if s.queue == nil {
		return
	}
	if r := s.queue.result; r != nil {
		if err := r.Close(); err != nil {
			s.warn(err.Error())
		}
	}
	if n := countFunc(s.queue.held, (*heldMessage).begun); n > 0 {
		s.warn(fmt.Sprintf("share group %q gets back %d messages that were read and not accepted, and gives a message up after a few deliveries; "+
			"read all of a message's rows, and CALL Acknowledge() on the same connection", s.queue.group, n))
	}
	s.queue.share.Close()
	s.queue = nil
}

func (q *shareQueue) poll(ctx context.Context, limit int) error {
	chunks, err := q.share.Poll(ctx, limit)
	for _, chunk := range chunks {
		messages, err := chunk.Messages(new(records.Buffer))
		if err != nil {
			return err
		}
		for _, m := range messages {
			start := kafka.Commit{TP: chunk.TP, Offset: m.Offset}
			q.held = append(q.held, &heldMessage{id: sharegroup.MessageID{TP: chunk.TP, Offset: m.Offset}, message: m, taken: start, handed: start})
			q.served = true
		}
	}
	return err
}

// waiting returns the first message with rows not yet taken, or nil.
func (q *shareQueue) waiting() *heldMessage {
	if i := slices.IndexFunc(q.held, func(h *heldMessage) bool { return h.taken.Offset == h.id.Offset }); i >= 0 {
		return q.held[i]
	}
	return nil
}

func (q *shareQueue) owesAcknowledgement() bool {
	return slices.ContainsFunc(q.held, (*heldMessage).complete)
}

// Take moves within the one message that start is in.
func (q *shareQueue) Take(start, reached kafka.Commit) {
	id := sharegroup.MessageID{TP: start.TP, Offset: start.Offset}
	if i := slices.IndexFunc(q.held, func(h *heldMessage) bool { return h.id == id }); i >= 0 && offsets.Behind(q.held[i].taken, reached) {
		q.held[i].taken = reached
	}
}

// Deliver hands over all that has been taken.
func (q *shareQueue) Deliver() {
	for _, h := range q.held {
		h.handed = h.taken
	}
}

// rewind forgets the rows that were taken and never handed over, so that a later
// result gives them again and does not count them as its own.
func (q *shareQueue) rewind() {
	for _, h := range q.held {
		h.taken = h.handed
	}
}

// settle lets go of the chosen messages even if the broker refuses: they are
// then delivered again.
func (q *shareQueue) settle(ctx context.Context, how sharegroup.AckType, chosen func(*heldMessage) bool) (int, error) {
	var ids []sharegroup.MessageID
	q.held = slices.DeleteFunc(q.held, func(h *heldMessage) bool {
		if !chosen(h) {
			return false
		}
		ids = append(ids, h.id)
		return true
	})
	if len(ids) == 0 {
		return 0, nil
	}
	return len(ids), q.share.Settle(context.WithoutCancel(ctx), how, ids)
}

func (q *shareQueue) acceptImplicit(ctx context.Context) error {
	if !q.implicit {
		return nil
	}
	_, err := q.settle(ctx, sharegroup.Accept, (*heldMessage).complete)
	return err
}

func (q *shareQueue) releaseAll() error {
	_, err := q.settle(context.Background(), sharegroup.Release, func(*heldMessage) bool { return true })
	return err
}

// resultStopped settles what the end of a result decides. In a transaction,
// what moving on would accept waits for the commit. Listen settles for itself.
func (q *shareQueue) resultStopped(r *Result, atEnd bool) error {
	q.result = nil
	if r.st.db.alive.Err() != nil || r.st.listening() {
		return nil
	}
	var err error
	if r.st.session.tx == nil {
		err = q.acceptImplicit(r.ctx)
	}
	if !atEnd {
		_, releaseErr := q.settle(r.ctx, sharegroup.Release, func(h *heldMessage) bool { return !q.implicit || !h.complete() })
		err = joined(err, releaseErr)
	}
	return err
}

// Acknowledge settles messages that have been handed over.
func (st *statement) Acknowledge(ctx context.Context, how sharegroup.AckType, partition int32, offset int64) (int, error) {
	q := st.session.queue
	if q == nil {
		return 0, errNoResult(st.session.client != nil, "acknowledge from a share group")
	}
	if q.implicit {
		return 0, sqlerr.InvalidArgument.New("AcknowledgementMode is Implicit, so moving on accepts").WithHint("set it to Explicit to call Acknowledge")
	}
	// It takes effect at once, so the message would be gone if the INSERT were not.
	if tx := st.session.tx; tx != nil && how != sharegroup.Release {
		if tx.producer != nil {
			return 0, errShareInserts()
		}
		tx.readsShare = true
	}
	if r := q.result; r != nil && !r.deferred {
		r.deliver(true)
	}
	chosen := func(h *heldMessage) bool {
		named := offset < 0 || h.id.Partition == partition && h.id.Offset == offset
		return named && (h.complete() || how != sharegroup.Accept && h.begun())
	}
	if offset >= 0 {
		switch n := countFunc(q.held, chosen); {
		case n == 0:
			return 0, sqlerr.InvalidArgument.New("partition %d, offset %d is not waiting to be settled", partition, offset).
				WithHint("it was settled already, or not all of its rows have been read")
		case n > 1:
			return 0, sqlerr.InvalidArgument.New("partition %d, offset %d is in hand from more than one topic", partition, offset).
				WithHint("acknowledge them together, or read one topic at a time")
		}
	}
	return q.settle(ctx, how, chosen)
}

func countFunc[T any](list []T, match func(T) bool) (n int) {
	for _, x := range list {
		if match(x) {
			n++
		}
	}
	return n
}
