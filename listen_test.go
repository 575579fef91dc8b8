package kafkasql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// listening is a Listen whose handler waits for the test to answer each batch.
type listening struct {
	*rig
	batches chan *kafkasql.Batch
	answers chan error
	cancel  context.CancelFunc
	done    chan error
}

func (r *rig) listen(db *sql.DB, query string, opts kafkasql.ListenOptions) *listening {
	ctx, cancel := context.WithCancel(context.Background())
	l := &listening{rig: r, batches: make(chan *kafkasql.Batch), answers: make(chan error), cancel: cancel, done: make(chan error, 1)}
	over := r.t.Context().Done()
	go func() {
		defer close(l.done)
		l.done <- kafkasql.Listen(ctx, db, query, opts, func(_ context.Context, b *kafkasql.Batch) error {
			select {
			case l.batches <- b:
			case <-over:
			}
			select {
			case err := <-l.answers:
				return err
			case <-over:
				return nil
			}
		})
	}()
	r.t.Cleanup(func() {
		cancel()
		for range l.done {
			continue
		}
	})
	return l
}

func (l *listening) next() *kafkasql.Batch {
	l.t.Helper()
	select {
	case b := <-l.batches:
		return b
	case err := <-l.done:
		l.t.Fatalf("Listen ended: %v", err)
	case <-time.After(testkit.Patience):
		l.t.Fatal("no batch came")
	}
	return nil
}

// expect takes a batch and leaves the handler waiting.
func (l *listening) expect(want string) {
	l.t.Helper()
	if got := fmt.Sprint(l.next().Rows); got != want {
		l.t.Errorf("the batch is %s, want %s", got, want)
	}
}

func (l *listening) handle(want string, answer error) {
	l.t.Helper()
	l.expect(want)
	l.answers <- answer
}

func (l *listening) stop() {
	l.t.Helper()
	l.cancel()
	l.ok(<-l.done)
}

var errHandler = errors.New("the handler failed")

// byCount gives batches that only their size can end.
func byCount(n int) kafkasql.ListenOptions {
	return kafkasql.ListenOptions{BatchSize: n, BatchDuration: time.Hour, Backoff: time.Millisecond}
}

func TestListenCommitsOnSuccessAndRedelivers(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 7)...)
	group, inGroup := r.group()
	db := r.open(inGroup)
	l := r.listen(db, "SELECT n FROM "+topic, byCount(3))
	l.handle("[[0] [1] [2]]", errHandler)
	l.handle("[[0] [1] [2]]", nil)
	l.expect("[[3] [4] [5]]")
	r.committed(group, topic, 3)
	l.cancel()
	l.answers <- nil
	l.stop()
	r.committed(group, topic, 6)

	l = r.listen(db, "SELECT n FROM "+topic+" WHERE n <> ?", kafkasql.ListenOptions{Args: []any{7}, BatchDuration: 10 * time.Millisecond})
	l.handle("[[6]]", nil)
	r.Send(topic, 0, `{"n":7}`)
	testkit.Eventually(t, "the commit of a dropped row", func() bool { return r.Committed(group, topic)[0] == 8 })
	l.stop()
}

func TestListenGivesUpAndCommitsOnRead(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 2)...)
	group, inGroup := r.group()
	db, opts := r.open(inGroup), byCount(1)
	opts.MaxAttempts = 2
	l := r.listen(db, "SELECT n FROM "+topic, opts)
	l.handle("[[0]]", errHandler)
	l.handle("[[0]]", errHandler)
	if err := <-l.done; !errors.Is(err, errHandler) {
		t.Errorf("Listen returned %v", err)
	}
	r.committed(group, topic, 0)

	opts.CommitOnRead = true
	l = r.listen(db, "SELECT n FROM "+topic, opts)
	l.expect("[[0]]")
	r.committed(group, topic, 1)
	l.answers <- errHandler
	l.handle("[[1]]", nil)
	l.stop()
}

