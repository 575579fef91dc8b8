package kafka

import (
	"context"
	"maps"
	"slices"
	"time"
)

// listingLife bounds the reuse of a listing, since retention moves a log's start.
const listingLife = time.Second

// ListOrder says what to list.
type ListOrder struct {
	Topics   []string
	Optional bool // a topic that does not exist is left out
	Stable   bool // a log ends at its first open transaction
	// Wants picks the partitions whose extents are needed. nil picks none.
	Wants func(TP) bool
	// Since, unless zero, accepts a listing that was asked for after it.
	Since time.Time
}

func (o *ListOrder) pick(leaders Leaders) []TP {
	return slices.DeleteFunc(SortedTPs(leaders), func(tp TP) bool { return o.Wants == nil || !o.Wants(tp) })
}

// listing is the latest answer about one topic. It is never edited.
type listing struct {
	asked, answered time.Time
	stable          bool
	leaders         Leaders
	extents         map[TP]Extent
}

// List returns the leaders of all the topics' partitions, and the extents of the
// wanted ones. For topics that have not changed it takes one round trip.
func (c *Client) List(ctx context.Context, o ListOrder) (Leaders, map[TP]Extent, error) {
	if leaders, extents, ok := c.topics.recent(&o); ok {
		return leaders, extents, nil
	}
	asked := time.Now()
	leaders, extents, err := c.listAfresh(ctx, &o)
	if err == nil && o.Wants != nil {
		c.topics.keep(asked, o.Stable, leaders, extents)
	}
	return leaders, extents, err
}

// listAfresh asks the last known leaders for the extents while it looks the leaders
// up. Their answers count only if the partitions, leaders, epochs and ids are the same.
func (c *Client) listAfresh(ctx context.Context, o *ListOrder) (Leaders, map[TP]Extent, error) {
	known := c.topics.lastLeaders(o.Topics)
	early, cancel := context.WithCancel(ctx)
	defer cancel()
	var extents map[TP]Extent
	listed := make(chan error, 1)
	go func() {
		var err error
		extents, err = c.extentsToFetch(early, known, o)
		listed <- err
	}()
	leaders, err := c.LeadersOf(ctx, o.Topics, o.Optional)
	if err != nil {
		return nil, nil, err
	}
	if maps.Equal(leaders, known) {
		err = <-listed
		return leaders, extents, err
	}
	cancel()
	fresh, err := c.extentsToFetch(ctx, leaders, o)
	return leaders, fresh, err
}

// extentsToFetch is Extents, and meanwhile opens the connections for the fetches to come.
func (c *Client) extentsToFetch(ctx context.Context, leaders Leaders, o *ListOrder) (map[TP]Extent, error) {
	tps := o.pick(leaders)
	if len(tps) == 0 {
		return nil, nil
	}
	for _, tp := range tps {
		c.openLane(leaders[tp].Node)
	}
	return c.Extents(ctx, leaders, tps, o.Stable)
}

func (c *Client) openLane(node int32) {
	address, known := c.topics.addresses.Load(node)
	if !known {
		return
	}
	if lane, err := c.mainLanes.To(node); err == nil {
		lane.Open(c.dial, address.(string), maxIdle)
	}
}

// lastLeaders returns the leaders of those topics that have been looked up before.
func (t *topicCache) lastLeaders(topics []string) Leaders {
	leaders := Leaders{}
	for _, topic := range topics {
		if shape, ok := t.shapes.Load(topic); ok {
			maps.Copy(leaders, shape.(*Shape).leaders)
		}
	}
	return leaders
}

func (t *topicCache) keep(asked time.Time, stable bool, leaders Leaders, extents map[TP]Extent) {
	byTopic := map[string]*listing{}
	for tp, leader := range leaders {
		l := byTopic[tp.Topic]
		if l == nil {
			l = &listing{asked, time.Now(), stable, Leaders{}, map[TP]Extent{}}
			byTopic[tp.Topic] = l
		}
		l.leaders[tp] = leader
		if e, ok := extents[tp]; ok {
			l.extents[tp] = e
		}
	}
	for topic, l := range byTopic {
		t.listings.Store(topic, l)
	}
}

// recent answers an order from the listings at hand, if they have all of it.
func (t *topicCache) recent(o *ListOrder) (_ Leaders, _ map[TP]Extent, ok bool) {
	leaders, extents := Leaders{}, map[TP]Extent{}
	for _, topic := range o.Topics {
		kept, _ := t.listings.Load(topic)
		l, _ := kept.(*listing)
		if l == nil || o.Since.IsZero() || !l.asked.After(o.Since) || time.Since(l.answered) > listingLife || l.stable != o.Stable {
			return nil, nil, false
		}
		maps.Copy(leaders, l.leaders)
		for _, tp := range o.pick(l.leaders) {
			if extents[tp], ok = l.extents[tp]; !ok {
				return nil, nil, false
			}
		}
	}
	return leaders, extents, true
}
