package testkit

import (
	"context"
	"slices"
)

// Recreate deletes a topic, as another client would, and creates it again with
// one partition that has these messages.
func (k *Kit) Recreate(topic string, values ...string) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if _, err := k.Admin.DeleteTopic(ctx, topic); err != nil {
		k.t.Fatalf("delete topic %s: %v", topic, err)
	}
	k.mu.Lock()
	k.topics = slices.DeleteFunc(k.topics, func(t string) bool { return t == topic })
	k.mu.Unlock()
	k.reconnect()
	k.NamedTopic(topic, 1)
	k.Send(topic, 0, values...)
}

// reconnect replaces the producer, which holds on to what it knew of a topic.
func (k *Kit) reconnect() { k.Client = k.NewClient() }

// AddPartitions takes a topic to n partitions, and waits for their leaders.
func (k *Kit) AddPartitions(topic string, n int) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	resp, err := k.Admin.UpdatePartitions(ctx, n, topic)
	if err == nil {
		err = resp.Error()
	}
	if err != nil {
		k.t.Fatalf("add partitions to %s: %v", topic, err)
	}
	k.awaitLeaders(ctx, topic, n)
	k.reconnect()
}
