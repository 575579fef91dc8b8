package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Reach says that a log held the offsets before one, in an epoch.
//
// A leader that is elected without being in sync lacks the log's last messages,
// and gives their offsets to new ones. Offsets alone then look right, so after
// each change of leader it is asked where that epoch ends for it (KIP-320).
type Reach struct {
	Offset int64
	Epoch  Epoch
}

// Cuts returns where the logs were cut that fall short of their reach.
func (c *Client) Cuts(ctx context.Context, leaders Leaders, reaches map[TP]Reach) (map[TP]int64, error) {
	reaches = maps.Clone(reaches)
	maps.DeleteFunc(reaches, func(tp TP, r Reach) bool {
		leader := leaders[tp]
		return r.Epoch == 0 || leader.Node >= 0 && r.Epoch >= EpochOf(leader.Epoch)
	})
	ends, err := askLeaders(ctx, c, leaders, SortedTPs(reaches), func(ctx context.Context, node int32, leaders Leaders, tps []TP) (map[TP]int64, error) {
		return c.epochEndsOn(ctx, node, leaders, tps, reaches)
	})
	maps.DeleteFunc(ends, func(tp TP, end int64) bool { return end < 0 || end >= reaches[tp].Offset })
	return ends, err
}

// epochEndsOn returns where each reach's epoch ends, or -1 if the broker cannot say.
func (c *Client) epochEndsOn(ctx context.Context, node int32, leaders Leaders, tps []TP, reaches map[TP]Reach) (map[TP]int64, error) {
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.ReplicaID = -1
	ends := make(map[TP]int64, len(tps))
	for _, tp := range tps {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != tp.Topic {
			req.Topics = append(req.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: tp.Topic})
		}
		p := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.LeaderEpoch = tp.Partition, leaders[tp].Epoch, reaches[tp].Epoch.OnWire()
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, p)
		ends[tp] = -1
	}
	resp, err := req.RequestWith(ctx, c.Raw.Broker(int(node)))
	if err != nil && (WorthRetrying(err) || ContextEnded(err)) {
		return nil, err
	}
	// Some services that speak Kafka's protocol lack the request, and before
	// Kafka 2.3 it was for brokers alone.
	if err != nil {
		return ends, nil
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			tp := TP{t.Topic, p.Partition}
			switch refusal := kerr.ErrorForCode(p.ErrorCode); {
			case refusal == nil:
				ends[tp] = p.EndOffset
			case !errors.Is(refusal, kerr.ClusterAuthorizationFailed) && !errors.Is(refusal, kerr.UnsupportedVersion):
				delete(ends, tp)
				err = fmt.Errorf("%s: %w", NamePartitions(tp), refusal)
			}
		}
	}
	return ends, err
}
