package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// reach says that a log held the offsets before one, in an epoch.
//
// A leader that is elected without being in sync lacks the log's last messages,
// and gives their offsets to new ones. Offsets alone then look right, so after
// each change of leader it is asked where that epoch ends for it (KIP-320).
type reach struct {
	offset int64
	epoch  Epoch
}

func reachOf(offset int64, resume Resume, epoch Epoch) reach {
	if resume.Row > 0 {
		offset++ // the half-read message must be the same one
	}
	return reach{offset, epoch}
}

// cuts returns where the logs were cut that fall short of their reach.
func (c *Client) cuts(ctx context.Context, where layout, reaches map[TP]reach) (map[TP]int64, error) {
	reaches = maps.Clone(reaches)
	maps.DeleteFunc(reaches, func(tp TP, r reach) bool {
		leader := where[tp]
		return r.epoch == 0 || leader.node >= 0 && r.epoch >= epochOf(leader.epoch)
	})
	ends, err := askLeaders(ctx, c, where, sortedTPs(reaches), func(ctx context.Context, node int32, where layout, tps []TP) (map[TP]int64, error) {
		return c.epochEndsOn(ctx, node, where, tps, reaches)
	})
	maps.DeleteFunc(ends, func(tp TP, end int64) bool { return end < 0 || end >= reaches[tp].offset })
	return ends, err
}

// epochEndsOn returns where each reach's epoch ends, or -1 if the broker cannot say.
func (c *Client) epochEndsOn(ctx context.Context, node int32, where layout, tps []TP, reaches map[TP]reach) (map[TP]int64, error) {
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.ReplicaID = -1
	ends := make(map[TP]int64, len(tps))
	for _, tp := range tps {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != tp.Topic {
			req.Topics = append(req.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: tp.Topic})
		}
		p := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.LeaderEpoch = tp.Partition, where[tp].epoch, reaches[tp].epoch.onWire()
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, p)
		ends[tp] = -1
	}
	resp, err := req.RequestWith(ctx, c.kc.Broker(int(node)))
	if err != nil && (worthRetrying(err) || contextEnded(err)) {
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
				err = fmt.Errorf("%s: %w", nameAll([]TP{tp}), refusal)
			}
		}
	}
	return ends, err
}

// cutLog is a log that was cut at an offset, and what it holds now.
type cutLog struct {
	at int64
	extent
}

// findCuts checks both what the cursors have read and what they know to exist.
// The cursors are copies, as the pump goes on meanwhile.
func (c *Client) findCuts(ctx context.Context, where layout, cursors []cursor, stable bool) (map[TP]cutLog, error) {
	read, known := map[TP]reach{}, map[TP]reach{}
	for _, cur := range cursors {
		if l, ok := where[cur.TP]; ok && l.node >= 0 && l.topicID == cur.leader.topicID && l.epoch != cur.leader.epoch {
			read[cur.TP], known[cur.TP] = reachOf(cur.pos, cur.resume, cur.epoch), reach{cur.known, cur.knownEpoch}
		}
	}
	cuts, err := c.cuts(ctx, where, known)
	if err != nil {
		return nil, err
	}
	earlier, err := c.cuts(ctx, where, read)
	if err != nil {
		return nil, err
	}
	maps.Copy(cuts, earlier)
	extents, err := c.extents(ctx, where, sortedTPs(cuts), stable)
	logs := map[TP]cutLog{}
	for tp, e := range extents {
		logs[tp] = cutLog{max(cuts[tp], e.start), e}
	}
	return logs, err
}

func cutBack(tp TP, at int64) *sqlerr.Error {
	return sqlerr.DataLoss.New("the log was cut back to offset %d, so the messages that it had from there on are gone", at).
		In(tp.Topic, tp.Partition, -1)
}

// rewind applies OnDataLoss to a cursor whose log was cut. To continue, it goes
// on with the messages that have taken the place of the lost ones.
func (p *pump) rewind(cur *cursor, log cutLog) {
	if log.at >= min(max(cur.known, cur.pos), cur.limit(p.live)) {
		return
	}
	if err := p.lose(cutBack(cur.TP, log.at)); err != nil {
		p.fail(err)
		return
	}
	cur.end, cur.known, cur.knownEpoch = min(cur.end, log.end), log.end, log.epoch
	if log.at <= cur.pos {
		cur.pos, cur.resume, cur.epoch, cur.rewinds = log.at, Resume{}, log.epoch, cur.rewinds+1
		p.queue = append(p.queue, cur.here())
	}
}
