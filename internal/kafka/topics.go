package kafka

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// A topic's shape is kept long enough to spare a run of INSERTs the round
	// trip, and no longer, as added partitions change where keys go.
	shapeLife  = time.Second
	policyLife = time.Minute
)

// Shape is what a producer needs to know of a topic.
type Shape struct {
	ID         TopicID
	Partitions int
	WithLeader []int32 // the partitions that have a leader
	Seen       time.Time

	leaders Leaders
}

type cleanupPolicy struct {
	read, compacted bool
	seen            time.Time
}

type topicCache struct {
	shapes    sync.Map // topic -> *Shape
	policies  sync.Map // topic -> cleanupPolicy
	origins   sync.Map // topic -> Origin, from the latest answer that had it
	listings  sync.Map // topic -> *listing
	addresses sync.Map // node -> string
}

// learn drops what an answer shows to be outdated. It keeps the shapes of topics
// that were asked for by name.
func (t *topicCache) learn(resp *kmsg.MetadataResponse, byName bool) {
	for _, b := range resp.Brokers {
		t.addresses.Store(b.NodeID, brokerAddress(b.Host, b.Port))
	}
	for _, topic := range resp.Topics {
		if topic.Topic == nil {
			continue
		}
		if topic.ErrorCode != 0 {
			t.forget(*topic.Topic)
			continue
		}
		now := Origin{topic.TopicID, int32(len(topic.Partitions))}
		if before, _ := t.origins.Swap(*topic.Topic, now); before != now {
			t.forget(*topic.Topic)
		}
		if byName && len(topic.Partitions) > 0 {
			t.shapes.Store(*topic.Topic, newShape(&topic))
		}
	}
}

// Knows reports that the topic existed when it was last looked up, however long ago.
func (c *Client) Knows(topic string) bool {
	_, known := c.topics.shapes.Load(topic)
	return known
}

// KnownID returns a topic's id as it was last seen, or zero. It asks no broker.
func (c *Client) KnownID(topic string) TopicID {
	known, _ := c.topics.origins.Load(topic)
	origin, _ := known.(Origin)
	return origin.TopicID
}

// CachedShape returns a topic's shape if it is fresh, or nil. It asks no broker.
func (c *Client) CachedShape(topic string) *Shape {
	if cached, ok := c.topics.shapes.Load(topic); ok && time.Since(cached.(*Shape).Seen) < shapeLife {
		return cached.(*Shape)
	}
	return nil
}

// ForgetShape makes the next ShapeOf ask a broker.
func (c *Client) ForgetShape(topic string) { c.topics.shapes.Delete(topic) }

func (t *topicCache) forget(topic string) {
	t.shapes.Delete(topic)
	t.policies.Delete(topic)
	t.listings.Delete(topic)
}

// askMetadata asks once about the topics, or about all of them for nil. It
// never creates one, whatever the broker's setting.
func (c *Client) askMetadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = false
	if topics != nil {
		req.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
	}
	for i := range topics {
		req.Topics[i].Topic = &topics[i]
	}
	resp, err := req.RequestWith(ctx, c.Raw)
	if err != nil {
		return nil, err
	}
	c.health.learn(resp.Brokers)
	c.topics.learn(resp, topics != nil)
	return resp, nil
}

// Topics lists the topics that the user may see, sorted, without Kafka's own.
func (c *Client) Topics(ctx context.Context) ([]string, error) {
	var names []string
	err := c.Retry(ctx, func(ctx context.Context) error {
		resp, err := c.askMetadata(ctx, nil)
		if err != nil {
			return err
		}
		for _, t := range resp.Topics {
			if t.Topic != nil && !t.IsInternal && t.ErrorCode != kerr.TopicAuthorizationFailed.Code {
				names = append(names, *t.Topic)
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// LegalTopic reports whether a topic can have this name.
func LegalTopic(name string) bool {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && name != "." && name != ".." && len(name) <= 249 && strings.Trim(name, legal) == ""
}

func noSuchTopic(topic string) *sqlerr.Error {
	return sqlerr.UnknownTable.New("topic %.300q does not exist", topic).WithHint("CALL CreateTopic makes one")
}

// ShapeOf returns a topic's shape, which may be up to shapeLife old.
func (c *Client) ShapeOf(ctx context.Context, topic string) (*Shape, error) {
	if shape := c.CachedShape(topic); shape != nil {
		return shape, nil
	}
	if !LegalTopic(topic) {
		return nil, noSuchTopic(topic)
	}
	var shape *Shape
	misses := 0
	err := c.Retry(ctx, func(ctx context.Context) error {
		resp, err := c.askMetadata(ctx, []string{topic})
		if err != nil {
			return err
		}
		shape, err = readShape(resp)
		if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException) {
			// A broker that lags has not heard of a new topic yet, so ask the others.
			misses++
			if misses >= min(len(resp.Brokers), 3) {
				c.topics.forget(topic)
				return noSuchTopic(topic)
			}
		} else if err != nil && !kerr.IsRetriable(err) {
			return c.ExplainOn(topic, err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return shape, nil
}

func readShape(resp *kmsg.MetadataResponse) (*Shape, error) {
	if len(resp.Topics) != 1 || resp.Topics[0].Topic == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	t := resp.Topics[0]
	if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
		return nil, err
	}
	if len(t.Partitions) == 0 {
		return nil, kerr.LeaderNotAvailable
	}
	return newShape(&t), nil
}

func newShape(t *kmsg.MetadataResponseTopic) *Shape {
	shape := &Shape{ID: t.TopicID, Partitions: len(t.Partitions), Seen: time.Now(), leaders: make(Leaders, len(t.Partitions))}
	for _, p := range t.Partitions {
		shape.leaders[TP{*t.Topic, p.Partition}] = Leader{p.Leader, p.LeaderEpoch, t.TopicID}
		if p.Leader >= 0 {
			shape.WithLeader = append(shape.WithLeader, p.Partition)
		}
	}
	slices.Sort(shape.WithLeader)
	return shape
}

// Compacted reports which of the topics are compacted. One whose settings
// cannot be read has no entry.
func (c *Client) Compacted(ctx context.Context, topics []string) map[string]bool {
	compacted := map[string]bool{}
	var unknown []string
	for _, topic := range topics {
		if p, ok := c.topics.policies.Load(topic); ok && time.Since(p.(cleanupPolicy).seen) < policyLife {
			if policy := p.(cleanupPolicy); policy.read {
				compacted[topic] = policy.compacted
			}
			continue
		}
		unknown = append(unknown, topic)
	}
	ctx, cancel := c.Patiently(ctx, c.Config.Timeout)
	defer cancel()
	for topic, policy := range c.Policies(ctx, unknown) {
		read, is := policy.Cleanup != "", strings.Contains(policy.Cleanup, "compact")
		if read {
			compacted[topic] = is
		}
		if read || policy.Denied {
			c.topics.policies.Store(topic, cleanupPolicy{read, is, time.Now()})
		}
	}
	return compacted
}
