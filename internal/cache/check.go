package cache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
)

const (
	// A read goes without the cache if its check takes longer.
	checkTime = 5 * time.Second
	// These pauses spare a broker's log the same refusal for each statement, and each
	// statement the wait for a broker that does not answer.
	afterDenial, afterSilence = time.Minute, 3 * checkTime
)

// check asks the brokers whether a read may use the cache, while its window is being fixed.
type check struct {
	// earlier are the partitions that were there at the start. What a later one holds was
	// fetched after that, and so needs no proof.
	earlier map[kafka.TP]*partition
	// awaited says that the read begins only after it. With nothing to use, it need not.
	awaited bool

	done     chan struct{} // closed when the rest is set
	policies map[string]kafka.Policy
	proofs   map[kafka.TP]error
}

// startCheck returns nil if there is nothing to use, and the read is to keep nothing.
func (c *Cache) startCheck(client *kafka.Client, spec *fetch.ReadSpec, keeps bool) *check {
	k := &check{earlier: map[kafka.TP]*partition{}, done: make(chan struct{})}
	topics, probes := map[string]bool{}, map[kafka.TP]kafka.Probe{}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.unasked, func(_ string, until time.Time) bool { return time.Until(until) < 0 })
	for _, topic := range spec.Topics {
		if _, paused := c.unasked[topic]; paused {
			k.awaited = true
		} else if spec.Bounds.KeepsTopic(topic) {
			topics[topic] = true
		}
	}
	for tp, p := range c.partitions {
		if topics[tp.Topic] && spec.MayCover(tp) {
			k.earlier[tp], probes[tp], k.awaited = p, kafka.Probe{Leader: p.leader, Offset: p.reach}, true
		}
	}
	if len(probes) == 0 && !keeps {
		return nil
	}
	// It outlasts a read that ends early, since to cancel a request closes its connection.
	go func() {
		defer close(k.done)
		ctx, cancel := context.WithTimeout(client.Raw.Context(), min(checkTime, spec.Window.Timeout))
		defer cancel()
		var asking sync.WaitGroup
		asking.Go(func() { k.proofs = client.ProbeLogs(ctx, probes) })
		k.policies = client.Policies(ctx, slices.Sorted(maps.Keys(topics)))
		c.heed(k, topics)
		asking.Wait()
	}()
	return k
}

// heed drops the entries of a topic whose policy has changed, and has reads leave one alone
// for a while whose policy they did not get.
func (c *Cache) heed(k *check, topics map[string]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := map[string]bool{}
	for topic := range topics {
		switch policy, answered := k.policies[topic]; {
		case policy.Denied:
			c.unasked[topic], changed[topic] = time.Now().Add(afterDenial), true
		case !answered:
			c.unasked[topic] = time.Now().Add(afterSilence)
		case policy.Cleanup != "" && k.refusal(topic) != "":
			changed[topic] = true
		}
	}
	if len(changed) > 0 {
		c.dropAll(func(topic string) bool { return changed[topic] })
	}
}

// refusal returns why the policy of a topic rules the cache out, or "". The check must be done.
func (k *check) refusal(topic string) string {
	switch policy := strings.TrimSpace(k.policies[topic].Cleanup); policy {
	case "":
		return "its cleanup.policy cannot be read, which takes the right DescribeConfigs"
	case "delete":
		return ""
	default:
		return "its cleanup.policy is " + policy + ", and compaction removes messages unseen"
	}
}

// admit returns what is known of a range's partition, or else why the read cannot use the cache
// there. Unless the check is awaited, it has still to be asked before anything is kept.
func (c *Cache) admit(k *check, r fetch.Range) (_ *partition, whyNot string) {
	p := c.partitions[r.TP]
	switch {
	case r.Leader.TopicID == kafka.TopicID{}:
		return nil, "the broker gives it no id, so it could be made again unseen"
	case r.Leader.Epoch < 0:
		return nil, "the broker gives it no leader epoch, so it could be cut back unseen"
	case k.awaited && k.refusal(r.Topic) != "":
		return nil, k.refusal(r.Topic)
	case p == nil:
	case p.leader != r.Leader, time.Now().After(p.expires):
		c.drop(p)
	case p != k.earlier[r.TP]:
	case errors.Is(k.proofs[r.TP], kerr.OffsetOutOfRange):
		c.drop(p)
	case !k.proves(r.TP):
		return nil, "its leader has not confirmed that it may be read"
	}
	if c.partitions[r.TP] == nil {
		p = c.open(r)
	}
	p.reach = max(p.reach, r.To, r.LogEnd)
	return p, ""
}

func (k *check) proves(tp kafka.TP) bool {
	refusal, answered := k.proofs[tp]
	return answered && refusal == nil
}
