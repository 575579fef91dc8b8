package demo

import (
	"context"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestSameDataOnEveryRun(t *testing.T) {
	timeless := func(now time.Time) []order {
		orders := newShop(now).pastOrders()
		for i, o := range orders {
			if age := now.Sub(o.CreatedAt); age < 0 || age > span {
				t.Fatalf("order %d is %v old", o.ID, age)
			}
			orders[i].CreatedAt = time.Time{}
		}
		return orders
	}
	if !reflect.DeepEqual(timeless(time.Unix(1e9, 0)), timeless(time.Unix(2e9, 0))) {
		t.Error("the orders depend on the clock")
	}
}

func TestOrdersKeepArriving(t *testing.T) {
	d, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	d.KeepOrdering(10 * time.Millisecond)
	client, err := kgo.NewClient(kgo.SeedBrokers(d.Brokers()...), kgo.ConsumeTopics("orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	for ids := map[int]bool{}; len(ids) < orderCount+3; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("after %d orders: %v", len(ids), err)
		}
		for r := range fetches.RecordsAll() {
			var o order
			if err := json.Unmarshal(r.Value, &o); err != nil || ids[o.ID] || o.Customer.City != d.shop.customers[o.Customer.ID-1].City {
				t.Fatalf("%s: %v", r.Value, err)
			}
			ids[o.ID] = true
		}
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		d, err := Start()
		if err != nil {
			b.Fatal(err)
		}
		d.Close()
	}
}
