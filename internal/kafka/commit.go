package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Commit stores offsets, and returns those that it stored. A Member's lost
// partitions are left alone, and give sqlerr.PartitionLost.
func (c *Client) Commit(ctx context.Context, gc GroupCommit) (done []Commit, err error) {
	if len(gc.Commits) == 0 {
		return nil, nil
	}
	current, outdated, err := c.currentOnly(ctx, gc.Commits)
	if len(current) == 0 {
		return nil, cmp.Or(err, outdated)
	}
	var refusal error
	_, lost, err := gc.Member.commit(ctx, current, func(kept []Commit, memberID string, generation int32) error {
		err := c.retry(ctx, func(ctx context.Context) error {
			var err error
			if done, refusal, err = c.sendCommit(ctx, gc.Group, kept, memberID, generation); err != nil {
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
		return done, c.commitError(gc.Group, err)
	case outdated != nil:
		return done, outdated
	case len(lost) > 0:
		return done, lostError(gc.Group, lost)
	}
	return done, nil
}

func (c *Client) sendCommit(ctx context.Context, group string, commits []Commit, memberID string, generation int32) (done []Commit, refusal, err error) {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.Generation = group, memberID, generation
	commits = slices.SortedStableFunc(slices.Values(commits), func(a, b Commit) int { return compareTPs(a.TP, b.TP) })
	names := map[TopicID]string{} // since version 10, topics go by id
	for _, commit := range commits {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != commit.Topic {
			shape, err := c.shapeOf(ctx, commit.Topic)
			if err != nil {
				return nil, nil, err
			}
			if shape.id.Differs(commit.Origin.TopicID) {
				return nil, nil, errRecreated(commit.Topic)
			}
			names[shape.id] = commit.Topic
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: commit.Topic, TopicID: shape.id})
		}
		p := kmsg.NewOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset, p.LeaderEpoch = commit.Partition, commit.Offset, commit.Epoch.onWire()
		p.Metadata = new(encodeMetadata(commit))
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, p)
	}
	resp, err := req.RequestWith(ctx, c.kc)
	if err != nil {
		return nil, nil, err
	}
	stored := map[TP]bool{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			tp := TP{cmp.Or(t.Topic, names[t.TopicID]), p.Partition}
			if stored[tp] = p.ErrorCode == 0; !stored[tp] {
				refusal = fmt.Errorf("%s: %w", nameAll([]TP{tp}), kerr.ErrorForCode(p.ErrorCode))
			}
			if p.ErrorCode == kerr.UnknownTopicID.Code {
				c.topics.forget(tp.Topic) // so that the next attempt finds out why
			}
		}
	}
	wanted := len(commits)
	if done = slices.DeleteFunc(commits, func(c Commit) bool { return !stored[c.TP] }); len(done) < wanted && refusal == nil {
		refusal = errors.New("the broker's answer leaves out some partitions")
	}
	return done, refusal, nil
}

func lostError(group string, lost []TP) error {
	return sqlerr.PartitionLost.New("not committed, as lost in a rebalance of group %q or never assigned: %s", group, nameAll(lost)).
		WithHint("its owner reads on from the last commit, so rows since then are delivered again")
}

// commitError explains why a coordinator refused a commit.
func (c *Client) commitError(group string, err error) error {
	switch {
	case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.StaleMemberEpoch):
		return sqlerr.CannotCommit.New("group %q has active members, and Kafka takes a commit from a non-member only while the group is empty", group).
			WithHint("stop the group's consumers first, or commit a plain SELECT, which joins the group")
	case errors.Is(err, kerr.OffsetMetadataTooLarge):
		return sqlerr.Limit.New("the commit's Metadata is longer than the broker allows").
			WithHint("shorten it, or raise the broker's offset.metadata.max.bytes")
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return sqlerr.UnknownTable.New("cannot commit %w", err).WithHint("sys_partitions lists the partitions")
	}
	if _, explained := errors.AsType[*sqlerr.Error](err); explained || contextEnded(err) {
		return err
	}
	return c.explain(fmt.Errorf("committing for group %q: %w", group, err))
}

