package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
)

// ErrNewColumns is what Next gives, once, in place of the first row with other columns.
// Only a result that is Flexible does so.
var ErrNewColumns = errors.New("the result has new columns")

// StaleStatement is PostgreSQL's message for a result whose types are no longer those
// described. Drivers know it, and prepare their statement again.
const StaleStatement = "cached plan must not change result type"

// maxPasses stops a statement whose tables never settle.
const maxPasses = 20

var errOtherBackEnd = sqlerr.Unsupported.New("with that type the statement needs another executor")

// backEnd runs one plan of a query that reads topics.
type backEnd interface {
	// again makes the plan the source of a result, over the window of an earlier one.
	again(r *Result, earlier backEnd) error
}

// continuer is a source that can go on from a message by another plan.
type continuer interface {
	Continue(task *scan.Task, at kafka.Commit)
}

// following is what a result needs to follow its tables, when a message changes a column.
//
// Until a row has been handed over, the query is planned again and gives only the right
// answer. After that it goes on from the message, if the rows before stay right.
type following struct {
	bound   *boundQuery // nil unless topics are read
	backEnd backEnd
	// handed is set once a row has been taken, and settled once the caller has the columns.
	handed, settled bool
	// flexible says that the caller takes new columns at any time, and newColumns that
	// it has yet to be told of some.
	flexible, newColumns bool
	// passes counts the changes in a row that the message of the last has made.
	passes int
	last   *table.Change
}

// replanning says how a query is bound again.
type replanning struct {
	fromStart bool
	shapes    map[string]*table.Table
}

// Flexible lets * take new fields after Settle too. Next then tells of them by ErrNewColumns.
func (r *Result) Flexible() { r.flexible = true }

// Settle returns the columns for good, but that their types may still widen outside the
// gateway. Unless the read is live it first waits for a row, which may correct them. Any
// failure but the end of ctx is left to Next.
func (r *Result) Settle(ctx context.Context) ([]batch.Column, error) {
	waits := r.bound != nil && !r.settled && (r.blocking || r.ledger == nil && !r.st.cfg.Share || !r.st.live()) && r.bound.tables.learn()
	for waits && r.err == nil && !r.closed && !r.atEnd() && !r.Ready() {
		// AutoCommit goes on while WHERE drops every row.
		if err := r.commitIfDue(); err != nil {
			_ = r.finish(err) // Next gives it
		} else if err := r.step(ctx); err != nil && r.err == nil {
			return r.columns, err
		}
	}
	r.settled, r.newColumns = true, false
	return r.columns, nil
}

// followFromStart drops a batch that ends with a change, if its rows can still have the
// new types and the result would get that far.
func (r *Result) followFromStart(b *scan.Batch) bool {
	change, ok := errors.AsType[*table.Change](b.Err)
	if !ok || r.handed || b.Start.Resume.Row > 0 || r.left >= 0 && int64(b.Len())-r.skip >= r.left {
		return false
	}
	change.Accept()
	if stream, ok := r.source.(*scan.Stream); ok && (r.left < 0 || r.left > fewRows) {
		stream.Survey()
	}
	r.follow(change, b.Start)
	return true
}

// follow goes on after a change, from a position before its message. A failure becomes
// the result's last batch.
func (r *Result) follow(change *table.Change, at kafka.Commit) {
	var failure *scan.Batch
	if err := r.replan(change, at); err != nil {
		failure = &scan.Batch{Err: err}
	}
	r.locked(func() { r.batch, r.taken, r.counted = failure, 0, 0 })
}

func (r *Result) replan(change *table.Change, at kafka.Commit) (err error) {
	defer sqlerr.Recover(&err)
	st, earlier := r.st, r.bound
	if r.last == nil || r.last.TP != change.TP || r.last.Offset != change.Offset {
		r.passes = 0
	}
	r.passes, r.last = r.passes+1, change
	if r.passes > maxPasses {
		return sqlerr.Limit.New("the columns of %q keep changing", change.Topic).WithHint("declare them in a schema file")
	}
	// An INSERT can give back the rows that it has taken, until it sends some.
	unwritten := st.copying() != nil && st.copying().sent == 0
	how := &replanning{fromStart: !st.cfg.Share && (!r.handed || unwritten)}
	if r.settled && !r.flexible {
		how.shapes = map[string]*table.Table{}
		for _, t := range earlier.tables.topics {
			how.shapes[t.Key()] = t
		}
		if change.NewField != "" {
			st.tellOfNewField(change.Topic, change.NewField)
		}
	}
	st.cfg.Window = earlier.window // so that each table has the scope, and the snapshot, that it had
	bound, err := st.bindQuery(r.ctx, earlier.query, how)
	if err != nil {
		return explainChange(err, change)
	}
	p, err := st.planBound(r.ctx, bound)
	if err != nil {
		return explainChange(err, change)
	}
	if err := r.adopt(p, change, at, how.fromStart); err != nil {
		p.free()
		return err
	}
	earlier.free()
	r.newColumns = r.flexible && (st.consumer != nil || !slices.EqualFunc(r.columns, p.columns, batch.Column.Like))
	r.bound, r.backEnd, r.columns = bound, p.backEnd, p.columns
	return nil
}

