package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// ErrStalePlan is in the chain of an error that a statement met before it had
// read or written anything, and that planning it again would avoid.
var ErrStalePlan = errors.New("was deleted and created again as the statement began")

// StalePlan returns the error of a statement that was planned for an earlier
// topic of this name.
func StalePlan(topic string) error {
	return sqlerr.DataLoss.New("topic %q %w", topic, ErrStalePlan).WithHint("run the statement again")
}

// CheckIDs returns StalePlan if a topic no longer has the given id. It asks
// once, and takes no answer for no change.
func (c *Client) CheckIDs(ctx context.Context, ids map[string]TopicID) error {
	ctx, cancel := c.Patiently(ctx, c.Config.Timeout)
	defer cancel()
	leaders, _, _ := c.LookUpLeaders(ctx, slices.Collect(maps.Keys(ids)))
	for tp, l := range leaders {
		if l.TopicID.Differs(ids[tp.Topic]) {
			return StalePlan(tp.Topic)
		}
	}
	return nil
}

// Origins returns each topic's id and its number of partitions.
func (l Leaders) Origins() map[string]Origin {
	origins := map[string]Origin{}
	for tp, leader := range l {
		origins[tp.Topic] = Origin{leader.TopicID, origins[tp.Topic].Partitions + 1}
	}
	return origins
}
