//go:build interop && unix

package faults

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

const mixedPartitions = 4

// mixedGroup is a group that has, or is about to have, a Java member with
// group.protocol=consumer. Each partition of its topic has one row.
type mixedGroup struct {
	*testkit.Kit
	topic, output, name string
	java                *javaMember
}

func newMixedGroup(kit *testkit.Kit) *mixedGroup {
	g := &mixedGroup{Kit: kit, topic: kit.Topic(mixedPartitions), output: kit.Topic(1), name: kit.Name("mixed")}
	for p := range int32(mixedPartitions) {
		kit.Send(g.topic, p, fmt.Sprintf(`{"n":%d}`, p))
	}
	return g
}

// inviteJava starts one process for all the groups, as that takes seconds.
func inviteJava(t *testing.T, groups ...*mixedGroup) {
	var jobs []string
	for _, g := range groups {
		jobs = append(jobs, g.name+":"+g.topic)
	}
	java := startJava(t, groups[0].Brokers, jobs...)
	for _, g := range groups {
		g.java = java
	}
}

func (g *mixedGroup) open(t *testing.T, properties ...string) *sql.DB {
	return open(t, g.DSN(append(properties, "ConsumerGroupId="+g.name)...))
}

func (g *mixedGroup) conn(t *testing.T, properties ...string) *sql.Conn {
	conn, err := g.open(t, properties...).Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// read returns the partitions that a plain SELECT gives rows of.
func (g *mixedGroup) read(t *testing.T, q testkit.Querier) []string {
	t.Helper()
	return slices.Sorted(slices.Values(testkit.Rows(t, q, "SELECT n FROM "+g.topic)))
}

// wantOtherHalf checks that the partitions are just those that Java does not have.
func (g *mixedGroup) wantOtherHalf(t *testing.T, ours []string) {
	t.Helper()
	all := slices.Clone(ours)
	for _, p := range g.java.await(t, g.name, mixedPartitions/2) {
		all = append(all, fmt.Sprint(p))
	}
	slices.Sort(all)
	if strings.Join(all, " ") != "0 1 2 3" {
		t.Errorf("read %v, and with Java's partitions that makes %v", ours, all)
	}
}

// stage begins a transaction that writes a row.
func (g *mixedGroup) stage(t *testing.T, conn *sql.Conn) *sql.Tx {
	tx, err := conn.BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tx.Rollback() })
	testkit.Rows(t, tx, "INSERT INTO "+g.output+" (n) VALUES (1)")
	return tx
}

func (g *mixedGroup) wantDone(t *testing.T, commits, rows int) {
	t.Helper()
	moved := 0
	for _, offset := range g.Committed(g.name, g.topic) {
		moved += int(offset)
	}
	written := testkit.Rows(t, open(t, g.DSN()), "SELECT _offset FROM "+g.output)
	if moved != commits || len(written) != rows {
		t.Errorf("%d messages are committed and %d rows written, want %d and %d", moved, len(written), commits, rows)
	}
}

func wantCause(t *testing.T, err, cause error, part string) {
	t.Helper()
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %v with %q", err, cause, part)
	}
}

