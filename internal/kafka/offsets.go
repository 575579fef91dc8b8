package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The times that ListOffsets takes for the ends of a log, and for the message
// with the greatest time.
const (
	logEnd       = -1
	logStart     = -2
	greatestTime = -3
)

// listed is a broker's answer for one partition. What it lacks is -1.
type listed struct {
	offset, time int64
	epoch        Epoch
}

// leaderQuestion asks one broker, once, about partitions that it leads.
type leaderQuestion[V any] = func(ctx context.Context, node int32, leaders Leaders, tps []TP) (map[TP]V, error)

// askEachLeader asks all the partitions' leaders at the same time. It may return both answers and an error.
func askEachLeader[V any](ctx context.Context, leaders Leaders, tps []TP, ask leaderQuestion[V]) (map[TP]V, error) {
	byNode := map[int32][]TP{}
	for _, tp := range tps {
		byNode[leaders[tp].Node] = append(byNode[leaders[tp].Node], tp)
	}
	if leaderless := byNode[-1]; leaderless != nil {
		return nil, fmt.Errorf("%s: %w", NamePartitions(leaderless...), kerr.LeaderNotAvailable)
	}
	var (
		wg     sync.WaitGroup
		mu     sync.Mutex
		failed error
	)
	answers := make(map[TP]V, len(tps))
	for node, led := range byNode {
		wg.Go(func() {
			got, err := ask(ctx, node, leaders, led)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(answers, got)
			failed = cmp.Or(failed, err)
		})
	}
	wg.Wait()
	return answers, failed
}

// askLeaders repeats askEachLeader until all partitions have an answer. A retry looks the leaders up again.
func askLeaders[V any](ctx context.Context, c *Client, leaders Leaders, tps []TP, ask leaderQuestion[V]) (map[TP]V, error) {
	answers := make(map[TP]V, len(tps))
	if len(tps) == 0 {
		return answers, nil
	}
	stale := false
	err := c.Retry(ctx, func(ctx context.Context) error {
		if stale {
			fresh, err := c.LeadersOf(ctx, TopicsOf(tps), false)
			if err != nil {
				return err
			}
			leaders = fresh
		}
		stale = true
		unanswered := slices.DeleteFunc(slices.Clone(tps), func(tp TP) bool {
			_, answered := answers[tp]
			return answered
		})
		got, err := askEachLeader(ctx, leaders, unanswered, ask)
		maps.Copy(answers, got)
		return err
	})
	return answers, err
}

// listOffsets returns each partition's first offset at or after a time. With
// stable, the log ends at its first open transaction.
func (c *Client) listOffsets(ctx context.Context, leaders Leaders, tps []TP, at int64, stable bool) (map[TP]listed, error) {
	return askLeaders(ctx, c, leaders, tps, c.offsetsAt(at, stable))
}

func (c *Client) offsetsAt(at int64, stable bool) leaderQuestion[listed] {
	return func(ctx context.Context, node int32, leaders Leaders, tps []TP) (map[TP]listed, error) {
		return c.listOn(ctx, node, leaders, tps, at, stable)
	}
}

func (c *Client) listOn(ctx context.Context, node int32, leaders Leaders, tps []TP, at int64, stable bool) (map[TP]listed, error) {
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = IsolationLevel(stable)
	for _, tp := range tps {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != tp.Topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: tp.Topic})
		}
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.Timestamp = tp.Partition, leaders[tp].Epoch, at
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, p)
	}
	resp, err := req.RequestWith(ctx, c.Raw.Broker(int(node)))
	if err != nil {
		return nil, err
	}
	if at == greatestTime && resp.Version < 7 {
		return nil, kerr.UnsupportedVersion // the broker has taken it for a time
	}
	offsets := make(map[TP]listed, len(tps))
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			tp := TP{t.Topic, p.Partition}
			if refusal := kerr.ErrorForCode(p.ErrorCode); refusal != nil {
				err = fmt.Errorf("%s: %w", NamePartitions(tp), refusal)
			} else {
				offsets[tp] = listed{p.Offset, p.Timestamp, EpochOf(p.LeaderEpoch)}
			}
		}
	}
	if err == nil && len(offsets) != len(tps) {
		err = fmt.Errorf("%s: %w", NamePartitions(tps...), kerr.OffsetNotAvailable)
	}
	return offsets, err
}

