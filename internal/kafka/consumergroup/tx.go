package consumergroup

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// fencingVersion is the first version of TxnOffsetCommit, from Kafka 2.5, that
// says which member commits. franz-go leaves that out for an older broker.
const fencingVersion = 3

// Transaction names an open transaction, and the producer that has it.
type Transaction struct {
	Producer   *kgo.Client
	ID         string
	ProducerID int64
	Epoch      int16
}

// Stage makes a group's commits part of a transaction. A member's generation
// goes with them, so the broker refuses one that has been put out of the group.
func Stage(ctx context.Context, c *kafka.Client, tx Transaction, gc GroupCommit) error {
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = tx.ID, tx.ProducerID, tx.Epoch, gc.Group
	err := c.Retry(ctx, func(ctx context.Context) error {
		resp, err := add.RequestWith(ctx, tx.Producer)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	if err != nil {
		return err
	}
	lost, err := gc.Member.commit(ctx, gc.Commits, func(kept []kafka.Commit, memberID string, generation int32) error {
		req := kmsg.NewPtrTxnOffsetCommitRequest()
		req.TransactionalID, req.ProducerID, req.ProducerEpoch = tx.ID, tx.ProducerID, tx.Epoch
		req.Group, req.MemberID, req.Generation, req.Topics = gc.Group, memberID, generation, txnOffsets(kept)
		return c.Retry(ctx, func(ctx context.Context) error {
			resp, err := req.RequestWith(ctx, tx.Producer)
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
	case err != nil:
		return commitError(c, gc.Group, err)
	case gc.Member == nil:
		// Only now that the offsets are staged does a member that joins wait for the outcome.
		if err := refuseLiveGroup(ctx, c, gc.Group); err != nil {
			return err
		}
		return gc.checkUnmoved(func(tps []kafka.TP, stored map[kafka.TP]kafka.Commit) error {
			_, err := FetchCommits(ctx, c, gc.Group, tps, false, stored)
			return err
		})
	}
	return nil
}

// AwaitUnmoved refuses a transaction's commits from outside the group if another reader has
// committed there since it began, as both have then handled the same rows. Kafka has no
// compare-and-set, so two that both pass this before either has staged are not caught.
func (gc GroupCommit) AwaitUnmoved(ctx context.Context, c *kafka.Client) error {
	return gc.checkUnmoved(func(tps []kafka.TP, stored map[kafka.TP]kafka.Commit) error {
		return AwaitCommits(ctx, c, gc.Group, tps, stored, func(string, ...any) {})
	})
}

func (gc GroupCommit) checkUnmoved(fetch func([]kafka.TP, map[kafka.TP]kafka.Commit) error) error {
	var tps []kafka.TP
	for _, commit := range gc.Commits {
		if _, read := gc.Began[commit.TP]; read {
			tps = append(tps, commit.TP)
		}
	}
	if gc.Member != nil || len(tps) == 0 {
		return nil
	}
	slices.SortFunc(tps, kafka.CompareTPs)
	stored := map[kafka.TP]kafka.Commit{}
	if err := fetch(tps, stored); err != nil {
		return err
	}
	maps.DeleteFunc(stored, func(tp kafka.TP, now kafka.Commit) bool { return now.Offset == gc.Began[tp] })
	if len(stored) == 0 {
		return nil
	}
	return sqlerr.PartitionLost.New("another reader has moved group %q in %s since this transaction read there", gc.Group, kafka.NamePartitions(kafka.SortedTPs(stored)...)).
		WithHint("the transaction was rolled back, so that no message counts twice; run it again")
}

func errNoFencing(group string) error {
	return sqlerr.DueToTx(sqlerr.Unsupported.New("offsets in a transaction that writes need Kafka 2.5 or later, as an older broker would take them from a worker that group %q has put out", group).
		WithHint("the transaction was rolled back; upgrade the brokers, or call CommitOffset after the transaction, which may repeat rows"))
}

func txnOffsets(commits []kafka.Commit) []kmsg.TxnOffsetCommitRequestTopic {
	var topics []kmsg.TxnOffsetCommitRequestTopic
	for _, commit := range commits {
		i := slices.IndexFunc(topics, func(t kmsg.TxnOffsetCommitRequestTopic) bool { return t.Topic == commit.Topic })
		if i < 0 {
			i, topics = len(topics), append(topics, kmsg.TxnOffsetCommitRequestTopic{Topic: commit.Topic})
		}
		p := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset, p.LeaderEpoch = commit.Partition, commit.Offset, commit.Epoch.OnWire()
		p.Metadata = new(encodeMetadata(commit))
		topics[i].Partitions = append(topics[i].Partitions, p)
	}
	return topics
}

// CheckOwned refuses a transaction's commits if their Member has lost any of the partitions.
func (gc GroupCommit) CheckOwned() error {
	if gc.Member == nil {
		return nil
	}
	if _, lost := gc.Member.Assignment().owned(gc.Commits); len(lost) > 0 {
		return errLostInTx(gc.Group, lost)
	}
	return nil
}

func errLostInTx(group string, lost []kafka.TP) error {
	return sqlerr.From(lostError(group, lost), sqlerr.PartitionLost).WithHint("the transaction was rolled back; read again from the committed offsets")
}