func TestJoiningAJavaMemberOfTheNewProtocol(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T, *mixedGroup){
		"an outsider's transaction is refused": func(t *testing.T, g *mixedGroup) {
			tx := g.stage(t, g.conn(t))
			testkit.Rows(t, tx, "SELECT count(*) FROM "+g.topic)
			testkit.Rows(t, tx, "CALL CommitOffset()")
			wantCause(t, tx.Commit(), kafkasql.ErrCannotCommit, "active members")
			_, err := g.open(t).ExecContext(t.Context(), "CALL SeekOffset(?, 'Latest')", g.topic)
			wantCause(t, err, kafkasql.ErrCannotCommit, "active members")
			g.wantDone(t, 0, 0)
		},
		"a SELECT gets its share": func(t *testing.T, g *mixedGroup) {
			conn := g.conn(t)
			g.wantOtherHalf(t, g.read(t, conn))
			testkit.Rows(t, conn, "CALL CommitOffset()")
			g.wantDone(t, 2, 0)
		},
		"a member's transaction commits": func(t *testing.T, g *mixedGroup) {
			tx := g.stage(t, g.conn(t))
			g.wantOtherHalf(t, g.read(t, tx))
			testkit.Rows(t, tx, "CALL CommitOffset()")
			if err := tx.Commit(); err != nil {
				t.Fatal(err)
			}
			g.wantDone(t, 2, 1)
		},
		"Listen gets its share": func(t *testing.T, g *mixedGroup) {
			ctx, stop := context.WithTimeout(t.Context(), testkit.Patience)
			defer stop()
			var heard []string
			err := kafkasql.Listen(ctx, g.open(t), "SELECT n FROM "+g.topic, kafkasql.ListenOptions{BatchSize: 2}, func(_ context.Context, b *kafkasql.Batch) error {
				for _, row := range b.Rows {
					heard = append(heard, fmt.Sprint(row[0]))
				}
				if len(heard) >= 2 {
					g.wantOtherHalf(t, heard)
					stop()
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
			g.wantDone(t, 2, 0)
		},
		"Singleton is refused": func(t *testing.T, g *mixedGroup) {
			_, err := testkit.TryRows(t.Context(), g.conn(t, "Singleton=true"), "SELECT n FROM "+g.topic)
			wantCause(t, err, kafkasql.ErrUnsupported, "group.protocol=consumer")
			g.java.await(t, g.name, mixedPartitions)
		},
		"a lease outlasts generations that are skipped": skipGenerations,
	}
	kit := testkit.Real(t)
	var groups []*mixedGroup
	for name, test := range cases {
		g := newMixedGroup(kit)
		groups = append(groups, g)
		t.Run(name, func(t *testing.T) {
			t.Parallel() // waits until Java has been started, below
			g.java.await(t, g.name, mixedPartitions)
			test(t, g)
		})
	}
	inviteJava(t, groups...)
}

// skipGenerations has members of another topic come while we send few heartbeats.
// None of our partitions moves, so what was read before can still be committed.
func skipGenerations(t *testing.T, g *mixedGroup) {
	conn := g.conn(t, `ConsumerProperties="heartbeat.interval.ms=2000"`, "ClientId=ours")
	g.wantOtherHalf(t, g.read(t, conn))
	other := g.Topic(1)
	for range 3 {
		g.NewClient(kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(other), kgo.ServerSideBalancer())
	}
	testkit.Eventually(t, "all five members are in step", func() bool {
		described, err := g.Admin.DescribeConsumerGroups(t.Context(), g.name)
		return err == nil && len(described[g.name].Members) == 5 && described[g.name].State == "Stable"
	})
	testkit.Rows(t, conn, "CALL CommitOffset()")
	g.wantDone(t, 2, 0)
}

func TestAJavaMemberOfTheNewProtocolJoinsUs(t *testing.T) {
	t.Parallel()
	kit := testkit.Real(t)
	plain, inTx, single := newMixedGroup(kit), newMixedGroup(kit), newMixedGroup(kit)
	plainConn, singleConn := plain.conn(t), single.conn(t, "Singleton=true")
	tx := inTx.stage(t, inTx.conn(t))
	plain.read(t, plainConn)
	single.read(t, singleConn)
	inTx.read(t, tx)
	testkit.Rows(t, tx, "CALL CommitOffset()")
	inviteJava(t, plain, inTx, single)

	// A commit leaves alone the partitions that Java has taken.
	plain.java.await(t, plain.name, mixedPartitions/2)
	_, err := plainConn.ExecContext(t.Context(), "CALL CommitOffset()")
	wantCause(t, err, kafkasql.ErrPartitionLost, "partition")
	plain.wantDone(t, 2, 0)

	inTx.java.await(t, inTx.name, mixedPartitions/2)
	wantCause(t, tx.Commit(), kafkasql.ErrPartitionLost, "rolled back")
	inTx.wantDone(t, 0, 0)

	// As with any member that shares in another way, it is the newcomer that is refused.
	testkit.Eventually(t, "the broker turns Java away", func() bool {
		_, failure := single.java.state(single.name)
		return strings.Contains(failure, "custom assignor")
	})
	if got := single.read(t, singleConn); len(got) != mixedPartitions {
		t.Errorf("the Singleton read %v", got)
	}

	// When Java leaves, the group is a classic one again.
	plain.java.leave()
	testkit.Eventually(t, "Java's partitions come back", func() bool { return len(plain.read(t, plainConn)) == 2 })
	testkit.Rows(t, plainConn, "CALL CommitOffset()")
	plain.wantDone(t, 4, 0)
}
