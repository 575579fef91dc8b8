package testkit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestLinkCarriesAllOfAClientsTraffic(t *testing.T) {
	const size, rate = 100_000, 1_000_000
	k := New(t)
	topic := k.Topic(1)
	ways := map[string]func(*Link) kgo.Opt{
		"Dial":  func(l *Link) kgo.Opt { return kgo.Dialer(l.Dial) },
		"Front": func(l *Link) kgo.Opt { return kgo.SeedBrokers(l.Front(k.Brokers...)...) },
	}
	for name, over := range ways {
		link, began := NewLink(t, rate), time.Now()
		client := k.NewClient(over(link), kgo.ConsumeTopics(topic), kgo.ProducerBatchCompression(kgo.NoCompression()))
		record := &kgo.Record{Topic: topic, Value: []byte(strings.Repeat("x", size))}
		if err := client.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Fatal(err)
		}
		client.PollFetches(t.Context())
		Eventually(t, name+" has counted the message both ways", func() bool { return link.Sent() > size && link.Received() > size })
		if took, least := time.Since(began), size*time.Second/rate-linkSlack; took < least {
			t.Errorf("%s took %v, and the rate allows no less than %v", name, took, least)
		}
		client.Close()
	}
}

func TestLinkStopsAndComesBack(t *testing.T) {
	k, link := New(t), NewLink(t, 0)
	fronts := link.Front(k.Brokers...)
	client := k.NewClient(kgo.SeedBrokers(fronts...))
	for name, stop := range map[string]func(){"Silence": link.Silence, "Cut": link.Cut} {
		stop()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if client.Ping(ctx) == nil {
			t.Errorf("a broker answered after %s", name)
		}
		cancel()
		link.Restore()
		Eventually(t, "a broker answers again", func() bool { return client.Ping(t.Context()) == nil })
	}
	brokers, err := kadm.NewClient(client).ListBrokers(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range brokers {
		if address := fmt.Sprint(b.Host, ":", b.Port); !slices.Contains(fronts, address) {
			t.Errorf("the client learned %s, which is not one of %v", address, fronts)
		}
	}
}
