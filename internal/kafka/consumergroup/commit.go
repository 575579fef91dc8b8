package consumergroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// GroupCommit is a set of commits for one group.
type GroupCommit struct {
	Group   string
	Member  *Member // nil for a commit from outside the group
	Commits []kafka.Commit
	// Began has the offsets at which a transaction's reads from outside the group found it, or -1.
	Began map[kafka.TP]int64
}

// Commit stores offsets, and returns those that it stored. A Member's lost
// partitions are left alone, and give sqlerr.PartitionLost.
func Commit(ctx context.Context, c *kafka.Client, gc GroupCommit) (done []kafka.Commit, err error) {
	if len(gc.Commits) == 0 {
		return nil, nil
	}
	current, outdated, err := currentOnly(ctx, c, gc.Commits)
	if len(current) == 0 {
		return nil, cmp.Or(err, outdated)
	}
	var refusal error
	lost, err := gc.Member.commit(ctx, current, func(kept []kafka.Commit, memberID string, generation int32) error {
		err := c.Retry(ctx, func(ctx context.Context) error {
			var err error
			if done, refusal, err = sendCommit(ctx, c, gc.Group, kept, memberID, generation); err != nil {
				return err
			}
			if kerr.IsRetriable(refusal) && !errors.Is(refusal, kerr.UnknownTopicOrPartition) {
				return refusal
			}
			return nil
		})
		return cmp.Or(err, refusal)
	})
	switch {
	case err != nil:
		return done, commitError(c, gc.Group, err)
	case outdated != nil:
		return done, outdated
	case len(lost) > 0:
		return done, lostError(gc.Group, lost)
	}
	return done, nil
}

func sendCommit(ctx context.Context, c *kafka.Client, group string, commits []kafka.Commit, memberID string, generation int32) (done []kafka.Commit, refusal, err error) {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.Generation = group, memberID, generation
	commits = slices.SortedStableFunc(slices.Values(commits), func(a, b kafka.Commit) int { return kafka.CompareTPs(a.TP, b.TP) })
	names := map[kafka.TopicID]string{} // since version 10, topics go by id
	for _, commit := range commits {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != commit.Topic {
			shape, err := c.ShapeOf(ctx, commit.Topic)
			if err != nil {
				return nil, nil, err
			}
			if shape.ID.Differs(commit.Origin.TopicID) {
				return nil, nil, errRecreated(commit.Topic)
			}
			names[shape.ID] = commit.Topic
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: commit.Topic, TopicID: shape.ID})
		}
		p := kmsg.NewOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset, p.LeaderEpoch = commit.Partition, commit.Offset, commit.Epoch.OnWire()
		p.Metadata = new(encodeMetadata(commit))
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, p)
	}
	resp, err := req.RequestWith(ctx, c.Raw)
	if err != nil {
		return nil, nil, err
	}
	stored := map[kafka.TP]bool{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			tp := kafka.TP{Topic: cmp.Or(t.Topic, names[t.TopicID]), Partition: p.Partition}
			stored[tp] = p.ErrorCode == 0
			if !stored[tp] {
				refusal = fmt.Errorf("%s: %w", kafka.NamePartitions(tp), kerr.ErrorForCode(p.ErrorCode))
			}
			if p.ErrorCode == kerr.UnknownTopicID.Code {
				c.ForgetShape(tp.Topic) // so that the next attempt finds out why
			}
		}
	}
	wanted := len(commits)
	done = slices.DeleteFunc(commits, func(c kafka.Commit) bool { return !stored[c.TP] })
	if len(done) < wanted && refusal == nil {
		refusal = errors.New("the broker's answer leaves out some partitions")
	}
	return done, refusal, nil
}

func lostError(group string, lost []kafka.TP) error {
	return sqlerr.PartitionLost.New("not committed, as lost in a rebalance of group %q or never assigned: %s", group, kafka.NamePartitions(lost...)).
		WithHint("its owner reads on from the last commit, so rows since then are delivered again")
}

// commitError explains why a coordinator refused a commit.
func commitError(c *kafka.Client, group string, err error) error {
	switch {
	case groupMovedOn(err):
		return sqlerr.CannotCommit.New("group %q has active members, and Kafka takes a commit from a non-member only while the group is empty", group).
			WithHint("stop the group's consumers first, or commit a plain SELECT, which joins the group")
	case errors.Is(err, kerr.OffsetMetadataTooLarge):
		return sqlerr.Limit.New("the commit's Metadata is longer than the broker allows").
			WithHint("shorten it, or raise the broker's offset.metadata.max.bytes")
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return sqlerr.UnknownTable.New("cannot commit %w", err).WithHint("sys_partitions lists the partitions")
	}
	if _, explained := errors.AsType[*sqlerr.Error](err); explained || kafka.ContextEnded(err) {
		return err
	}
	return c.Explain(fmt.Errorf("committing for group %q: %w", group, err))
}
