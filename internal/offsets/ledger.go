// Package offsets knows which rows have been handed over, and so what may be
// committed. A commit never passes a row that the caller has not had.
//
// A Ledger follows one read. A Committer commits ledgers for one connection, at
// once or with its transaction. An OwnGroup stands in for a ConsumerGroupId.
package offsets

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Tracker follows a caller through the messages. Rows are first taken, and count
// as handed over only once they are delivered.
type Tracker interface {
	// Take notes that the rows between two positions of a partition have been taken.
	Take(start, reached kafka.Commit)
	// Deliver hands over all that has been taken.
	Deliver()
}

// Ledger is the Tracker of a read that can be committed. Any goroutine may use it.
//
// In every partition, committed <= handed <= taken, and only handed is ever
// committed. All three have the lease and the topic id under which their rows
// were read: with another lease or id, the partition starts afresh.
type Ledger struct {
	Group  string
	Member *consumergroup.Member // nil when the read did not join
	query  QueryKey

	// committing makes commits take turns, so that none overtakes a later one.
	committing sync.Mutex

	mu     sync.Mutex
	places map[kafka.TP]*place
	// regained holds the old places of partitions that were lost, with rows not
	// committed, and then assigned again. The next commit reports them as lost.
	regained []kafka.Commit
}

type place struct {
	committed, handed, taken kafka.Commit
	// anchored is set once the group has any commit of ours for the partition.
	anchored bool
}

// mark is an offset to commit. It has moved if rows lie between it and the commit before.
type mark struct {
	kafka.Commit
	moved bool
}

// NewLedger returns the ledger of a read that begins at starts.
func NewLedger(group string, member *consumergroup.Member, query QueryKey, starts []kafka.Commit) *Ledger {
	l := &Ledger{Group: group, Member: member, query: query, places: map[kafka.TP]*place{}}
	for _, start := range starts {
		l.Take(start, start)
	}
	return l
}

// Take never moves a position back. It ignores computed rows, which have none.
func (l *Ledger) Take(start, reached kafka.Commit) {
	if start.Topic == "" {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.places[start.TP]
	if p == nil || !sameRead(p.taken, start) {
		if p != nil && p.taken.Lease != start.Lease && p.taken != p.committed {
			l.regained = append(l.regained, p.taken)
		}
		start.Metadata = ""
		p = &place{committed: start, handed: start, taken: start}
		l.places[start.TP] = p
	}
	if Behind(p.taken, reached) {
		p.taken = reached
	}
}

func sameRead(a, b kafka.Commit) bool {
	return a.Lease == b.Lease && a.Origin.TopicID == b.Origin.TopicID
}

// Behind reports that a read comes to position a before b. That also holds when a
// is in a message that was split another way, since it is read again from its start.
func Behind(a, b kafka.Commit) bool {
	if a.Rewinds != b.Rewinds {
		return a.Rewinds < b.Rewinds
	}
	if a.Offset != b.Offset {
		return a.Offset < b.Offset
	}
	return a.Resume.Row < b.Resume.Row || b.Resume.Row > 0 && a.Resume.Fingerprint != b.Resume.Fingerprint
}

// Deliver hands over all that has been taken.
func (l *Ledger) Deliver() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.places {
		p.handed = p.taken
	}
}

// Covers reports that the read has a partition of the topic.
func (l *Ledger) Covers(topic string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for tp := range l.places {
		if tp.Topic == topic {
			return true
		}
	}
	return false
}

// Positions returns how far each partition has been handed over.
func (l *Ledger) Positions() []kafka.Commit {
	l.mu.Lock()
	defer l.mu.Unlock()
	positions := make([]kafka.Commit, 0, len(l.places))
	for _, p := range l.places {
		positions = append(positions, p.handed)
	}
	slices.SortFunc(positions, func(a, b kafka.Commit) int { return kafka.CompareTPs(a.TP, b.TP) })
	return positions
}

// marks returns what a commit would hold: every partition, or with onlyNew
// those whose position the group does not have yet.
func (l *Ledger) marks(onlyNew bool) []mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	var marks []mark
	for _, p := range l.places {
		if moved := p.handed != p.committed; moved || !onlyNew || !p.anchored {
			marks = append(marks, mark{p.handed, moved})
		}
	}
	for _, old := range l.regained {
		marks = append(marks, mark{old, true})
	}
	return marks
}

// settle notes the commits that were made, and forgets the partitions now lost.
func (l *Ledger) settle(done []kafka.Commit, lost []mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range done {
		if p := l.places[c.TP]; p != nil && sameRead(p.committed, c) {
			c.Metadata = ""
			p.committed, p.anchored = c, true
		}
	}
	gone := map[kafka.Commit]bool{}
	for _, m := range lost {
		gone[kafka.Commit{TP: m.TP, Lease: m.Lease}] = true
	}
	isGone := func(c kafka.Commit) bool { return gone[kafka.Commit{TP: c.TP, Lease: c.Lease}] }
	maps.DeleteFunc(l.places, func(_ kafka.TP, p *place) bool { return isGone(p.taken) })
	l.regained = slices.DeleteFunc(l.regained, isGone)
}

// splitOwned parts the marks that the member can still commit from the others.
func splitOwned(member *consumergroup.Member, marks []mark) (owned, lost []mark) {
	for _, m := range marks {
		if member == nil || member.Owns(m.TP, m.Lease) {
			owned = append(owned, m)
		} else {
			lost = append(lost, m)
		}
	}
	return owned, lost
}

// lostError is nil unless one of the lost partitions had rows to commit.
func lostError(group string, lost []mark, hint string) error {
	var names []string
	for _, m := range lost {
		if m.moved {
			names = append(names, fmt.Sprintf("%s[%d]", m.Topic, m.Partition))
		}
	}
	if names == nil {
		return nil
	}
	slices.Sort(names)
	return sqlerr.PartitionLost.New("a rebalance of group %q took %s, which was not committed", group, strings.Join(names, ", ")).
		WithHint("%s", hint)
}

func commitsOf(marks []mark) []kafka.Commit {
	commits := make([]kafka.Commit, len(marks))
	for i, m := range marks {
		commits[i] = m.Commit
	}
	return commits
}