// IsolationLevel returns the protocol's number for read committed, if stable, or else uncommitted.
func IsolationLevel(stable bool) int8 {
	if stable {
		return 1
	}
	return 0
}

// Extent is what a partition holds in an epoch: the offsets [start, high), of
// which a read may see those before end.
type Extent struct {
	Start, End, High int64
	Epoch            Epoch
}

// Extents lists the partitions in one round trip. end is below high only where
// a transaction is open.
func (c *Client) Extents(ctx context.Context, leaders Leaders, tps []TP, stable bool) (map[TP]Extent, error) {
	var (
		wg                  sync.WaitGroup
		starts, ends, highs map[TP]listed
		errs                [3]error
	)
	wg.Go(func() { starts, errs[0] = c.listOffsets(ctx, leaders, tps, logStart, false) })
	if stable {
		wg.Go(func() { ends, errs[1] = c.listOffsets(ctx, leaders, tps, logEnd, true) })
	}
	highs, errs[2] = c.listOffsets(ctx, leaders, tps, logEnd, false)
	wg.Wait()
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	if !stable {
		ends = highs
	}
	// A message that came between the two answers looks like an open
	// transaction, unless the stable end is asked for second.
	unsure := slices.DeleteFunc(slices.Clone(tps), func(tp TP) bool { return ends[tp].offset >= highs[tp].offset })
	again, err := c.listOffsets(ctx, leaders, unsure, logEnd, true)
	maps.Copy(ends, again)
	all := make(map[TP]Extent, len(tps))
	for _, tp := range tps {
		start := starts[tp].offset
		end := max(start, ends[tp].offset)
		all[tp] = Extent{start, end, max(end, highs[tp].offset), max(ends[tp].epoch, highs[tp].epoch)}
	}
	return all, err
}

// OffsetsSince returns for each partition an offset before which no message is
// at or after a time, or Unbounded if it has no such message.
//
// A broker looks only in the first segment whose greatest time is late enough.
// Where that time is of a batch that compaction has emptied, it answers that
// there is nothing, whatever later segments hold. So that answer is checked, and
// where it may be wrong the offset is 0: the reader must look for itself.
func (c *Client) OffsetsSince(ctx context.Context, leaders Leaders, tps []TP, at int64) (map[TP]int64, error) {
	offsets := make(map[TP]int64, len(tps))
	unfound, err := c.findSince(ctx, leaders, tps, at, offsets)
	if err != nil {
		return nil, err
	}
	// A broker that cannot tell, as before Kafka 3.0, gives no entries.
	greatest, _ := c.listOffsets(ctx, leaders, unfound, greatestTime, false)
	var untold, contradicted []TP
	for _, tp := range unfound {
		switch g, ok := greatest[tp]; {
		case !ok || g.offset < 0 || g.time < 0:
			untold = append(untold, tp)
		case g.time >= at:
			contradicted = append(contradicted, tp)
		default:
			offsets[tp] = Unbounded
		}
	}
	policies := c.Compacted(ctx, TopicsOf(untold))
	for _, tp := range untold {
		if compacted, read := policies[tp.Topic]; read && !compacted {
			offsets[tp] = Unbounded
		}
	}
	// A message may have come between the two answers, which spares the reader's search.
	_, err = c.findSince(ctx, leaders, contradicted, at, offsets)
	return offsets, err
}

// findSince adds the broker's answers to offsets, with 0 for the partitions in
// which it finds nothing. It returns those.
func (c *Client) findSince(ctx context.Context, leaders Leaders, tps []TP, at int64, offsets map[TP]int64) (unfound []TP, err error) {
	found, err := c.listOffsets(ctx, leaders, tps, at, false)
	for _, tp := range tps {
		offsets[tp] = max(found[tp].offset, 0)
		if found[tp].offset < 0 {
			unfound = append(unfound, tp)
		}
	}
	return unfound, err
}
