package offsets

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// transaction is offsets that take effect together. Each group has one committer:
// a member, or nobody. A partition that is lost with rows staged dooms them all.
type transaction struct {
	groups map[string]*stagedGroup
	moves  []move // what is staged in the own group
	doomed bool
	// ownAtFirst returns the own group as its first call found it.
	ownAtFirst func() *OwnGroup
}

type stagedGroup struct {
	member *consumergroup.Member
	marks  map[kafka.TP]mark
}

// Begin stages the commits from now on.
func (c *Committer) Begin() {
	c.tx = &transaction{groups: map[string]*stagedGroup{}, ownAtFirst: sync.OnceValue(c.own.snapshot)}
}

// End drops what is staged.
func (c *Committer) End() { c.tx = nil }

// Doomed reports that a rebalance has made it impossible to commit what is staged.
func (c *Committer) Doomed() bool { return c.tx != nil && c.tx.doomed }

// Staged returns a copy of the staged offsets, by group.
func (c *Committer) Staged() map[string]map[kafka.TP]kafka.Commit {
	if c.tx == nil || len(c.tx.groups) == 0 {
		return nil
	}
	commits := map[string]map[kafka.TP]kafka.Commit{}
	for group, g := range c.tx.groups {
		commits[group] = map[kafka.TP]kafka.Commit{}
		for tp, m := range g.marks {
			commits[group][tp] = m.Commit
		}
	}
	return commits
}

// CommitStaged has send commit the staged offsets, unless some can no longer be.
func (c *Committer) CommitStaged(ctx context.Context, send func([]consumergroup.GroupCommit) error) error {
	for group, g := range c.tx.groups {
		// Once the connection has joined, a commit from outside would be refused.
		g.offerTo(c.members[memberKey{group, false}])
		g.offerTo(c.members[memberKey{group, true}])
		if g.member == nil {
			c.leaveIfIdle(group)
		}
	}
	var commits []consumergroup.GroupCommit
	for group, g := range c.tx.groups {
		owned, lost := splitOwned(g.member, g.all())
		if err := lostError(group, lost, "the transaction was rolled back: read again"); err != nil {
			return err
		}
		if len(owned) > 0 {
			commits = append(commits, consumergroup.GroupCommit{Group: group, Member: g.member, Commits: commitsOf(owned)})
		}
	}
	if len(c.tx.moves) > 0 {
		if err := c.own.settle(ctx, c.client); err != nil {
			return err
		}
	}
	err := send(commits)
	c.own.conclude(c.tx.moves, err)
	return err
}

func (tx *transaction) uses(member *consumergroup.Member) bool {
	if tx == nil {
		return false
	}
	for _, g := range tx.groups {
		if g.member == member {
			return true
		}
	}
	return false
}

func (tx *transaction) stage(group string, member *consumergroup.Member, marks []mark) error {
	g := tx.groups[group]
	if g == nil {
		g = &stagedGroup{member: member, marks: map[kafka.TP]mark{}}
		tx.groups[group] = g
	}
	g.offerTo(member)
	if g.member != member && (member != nil || !ownsAll(g.member, marks)) {
		return sqlerr.DueToTx(sqlerr.TxState.New("a transaction cannot commit offsets of group %q both as a member and from outside", group).
			WithHint("other members hold partitions that it read from outside, as an aggregate does: stop them, or use a group of its own"))
	}
	for _, m := range marks {
		old := g.marks[m.TP]
		m.Lease = cmp.Or(m.Lease, old.Lease) // an offset given by name has none
		// Between two leases, another member may have handled the same rows.
		if old.moved && old.Lease != 0 && old.Lease != m.Lease {
			return tx.lose(group, []mark{old})
		}
		m.moved = m.moved || old.moved
		g.marks[m.TP] = m
	}
	return nil
}

// lose dooms the transaction if one of the lost partitions had rows to commit.
func (tx *transaction) lose(group string, lost []mark) error {
	err := lostError(group, lost, "the transaction cannot commit: roll it back and read again")
	if err != nil {
		tx.doomed = true
	}
	return err
}

// offerTo lets a member commit what was staged from outside the group, if it
// holds all of those partitions.
func (g *stagedGroup) offerTo(member *consumergroup.Member) {
	if g.member == nil && member != nil && ownsAll(member, g.all()) {
		g.member = member
	}
}

func (g *stagedGroup) all() []mark { return slices.Collect(maps.Values(g.marks)) }

func ownsAll(member *consumergroup.Member, marks []mark) bool {
	return !slices.ContainsFunc(marks, func(m mark) bool { return !member.Owns(m.TP, 0) })
}
