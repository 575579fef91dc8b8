package engine

import (
	"maps"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
)

// ledger is a read's position in each partition.
//
// In every place, committed <= handed <= taken, and all three have the lease
// under which their rows were read. Only handed is ever committed.
type ledger struct {
	group  string
	member *consumergroup.Member // nil when the read did not join
	query  queryKey

	// committing makes commits take turns, so that none overtakes a later one.
	committing sync.Mutex

	mu     sync.Mutex
	places map[kafka.TP]*place
	// regained holds the old places of partitions that were lost, with rows not
	// committed, and then assigned again.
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

func newLedger(group string, member *consumergroup.Member, query queryKey) *ledger {
	return &ledger{group: group, member: member, query: query, places: map[kafka.TP]*place{}}
}

// move notes that a read which was at start has come to reached.
func (l *ledger) move(start, reached kafka.Commit) {
	if start.Topic == "" {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.places[start.TP]
	if p == nil || p.taken.Lease != start.Lease || p.taken.Origin.TopicID != start.Origin.TopicID {
		if p != nil && p.taken.Lease != start.Lease && p.taken != p.committed {
			l.regained = append(l.regained, p.taken)
		}
		start.Metadata = ""
		p = &place{committed: start, handed: start, taken: start}
		l.places[start.TP] = p
	}
	if behind(p.taken, reached) {
		p.taken = reached
	}
}

// behind also holds when a is in a message that was split another way, since
// that message is being read again from its start.
func behind(a, b kafka.Commit) bool {
	if a.Rewinds != b.Rewinds {
		return a.Rewinds < b.Rewinds
	}
	if a.Offset != b.Offset {
		return a.Offset < b.Offset
	}
	return a.Resume.Row < b.Resume.Row || b.Resume.Row > 0 && a.Resume.Fingerprint != b.Resume.Fingerprint
}

func (l *ledger) covers(topic string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for tp := range l.places {
		if tp.Topic == topic {
			return true
		}
	}
	return false
}

func (l *ledger) took(p *piece, rows int) {
	if p.start.Topic != "" {
		l.move(p.start, p.after(rows))
	}
}

func (l *ledger) passed(p *piece) { l.move(p.start, p.end()) }

func (l *ledger) deliver() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.places {
		p.handed = p.taken
	}
}

// marks returns what a commit would hold: every partition, or with onlyNews
// those that the group does not have yet.
func (l *ledger) marks(onlyNews bool) []mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	var marks []mark
	for _, p := range l.places {
		if moved := p.handed != p.committed; moved || !onlyNews || !p.anchored {
			marks = append(marks, mark{p.handed, moved})
		}
	}
	for _, old := range l.regained {
		marks = append(marks, mark{old, true})
	}
	return marks
}

// settle notes the commits that were made, and forgets the partitions now lost.
func (l *ledger) settle(done []kafka.Commit, lost []mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range done {
		if p := l.places[c.TP]; p != nil && p.committed.Lease == c.Lease && p.committed.Origin.TopicID == c.Origin.TopicID {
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

func commitsOf(marks []mark) []kafka.Commit {
	commits := make([]kafka.Commit, len(marks))
	for i, m := range marks {
		commits[i] = m.Commit
	}
	return commits
}
