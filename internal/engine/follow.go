package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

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
	waits := r.bound != nil && !r.settled && (r.blocking || r.ledger == nil && !r.st.cfg.Share || !r.st.live()) &&
		slices.ContainsFunc(r.bound.tables.topics, (*table.Table).Learns)
	for waits && r.err == nil && !r.closed && !r.atEnd() && !r.Ready() {
		if err := cmp.Or(r.commitWhileSettling(), r.step(ctx)); err != nil && r.err == nil {
			return r.columns, err
		}
	}
	r.settled, r.newColumns = true, false
	return r.columns, nil
}

// commitWhileSettling keeps AutoCommit going while WHERE drops every row.
func (r *Result) commitWhileSettling() error {
	if err := r.commitIfDue(); err != nil {
		return r.finish(err)
	}
	return nil
}

// followFromStart drops a batch that ends with a change, if its rows can still have the
// new types and the result would get that far.
func (r *Result) followFromStart(b *scan.Batch) bool {
	change, ok := errors.AsType[*table.Change](b.Err)
	if !ok || r.handed || b.Start.Resume.Row > 0 || r.left >= 0 && int64(b.Len())-r.skip >= r.left {
		return false
	}
	r.st.view.Accept(change)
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
	how := &replanning{fromStart: !r.handed && !st.cfg.Share}
	if r.settled && !r.flexible {
		how.shapes = map[string]*table.Table{}
		for _, t := range earlier.tables.topics {
			how.shapes[t.Name] = t
		}
		if change.NewField != "" {
			st.tellOfNewField(change.Topic, change.NewField)
		}
	}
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
	r.newColumns = r.flexible && (st.consumer != nil || !slices.Equal(r.columns, p.columns))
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
	if e.Hint != "" {
		hint = e.Hint + "; " + hint
	}
	return e.In(change.Topic, change.Partition, change.Offset).WithHint("%s", hint)
}

// adopt makes a new plan the result's source.
func (r *Result) adopt(p *prepared, change *table.Change, at kafka.Commit, fromStart bool) error {
	retyped := retypedColumns(r.bound, p.bound)
	refuse := func(e *sqlerr.Error) error {
		return e.In(change.Topic, change.Partition, change.Offset).WithHint("run it again, or for any process add WITH (%s)", p.bound.columnsClause())
	}
	if r.settled && r.st.session.client != nil && !slices.Equal(r.columns, p.columns) {
		if !r.handed {
			return sqlerr.Unsupported.New(StaleStatement).WithHint("%s", staleHint(p.bound.columnsClause()))
		}
		return refuse(sqlerr.TypeMismatch.New("%s, and the client has been told the result's types", retyped))
	}
	rd, isRead := p.backEnd.(*read)
	before, wasRead := r.backEnd.(*read)
	var otherMeaning *plan.Expr
	if isRead && wasRead && !r.blocking {
		if otherMeaning = plan.MeansOtherwise(r.bound.tree, p.tree); otherMeaning == nil && r.bound.tree.Assumed == nil {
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
	case !fromStart:
		return refuse(sqlerr.TypeMismatch.New("%s after rows were handed over, and this statement cannot go on from there", cmp.Or(retyped, "the table has a new column")))
	case p.backEnd == nil:
		return refuse(sqlerr.From(errOtherBackEnd, sqlerr.Unsupported))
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

// usedColumns yields the columns of topics that a query uses.
func (q *boundQuery) usedColumns() iter.Seq2[*table.Table, []int] {
	return func(yield func(*table.Table, []int) bool) {
		for _, use := range q.tree.Scans {
			if t := topicTableOf(use.Table); t != nil && !yield(t, use.Used) {
				return
			}
		}
	}
}

// retypedColumns says which of a query's columns have another type, or is "".
func retypedColumns(before, after *boundQuery) string {
	earlier := map[[2]string]schema.Column{}
	for t, used := range before.usedColumns() {
		for _, i := range used {
			earlier[[2]string{t.Name, t.Columns[i].Name}] = t.Columns[i]
		}
	}
	var changes []string
	for t, used := range after.usedColumns() {
		for _, i := range used {
			now := t.Columns[i]
			if was, ok := earlier[[2]string{t.Name, now.Name}]; ok && was.Type != now.Type {
				changes = append(changes, fmt.Sprintf("column %q became %s", now.Name, now.Type))
			}
		}
	}
	return strings.Join(slices.Compact(changes), " and ")
}

// columnsClause returns the Columns with which any process would plan the query so.
func (q *boundQuery) columnsClause() string {
	columns, _ := schema.ParseColumns(q.tables.st.cfg.Columns) // setting it has checked it
	for t, used := range q.usedColumns() {
		for _, c := range t.Guessed(used) {
			if !slices.ContainsFunc(columns, func(other schema.Column) bool { return strings.EqualFold(other.Name, c.Name) }) {
				columns = append(columns, c)
			}
		}
	}
	if columns == nil {
		return ""
	}
	return schema.ColumnsClause(columns)
}

// StaleError is the error for a result whose columns are not those that were described.
func (r *Result) StaleError() error {
	clause := ""
	if r.bound != nil {
		clause = r.bound.columnsClause()
	}
	return sqlerr.Unsupported.New(StaleStatement).WithHint("%s", staleHint(clause))
}

func staleHint(clause string) string {
	const hint = "the table's columns have changed: prepare the statement again"
	if clause == "" {
		return hint
	}
	return hint + ", or for any process add WITH (" + clause + ")"
}
