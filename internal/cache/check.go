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
	// deniedLife spares a broker's log a line about the same refusal for each statement.
	deniedLife = time.Minute
)

// check asks the brokers whether a read may use the cache, while its window is being fixed.
type check struct {
	// earlier are the partitions that were there at the start. What a later one holds was
	// fetched after that, and so needs no proof.
	earlier map[kafka.TP]*partition

	done     chan struct{} // closed when the rest is set
	policies map[string]kafka.Policy
	proofs   map[kafka.TP]error
}

// startCheck returns nil if there is nothing to use, and the read is to keep nothing.
func (c *Cache) startCheck(client *kafka.Client, spec *fetch.ReadSpec, keeps bool) *check {
	k := &check{earlier: map[kafka.TP]*partition{}, done: make(chan struct{})}
	probes := map[kafka.TP]kafka.Probe{}
	c.mu.Lock()
	defer c.mu.Unlock()
	topics := map[string]bool{}
	for _, topic := range spec.Topics {
		topics[topic] = spec.Bounds.KeepsTopic(topic) && time.Since(c.denied[topic]) > deniedLife
	}
	maps.DeleteFunc(topics, func(_ string, asked bool) bool { return !asked })
	for tp, p := range c.partitions {
		if topics[tp.Topic] {
			k.earlier[tp] = p
		}
		if topics[tp.Topic] && spec.MayCover(tp) {
			probes[tp] = kafka.Probe{Leader: p.leader, Offset: p.reach}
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
		asking.Wait()
	}()
	return k
}

// admit returns what is known of a range's partition, or else why the read cannot use the cache there.
func (c *Cache) admit(k *check, r fetch.Range) (_ *partition, whyNot string) {
	p, policy := c.partitions[r.TP], k.policies[r.Topic]
	if policy.Denied {
		c.denied[r.Topic] = time.Now()
	}
	switch {
	case r.Leader.TopicID == kafka.TopicID{}:
		return nil, "the broker gives it no id, so it could be made again unseen"
	case r.Leader.Epoch < 0:
		return nil, "the broker gives it no leader epoch, so it could be cut back unseen"
	case policy.Cleanup == "":
		return nil, "its cleanup.policy cannot be read, which takes the right DescribeConfigs"
	case strings.TrimSpace(policy.Cleanup) != "delete":
		c.drop(p)
		return nil, "its cleanup.policy is " + policy.Cleanup + ", and compaction removes messages unseen"
	}
	proof, probed := k.proofs[r.TP]
	switch {
	case p == nil:
	case p.leader != r.Leader:
		c.drop(p)
	case p != k.earlier[r.TP], probed && proof == nil:
	case errors.Is(proof, kerr.OffsetOutOfRange):
		c.drop(p)
	default:
		return nil, "its leader has not confirmed that it may be read"
	}
	if c.partitions[r.TP] == nil {
		p = c.open(r)
	}
	p.reach = max(p.reach, r.To, r.LogEnd)
	return p, ""
}