// explainChange adds the message that has made a statement invalid.
func explainChange(err error, change *table.Change) error {
	if _, ours := errors.AsType[*sqlerr.Error](err); !ours || change.Column == "" {
		return err
	}
	e := sqlerr.From(err, sqlerr.Internal)
	if e.Topic != "" {
		return e
	}
	hint := "to leave such messages out, add WITH (OnBadMessage = Skip)"
	if change.WasNull {
		hint = "it had only been null; to read it as text, add WITH (" + schema.ColumnsClause([]schema.Column{{Name: change.Column, Type: batch.Text}}) + ")"
	}
	if e.Hint != "" {
		hint = e.Hint + "; " + hint
	}
	return e.In(change.Topic, change.Partition, change.Offset).WithHint("%s", hint)
}

// adopt makes a new plan the result's source.
func (r *Result) adopt(p *prepared, change *table.Change, at kafka.Commit, fromStart bool) error {
	retyped := retypedColumns(r.bound, p.bound)
	refuse := func(e *sqlerr.Error) error {
		return e.In(change.Topic, change.Partition, change.Offset).WithHint("to have that from the first row, add WITH (%s)", p.bound.columnsClause())
	}
	if r.settled && r.st.session.client != nil && !slices.EqualFunc(r.columns, p.columns, batch.Column.Like) {
		if !r.handed {
			return r.st.stale(p.bound)
		}
		return refuse(sqlerr.TypeMismatch.New("%s, and the client has been told the result's types", retyped))
	}
	rd, isRead := p.backEnd.(*read)
	before, wasRead := r.backEnd.(*read)
	var otherMeaning *plan.Expr
	if isRead && wasRead && !r.blocking {
		otherMeaning = plan.MeansOtherwise(r.bound.tree, p.tree)
		// The rows that WHERE has dropped are worth another look, unless that would repeat a long wait.
		looksAgain := fromStart && !r.handed && retyped != "" && rd.compiled.HasWhere && !r.st.live()
		if otherMeaning == nil && r.bound.tree.Assumed == nil && !looksAgain && !change.Renames {
			rd.takeWindowOf(before)
			r.source.(continuer).Continue(rd.task(), at)
			if retyped != "" && (r.handed || r.settled) {
				r.st.notify("%s at offset %d of %s, and the rows go on with that type; %s gives it to all of them",
					retyped, change.Offset, kafka.NamePartitions(change.TP), p.bound.columnsClause())
			}
			return nil
		}
	}
	switch {
	case !fromStart && otherMeaning != nil:
		return refuse(sqlerr.TypeMismatch.New("%s, which would change the meaning of the rows before", retyped).At(int(otherMeaning.Pos)))
	case !fromStart && change.Renames:
		return sqlerr.TypeMismatch.New("another field has taken the name %q after rows were handed over", change.Column).
			In(change.Topic, change.Partition, change.Offset).WithHint("give each of the two a name in a schema file")
	case !fromStart:
		return refuse(sqlerr.TypeMismatch.New("%s after rows were handed over, and this statement cannot go on from there", cmp.Or(retyped, "the table has a new column")))
	case p.backEnd == nil:
		return refuse(sqlerr.From(errOtherBackEnd, sqlerr.Unsupported))
	}
	if r.handed {
		r.st.copying().records, r.handed = nil, false
		r.st.record.rows.Store(0)
	}
	r.source.Close()
	r.source = &fixedSource{}
	r.st.record.progress.Skipped.Store(0)
	err := p.backEnd.again(r, r.backEnd)
	if errors.Is(err, errOtherBackEnd) {
		return refuse(sqlerr.From(err, sqlerr.Unsupported))
	}
	return err
}