func TestListenRefusesWhatItCannotCommit(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"n":0}`)
	_, inGroup := r.group()
	refused := func(db *sql.DB, query, part string) {
		t.Helper()
		r.is(<-r.listen(db, query, byCount(1)).done, nil, part)
	}
	refused(r.open(), "SELECT n FROM "+topic, "ConsumerGroupId")
	db := r.open(inGroup)
	refused(db, "SELECT count(*) FROM "+topic, "in the handler")
	refused(db, "SELECT n FROM "+topic+" OFFSET 1", "OFFSET")
	refused(db, "SELECT 1", "no topic")
	refused(db, "CALL CommitOffset()", "SELECT")
}

func TestListenStopsAtABadMessage(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"n":0}`, `{"n":1}`, `{"n`, `{"n":3}`, `{"n":4}`)
	group, inGroup := r.group()
	l := r.listen(r.open(inGroup), "SELECT n FROM "+topic, byCount(9))
	l.handle("[[0] [1]]", nil)
	r.is(<-l.done, kafkasql.ErrBadMessage, "offset 2")
	r.committed(group, topic, 2)
}

func TestListenFollowsNewTopicsAndFields(t *testing.T) {
	r := newRig(t)
	prefix := r.Name("events")
	_, inGroup := r.group()
	l := r.listen(r.open(inGroup), "SELECT * FROM topics(pattern => '"+prefix+"-.*')", byCount(1))
	field := func(name string, want int64) {
		t.Helper()
		b := l.next()
		if i := slices.Index(b.Columns, name); i < 0 || b.Rows[0][i] != want {
			t.Errorf("the batch is %v, want %s = %d", b, name, want)
		}
		l.answers <- nil
	}
	first := r.NamedTopic(prefix+"-a", 1)
	r.Send(first, 0, `{"a":1}`)
	field("a", 1)
	r.Send(first, 0, `{"a":2,"b":3}`)
	field("b", 3)
	r.Send(r.NamedTopic(prefix+"-b", 1), 0, `{"c":4}`)
	field("c", 4)
	l.stop()
}

func TestSingletonHasOneActiveListener(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(2)
	r.Send(topic, 0, `{"n":0}`)
	group, inGroup := r.group()
	db := r.open(inGroup, "Singleton=true")
	active := r.listen(db, "SELECT n FROM "+topic, byCount(1))
	active.handle("[[0]]", nil)
	standby := r.listen(db, "SELECT n FROM "+topic, byCount(1))
	testkit.Eventually(t, "two members", func() bool {
		groups, err := r.Admin.DescribeGroups(context.Background(), group)
		return err == nil && groups[group].State == "Stable" && len(groups[group].Members) == 2
	})
	for p := range int32(2) {
		r.Send(topic, p, `{"n":1}`)
		active.handle("[[1]]", nil)
	}
	active.stop()
	r.Send(topic, 1, `{"n":2}`)
	standby.handle("[[2]]", nil)
	standby.stop()
}

// otherDriver prepares whatever it is given, and notes it. It can run nothing.
type otherDriver struct {
	driver.Conn
	prepared []string
}

func (d *otherDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (d *otherDriver) Open(string) (driver.Conn, error)             { return d, nil }
func (d *otherDriver) Driver() driver.Driver                        { return d }
func (d *otherDriver) Close() error                                 { return nil }

func (d *otherDriver) Prepare(query string) (driver.Stmt, error) {
	d.prepared = append(d.prepared, query)
	return unrunnable{}, nil
}

type unrunnable struct{ driver.Stmt }

func (unrunnable) Close() error { return nil }

func TestListenRunsNothingOnAnotherDriver(t *testing.T) {
	r, other := &rig{t: t}, &otherDriver{}
	db := sql.OpenDB(other)
	defer db.Close()
	r.is(<-r.listen(db, "SELECT n FROM orders", byCount(1)).done, kafkasql.ErrInvalidArgument, "kafka driver", "otherDriver")
	if !slices.Equal(other.prepared, []string{"SELECT 1"}) || db.Stats().InUse != 0 {
		t.Errorf("prepared %q, and %d connections are in use", other.prepared, db.Stats().InUse)
	}
}
