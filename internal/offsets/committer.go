package offsets

import (
	"context"
	"errors"
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Committer is one connection's dealings with consumer groups. One goroutine at a
// time uses it.
//
// A member commits only the partitions that it still holds under the lease that
// their rows were read with. Kafka takes a commit from outside only while the group
// is empty, so a membership that nothing depends on is given up first. Between
// Begin and End, commits are staged and no broker hears of them.
type Committer struct {
	client *kafka.Client
	// reading reports that an open read depends on a membership.
	reading func(*consumergroup.Member) bool

	own     *OwnGroup
	held    positions // what this connection has committed in own
	members map[memberKey]*consumergroup.Member
	tx      *transaction // nil outside one
}

type memberKey struct {
	group     string
	singleton bool
}

// NewCommitter returns a committer that is in no group yet.
func NewCommitter(client *kafka.Client, own *OwnGroup, reading func(*consumergroup.Member) bool) *Committer {
	return &Committer{client: client, reading: reading, own: own, held: positions{}, members: map[memberKey]*consumergroup.Member{}}
}

// Reset leaves every group, and goes on as a new connection of own.
func (c *Committer) Reset(own *OwnGroup) {
	for _, member := range c.members {
		member.Close()
	}
	clear(c.members)
	c.own, c.held = own, positions{}
}

// OwnID names the group that stands in for a ConsumerGroupId.
func (c *Committer) OwnID() string { return c.own.id }

// OwnView is a connection's own group and transaction at one moment. Any goroutine may
// use it while the connection goes on.
type OwnView struct {
	client *kafka.Client
	own    *OwnGroup
	held   positions
	tx     *transaction
}

// OwnView returns the view of this moment.
func (c *Committer) OwnView() OwnView { return OwnView{c.client, c.own, c.held, c.tx} }

// Starts returns what finds where a query begins in the own group. With
// anyCommit, the commits of other statements count too. With repeatable, those made
// since the transaction's first read do not.
func (v OwnView) Starts(query QueryKey, anyCommit, repeatable bool) func(context.Context) (map[kafka.TP]kafka.Commit, error) {
	return func(ctx context.Context) (map[kafka.TP]kafka.Commit, error) {
		if err := v.own.settle(ctx, v.client); err != nil {
			return nil, err
		}
		if repeatable && v.tx != nil {
			return v.tx.ownAtFirst().starts(query, v.held, anyCommit), nil
		}
		return v.own.starts(query, v.held, anyCommit), nil
	}
}

// Join returns the connection's membership of cfg's group, joining it if need be. With
// keep, it holds on to the topics of ended reads, which are yet to be committed.
func (c *Committer) Join(ctx context.Context, cfg *config.Config, topics []string, keep bool) (*consumergroup.Member, error) {
	key := memberKey{cfg.ConsumerGroupID, cfg.Singleton}
	if member := c.members[key]; member != nil {
		// A read adds its own topics. Those of ended reads would hold partitions idle.
		if !keep && !c.busy(member) {
			member.SetTopics(topics)
		}
		return member, nil
	}
	c.leaveIfIdle(key.group)
	member, err := consumergroup.Join(ctx, c.client, key.group, topics, cfg)
	if err != nil {
		return nil, err
	}
	c.members[key] = member
	return member, nil
}

func (c *Committer) leaveIfIdle(group string) {
	for key, member := range c.members {
		if key.group == group && !c.busy(member) {
			member.Close()
			delete(c.members, key)
		}
	}
}

func (c *Committer) busy(member *consumergroup.Member) bool {
	return c.tx.uses(member) || c.reading(member)
}

// Commit commits what has been handed over of a topic, or for "" in every partition of the read.
func (c *Committer) Commit(ctx context.Context, l *Ledger, topic, metadata string) ([]kafka.Commit, error) {
	return c.commitLedger(ctx, l, topic, metadata, false)
}

// CommitNew leaves out the partitions whose position the group has already.
func (c *Committer) CommitNew(ctx context.Context, l *Ledger) error {
	_, err := c.commitLedger(ctx, l, "", "", true)
	return err
}

func (c *Committer) commitLedger(ctx context.Context, l *Ledger, topic, metadata string, onlyNew bool) ([]kafka.Commit, error) {
	l.committing.Lock()
	defer l.committing.Unlock()
	marks := slices.DeleteFunc(l.marks(onlyNew), func(m mark) bool { return topic != "" && m.Topic != topic })
	for i := range marks {
		marks[i].Metadata = metadata
	}
	owned, lost := splitOwned(l.Member, marks)
	done, err := c.commitMarks(ctx, l.Group, l.Member, l.query, owned)
	if errors.Is(err, sqlerr.PartitionLost) && c.tx == nil {
		// Some were lost while the commit was on its way.
		lost, err = append(lost, without(owned, done)...), nil
	}
	if err != nil {
		l.settle(done, nil)
		return done, err
	}
	l.settle(done, lost)
	if c.tx != nil {
		return done, c.tx.lose(l.Group, lost)
	}
	return done, lostError(l.Group, lost, "its new owner reads those rows again; the other partitions were committed")
}

func without(marks []mark, done []kafka.Commit) []mark {
	return slices.DeleteFunc(marks, func(m mark) bool {
		return slices.ContainsFunc(done, func(c kafka.Commit) bool { return c.TP == m.TP })
	})
}

// CommitGiven commits offsets of one topic that the caller names: as a member if
// the connection holds all their partitions, and from outside the group if not.
func (c *Committer) CommitGiven(ctx context.Context, group string, singleton bool, topic string, commits []kafka.Commit) ([]kafka.Commit, error) {
	origin, err := consumergroup.OriginIn(ctx, c.client, group, topic)
	if err != nil {
		return nil, err
	}
	member := c.members[memberKey{group, singleton}]
	marks := make([]mark, len(commits))
	for i, commit := range commits {
		commit.Origin = origin
		marks[i] = mark{commit, true}
		if member != nil && !member.Owns(commit.TP, 0) {
			member = nil
		}
	}
	return c.commitMarks(ctx, group, member, QueryKey{}, marks)
}

// commitMarks takes the query whose rows the marks follow, or zero for offsets given by name.
func (c *Committer) commitMarks(ctx context.Context, group string, member *consumergroup.Member, query QueryKey, marks []mark) ([]kafka.Commit, error) {
	if len(marks) == 0 {
		return nil, nil
	}
	if member == nil && c.tx == nil {
		c.leaveIfIdle(group)
	}
	own, commits := group == c.own.id, commitsOf(marks)
	if own {
		if err := c.own.settle(ctx, c.client); err != nil {
			return nil, err
		}
	}
	if c.tx != nil {
		if err := c.unite(ctx, group, member, marks); err != nil {
			return nil, err
		}
		if own {
			marks = c.own.numbered(marks)
			c.tx.moves = append(c.tx.moves, move{query, c.held, commitsOf(marks)})
		}
		return commits, c.tx.stage(group, member, marks)
	}
	done, err := consumergroup.Commit(ctx, c.client, consumergroup.GroupCommit{Group: group, Member: member, Commits: commits})
	if own && len(done) > 0 {
		c.own.apply(move{query, c.held, done})
	}
	return done, err
}
