package testkit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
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

// Transact writes the values to partition 0 in a transaction, and returns what ends it.
func (k *Kit) Transact(topic string, values ...string) (end func(kgo.TransactionEndTry)) {
	k.t.Helper()
	client := k.NewClient(kgo.TransactionalID(k.Name("tx")), kgo.TransactionTimeout(5*time.Minute))
	k.check(client.BeginTransaction())
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	k.check(client.ProduceSync(context.Background(), records...).FirstErr())
	return func(how kgo.TransactionEndTry) {
		k.check(client.EndTransaction(context.Background(), how))
		k.AwaitMarkers(topic)
	}
}

// AwaitMarkers waits until no transaction is open in the topic. A broker answers
// a commit before it has written the markers.
func (k *Kit) AwaitMarkers(topic string) {
	k.t.Helper()
	Eventually(k.t, "the transaction's markers", func() bool {
		stable, err1 := k.Admin.ListCommittedOffsets(context.Background(), topic)
		ends, err2 := k.Admin.ListEndOffsets(context.Background(), topic)
		settled := errors.Join(err1, err2, stable.Error(), ends.Error()) == nil
		ends.Each(func(end kadm.ListedOffset) { settled = settled && stable[topic][end.Partition].Offset == end.Offset })
		return settled
	})
}

// DeleteBefore deletes the start of partition 0, as retention would.
func (k *Kit) DeleteBefore(topic string, offset int64) {
	k.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	responses, err := k.Admin.DeleteRecords(context.Background(), offsets)
	k.check(errors.Join(err, responses.Error()))
}

// Configure changes a setting of a topic, and waits until a broker shows it.
func (k *Kit) Configure(topic, name, value string) {
	k.t.Helper()
	ctx := context.Background()
	_, err := k.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Op: kadm.SetConfig, Name: name, Value: &value}}, topic)
	k.check(err)
	Eventually(k.t, name+" is "+value, func() bool {
		described, err := k.Admin.DescribeTopicConfigs(ctx, topic)
		return err == nil && slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == name && c.MaybeValue() == value })
	})
}

func (k *Kit) check(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}
