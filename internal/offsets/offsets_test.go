package offsets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func at(partition int32, offset int64) kafka.Commit {
	return kafka.Commit{TP: kafka.TP{Topic: "t", Partition: partition}, Offset: offset}
}

func leased(offset int64, lease kafka.Lease) kafka.Commit {
	c := at(0, offset)
	c.Lease = lease
	return c
}

// wantMarks compares marks written as partition:offset, with a + for one that has moved.
func wantMarks(t *testing.T, marks []mark, want string) {
	t.Helper()
	var texts []string
	for _, m := range marks {
		text := fmt.Sprintf("%d:%d", m.Partition, m.Offset)
		if m.moved {
			text += "+"
		}
		texts = append(texts, text)
	}
	slices.Sort(texts)
	if got := strings.Join(texts, " "); got != want {
		t.Errorf("got the marks %q, want %q", got, want)
	}
}

func TestOnlyDeliveredRowsAreCommitted(t *testing.T) {
	l := NewLedger("g", nil, QueryKey{}, []kafka.Commit{at(0, 10), at(1, 20)})
	l.Take(at(0, 10), at(0, 15))
	wantMarks(t, l.marks(false), "0:10 1:20")
	l.Deliver()
	l.Take(at(0, 15), at(0, 18))
	wantMarks(t, l.marks(false), "0:15+ 1:20")

	// A start is new until the group has it.
	wantMarks(t, l.marks(true), "0:15+ 1:20")
	l.settle(commitsOf(l.marks(true)), nil)
	wantMarks(t, l.marks(true), "")

	l.Take(at(0, 10), at(0, 12))
	l.Take(kafka.Commit{}, kafka.Commit{})
	l.Deliver()
	wantMarks(t, l.marks(true), "0:18+")
}

func TestBehind(t *testing.T) {
	within := func(row int64, fingerprint string) kafka.Commit {
		return kafka.Commit{Offset: 5, Resume: kafka.Resume{Row: row, Fingerprint: fingerprint}}
	}
	for _, c := range []struct {
		name string
		a, b kafka.Commit
		want bool
	}{
		{"the same", within(2, "x"), within(2, "x"), false},
		{"a later row", within(2, "x"), within(3, "x"), true},
		{"an earlier row", within(3, "x"), within(2, "x"), false},
		{"the next message", within(3, "x"), kafka.Commit{Offset: 6}, true},
		{"the message's start", within(3, "x"), kafka.Commit{Offset: 5}, false},
		{"split another way", within(3, "x"), within(1, "y"), true},
		{"after the log was cut", kafka.Commit{Offset: 9}, kafka.Commit{Offset: 4, Rewinds: 1}, true},
	} {
		if got := Behind(c.a, c.b); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestARegainedPartitionReportsItsLostRowsOnce(t *testing.T) {
	l := NewLedger("g", nil, QueryKey{}, nil)
	l.Take(leased(1, 1), leased(5, 1))
	l.Deliver()
	l.Take(leased(3, 2), leased(3, 2))
	wantMarks(t, l.marks(false), "0:3 0:5+")

	// A commit under the old lease says nothing of the new one.
	l.settle([]kafka.Commit{leased(5, 1)}, nil)
	wantMarks(t, l.marks(true), "0:3 0:5+")

	lost := []mark{{leased(5, 1), true}}
	if err := lostError("g", lost, ""); !errors.Is(err, sqlerr.PartitionLost) {
		t.Errorf("lost with rows: %v", err)
	}
	if err := lostError("g", []mark{{leased(5, 1), false}}, ""); err != nil {
		t.Errorf("lost without rows: %v", err)
	}
	l.settle(nil, lost)
	wantMarks(t, l.marks(false), "0:3")
}

func TestARecreatedTopicStartsAfresh(t *testing.T) {
	l := NewLedger("g", nil, QueryKey{}, []kafka.Commit{at(0, 50)})
	start := at(0, 0)
	start.Origin.TopicID[0] = 1
	l.Take(start, start)
	wantMarks(t, l.marks(false), "0:0")
}

func TestWhichCommitsOfTheOwnGroupApply(t *testing.T) {
	g, tp := NewOwnGroup(), at(0, 0).TP
	first, second := QueryKey{1}, QueryKey{2}
	held := positions{}
	check := func(name string, query QueryKey, held positions, anyCommit bool, want int64) {
		t.Helper()
		if got := g.starts(query, held, anyCommit)[tp].Offset; got != want {
			t.Errorf("%s starts at %d, want %d", name, got, want)
		}
	}
	g.apply(move{first, held, []kafka.Commit{at(0, 7)}})
	check("the query, on another connection", first, nil, false, 7)
	check("another query on the connection", second, held, false, 7)
	check("another query elsewhere", second, nil, false, 0)
	check("one that takes any commit", second, nil, true, 7)

	g.apply(move{QueryKey{}, positions{}, []kafka.Commit{at(0, 3)}})
	check("the query, after an offset by name", first, held, false, 3)
	check("another query, after it", second, nil, false, 3)
}

// staging returns a committer in a transaction, which needs no broker.
func staging() *Committer {
	c := NewCommitter(nil, NewOwnGroup(), func(*consumergroup.Member) bool { return false })
	c.Begin()
	return c
}

func stage(ctx context.Context, c *Committer, start, reached kafka.Commit) error {
	l := NewLedger(c.OwnID(), nil, QueryKey{1}, nil)
	l.Take(start, reached)
	l.Deliver()
	_, err := c.Commit(ctx, l, "", "")
	return err
}

func TestStagedOffsetsCountOnlyOnceSent(t *testing.T) {
	for _, c := range []struct {
		name    string
		outcome error
		offset  int64
		unsure  int
	}{
		{"committed", nil, 4, 0},
		{"refused", sqlerr.Broker.New("no"), 0, 0},
		{"unknown", sqlerr.OutcomeUnknown.New("perhaps"), 0, 1},
	} {
		committer, tp := staging(), at(0, 0).TP
		if err := stage(t.Context(), committer, at(0, 0), at(0, 4)); err != nil {
			t.Fatal(err)
		}
		if staged := committer.Staged()[committer.OwnID()][tp]; staged.Offset != 4 {
			t.Errorf("%s: staged %v", c.name, staged)
		}
		var sent []consumergroup.GroupCommit
		err := committer.CommitStaged(t.Context(), func(commits []consumergroup.GroupCommit) error {
			sent = commits
			return c.outcome
		})
		if !errors.Is(err, c.outcome) || len(sent) != 1 || sent[0].Commits[0].Offset != 4 {
			t.Errorf("%s: sent %v, and got %v", c.name, sent, err)
		}
		own := committer.own
		if got := own.starts(QueryKey{1}, nil, false)[tp].Offset; got != c.offset || len(own.unsure) != c.unsure {
			t.Errorf("%s: the query starts at %d, with %d unsure", c.name, got, len(own.unsure))
		}
	}
}

func TestTwoLeasesOfAPartitionDoomATransaction(t *testing.T) {
	c := staging()
	if err := stage(t.Context(), c, leased(0, 1), leased(4, 1)); err != nil || c.Doomed() {
		t.Fatalf("the first lease: %v", err)
	}
	if err := stage(t.Context(), c, leased(4, 2), leased(6, 2)); !errors.Is(err, sqlerr.PartitionLost) || !c.Doomed() {
		t.Errorf("the second lease: %v", err)
	}
	c.End()
	if c.Doomed() || c.Staged() != nil {
		t.Error("the transaction has outlived its end")
	}
}
