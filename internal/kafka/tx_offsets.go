package kafka

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// fencingVersion is the first version of TxnOffsetCommit, from Kafka 2.5, that
// says which member commits. franz-go leaves that out for an older broker.
const fencingVersion = 3

// addOffsets stages a group's offsets with the broker. A member's generation
// goes with them, so the broker refuses one that has been put out of the group.
func (t *Tx) addOffsets(ctx context.Context, gc GroupCommit) error {
	s := t.sender
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = s.txID, t.producerID, t.epoch, gc.Group
	err := t.c.retry(ctx, func(ctx context.Context) error {
		resp, err := add.RequestWith(ctx, s.kc)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	if err != nil {
		return t.explain(err)
	}
	_, lost, err := gc.Member.commit(ctx, gc.Commits, func(kept []Commit, memberID string, generation int32) error {
		req := kmsg.NewPtrTxnOffsetCommitRequest()
		req.TransactionalID, req.ProducerID, req.ProducerEpoch = s.txID, t.producerID, t.epoch
		req.Group, req.MemberID, req.Generation, req.Topics = gc.Group, memberID, generation, txnOffsets(kept)
		return t.c.retry(ctx, func(ctx context.Context) error {
			resp, err := req.RequestWith(ctx, s.kc)
			if err != nil {
				return err
			}
			if resp.Version < fencingVersion {
				return errNoFencing(gc.Group)
			}
			for _, topic := range resp.Topics {
				for _, p := range topic.Partitions {
					err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
				}
			}
			return err
		})
	})
	switch {
	case len(lost) > 0:
		return errLostInTx(gc.Group, lost)
	case abortedByBroker(err):
		return t.explain(err)
	case err != nil:
		return t.c.commitError(gc.Group, err)
	case gc.Member == nil:
		return t.c.refuseLiveGroup(ctx, gc.Group)
	}
	return nil
}

func errNoFencing(group string) error {
	return sqlerr.Unsupported.New("offsets in a transaction that writes need Kafka 2.5 or later, as an older broker would take them from a worker that group %q has put out", group).
		WithHint("the transaction was rolled back; upgrade the brokers, or call CommitOffset after the transaction, which may repeat rows")
}

func txnOffsets(commits []Commit) []kmsg.TxnOffsetCommitRequestTopic {
	var topics []kmsg.TxnOffsetCommitRequestTopic
	for _, commit := range commits {
		i := slices.IndexFunc(topics, func(t kmsg.TxnOffsetCommitRequestTopic) bool { return t.Topic == commit.Topic })
		if i < 0 {
			i, topics = len(topics), append(topics, kmsg.TxnOffsetCommitRequestTopic{Topic: commit.Topic})
		}
		p := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset, p.LeaderEpoch = commit.Partition, commit.Offset, commit.Epoch.onWire()
		p.Metadata = new(encodeMetadata(commit))
		topics[i].Partitions = append(topics[i].Partitions, p)
	}
	return topics
}

// refuseLiveGroup keeps a non-member from moving offsets under a group's
// members. The broker checks that for a plain commit and not in a transaction.
// It is called once the offsets are staged, as a member that joins from then on
// waits for the outcome.
func (c *Client) refuseLiveGroup(ctx context.Context, group string) error {
	live, err := c.hasMembers(ctx, group)
	if live {
		return c.commitError(group, kerr.UnknownMemberID)
	}
	return err
}