// awaitCommits adds a group's commits to found. It waits for any transaction
// that is about to change one: starting from the older offset would repeat the
// rows that the transaction has written. The broker ends a dead worker's
// transaction when it times out, so that wait is no failure.
func (c *Client) awaitCommits(ctx context.Context, group string, tps []TP, found map[TP]Commit, notice func(string, ...any)) error {
	const worthTelling = 3 * time.Second
	began, told := time.Now(), false
	for wait := minBackoff; ; wait = min(2*wait, maxBackoff/2) {
		unstable, err := c.fetchCommits(ctx, group, tps, true, found)
		if err != nil || len(unstable) == 0 {
			return err
		}
		if tps = unstable; !told && time.Since(began) > worthTelling {
			told = true
			notice("waiting for an open transaction that commits %s for group %q", nameAll(tps), group)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Stored reports whether the group has the commits of these serials, once no
// transaction is about to change them.
func (c *Client) Stored(ctx context.Context, group string, commits map[TP]Commit) (bool, error) {
	found := map[TP]Commit{}
	if err := c.awaitCommits(ctx, group, sortedTPs(commits), found, func(string, ...any) {}); err != nil {
		return false, err
	}
	for tp, commit := range commits {
		if found[tp].Serial != commit.Serial {
			return false, nil
		}
	}
	return true, nil
}

// fetchCommits adds a group's commits to found: those of the given partitions,
// or all for nil. With stable it leaves out those where a transaction is pending.
func (c *Client) fetchCommits(ctx context.Context, group string, tps []TP, stable bool, found map[TP]Commit) (unstable []TP, err error) {
	err = c.retry(ctx, func(ctx context.Context) error {
		unstable = nil
		asked := kmsg.NewOffsetFetchRequestGroup()
		asked.Group = group
		for _, tp := range tps {
			if n := len(asked.Topics); n == 0 || asked.Topics[n-1].Topic != tp.Topic {
				asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: tp.Topic})
			}
			t := &asked.Topics[len(asked.Topics)-1]
			t.Partitions = append(t.Partitions, tp.Partition)
		}
		req := kmsg.NewPtrOffsetFetchRequest()
		req.Groups, req.RequireStable = []kmsg.OffsetFetchRequestGroup{asked}, stable
		resp, err := req.RequestWith(ctx, c.kc)
		if err != nil {
			return err
		}
		if len(resp.Groups) != 1 {
			return fmt.Errorf("group %q: %w", group, kerr.CoordinatorNotAvailable)
		}
		switch err := kerr.ErrorForCode(resp.Groups[0].ErrorCode); {
		case errors.Is(err, kerr.GroupIDNotFound):
			return nil
		case errors.Is(err, kerr.UnstableOffsetCommit):
			unstable = tps
			return nil
		case err != nil:
			return fmt.Errorf("group %q: %w", group, err)
		}
		for _, t := range resp.Groups[0].Topics {
			for _, p := range t.Partitions {
				tp := TP{t.Topic, p.Partition}
				switch err := kerr.ErrorForCode(p.ErrorCode); {
				case errors.Is(err, kerr.UnstableOffsetCommit):
					unstable = append(unstable, tp)
				case err != nil:
					return fmt.Errorf("group %q, %s: %w", group, nameAll([]TP{tp}), err)
				case p.Offset >= 0:
					commit := decodeCommit(tp, p.Offset, *cmp.Or(p.Metadata, new("")))
					commit.Epoch = epochOf(p.LeaderEpoch)
					found[tp] = commit
				}
			}
		}
		return nil
	})
	return unstable, err
}

// Groups lists the consumer and share groups that the user may see, in order.
func (c *Client) Groups(ctx context.Context) (groups []string, err error) {
	err = c.retry(ctx, func(ctx context.Context) error {
		resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, c.kc)
		if err != nil {
			return err
		}
		groups = nil
		for _, g := range resp.Groups {
			if g.ProtocolType == "" || g.ProtocolType == "consumer" || g.ProtocolType == "share" {
				groups = append(groups, g.Group)
			}
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	return union(groups, nil), err
}

// GroupOffsets returns a group's commits, or a share group's starts, in order.
// Those in topics that are gone or unreadable are left out. staged are those of a
// transaction in progress, which count in place of the stored ones.
func (c *Client) GroupOffsets(ctx context.Context, group string, staged map[TP]Commit) ([]GroupOffset, error) {
	commits := map[TP]Commit{}
	if _, err := c.fetchCommits(ctx, group, nil, false, commits); err != nil {
		return nil, err
	}
	maps.Copy(commits, staged)
	if len(commits) == 0 {
		starts, err := c.ShareOffsets(ctx, group)
		if errors.Is(err, sqlerr.Unsupported) {
			return nil, nil
		}
		return starts, err
	}
	partitions, err := c.PartitionInfo(ctx, topicsOf(sortedTPs(commits)))
	var offsets []GroupOffset
	for _, p := range partitions {
		if commit, ok := commits[p.TP]; ok {
			offsets = append(offsets, GroupOffset{p.TP, commit.Offset, max(0, p.End-max(commit.Offset, p.Start)), commit.Metadata})
		}
	}
	slices.SortFunc(offsets, func(a, b GroupOffset) int { return compareTPs(a.TP, b.TP) })
	return offsets, err
}
