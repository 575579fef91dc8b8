package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	day          = 24 * time.Hour
	eventSpan    = 30 * day
	mostUsers    = 200_000
	productCount = 5000
	// newMessages is how many arrive between two refreshes.
	newMessages = 1000
	// staleAfter keeps the windows that end at now() well filled.
	staleAfter = 6 * time.Hour
)

var (
	eventTypes = strings.Fields("view view view view click click click search search cart purchase refund")
	countries  = strings.Fields("US US US US DE DE GB GB FR IN IN BR JP CA AU NL SE ES IT MX PL KR NG ZA")
	plans      = strings.Fields("free free free plus plus pro team")
	systems    = strings.Fields("android android ios ios windows macos linux")
	sections   = strings.Fields("products products products search help blog account checkout")
	referrers  = strings.Fields("search.example news.example social.example mail.example video.example")
	tags       = strings.Fields("new sale mobile beta gift bulk retry promo")
	categories = strings.Fields("books games garden kitchen music office outdoor pets shoes tools toys")
	agents     = []string{
		"Mozilla/5.0 (Linux; Android 14) Chrome/126.0", "Mozilla/5.0 (iPhone; iOS 17_5) Safari/604.1",
		"Mozilla/5.0 (Windows NT 10.0) Edge/125.0", "Mozilla/5.0 (X11; Linux) Firefox/127.0",
	}
)

// events is a topic of a shop's clicks and purchases. The key of a message is
// its customer.id and the timestamp its occurred_at, so a file of the values
// alone gives a peer all that the topic has.
type events struct {
	*dataset
	// end is when the topic was made. The first dataset.messages events lie in the thirty days before it.
	end time.Time
}

func (b *bench) eventsNamed(name string, messages int) *events {
	d := newDataset(name, messages, nil)
	if known := b.eventTopics[d.topic]; known != nil {
		return known
	}
	e := &events{dataset: d, end: time.Now().Truncate(time.Second)}
	d.message = func(n int) ([]byte, error) { return e.appendJSON(make([]byte, 0, 640), n), nil }
	d.label = func(n int, r *kgo.Record) {
		user, at := e.whoAndWhen(n)
		r.Key, r.Timestamp = []byte(userKey(user)), at
	}
	d.batchBytes, d.current = 16<<10, e.adopt
	b.eventTopics[d.topic] = e
	return e
}

// still is the topic that no run writes to.
func (b *bench) still() *events { return b.eventsNamed("events", b.messages) }

// live is a topic that grows with each refresh.
func (b *bench) live(messages int) *events { return b.eventsNamed("live", messages) }

// adopt takes over a topic of an earlier run, unless it is stale or has grown by over a hundredth.
func (e *events) adopt(ctx context.Context, b *bench, found int) (bool, error) {
	if found < e.messages || found > e.messages+e.messages/100 {
		return false, nil
	}
	var id int
	var at time.Time
	err := b.db.QueryRowContext(ctx, "SELECT id, _timestamp FROM "+e.topic+" LIMIT 1").Scan(&id, &at)
	_, fresh := e.whoAndWhen(id)
	age := fresh.Sub(at)
	if err != nil || age > staleAfter {
		return false, err
	}
	e.end, e.rows = e.end.Add(-age), found
	return true, nil
}

// grow writes the next events.
func (b *bench) grow(ctx context.Context, e *events) error {
	e.rows += newMessages
	return b.write(ctx, e.dataset, e.rows-newMessages, e.rows)
}

func userKey(user int) string { return "u" + strconv.Itoa(1_000_000+user) }

// dice gives the same numbers for the same seeds.
type dice struct{ rand.PCG }

func diceFor(purpose uint64, n int) dice {
	var d dice
	d.Seed(purpose, uint64(n)*0x9e3779b97f4a7c15)
	return d
}

func (d *dice) below(n int) int             { return int(d.Uint64() % uint64(n)) }
func (d *dice) among(words []string) string { return words[d.below(len(words))] }

// skewed favours small numbers, as popularity does.
func (d *dice) skewed(n int) int { return d.below(1 + d.below(n)) }

// whoAndWhen makes most events up to ten seconds late, and one in a hundred up to ten minutes.
func (e *events) whoAndWhen(n int) (user int, at time.Time) {
	d := diceFor(2, n)
	user = d.below(min(e.messages/5, mostUsers))
	late := time.Duration(d.below(10_000)) * time.Millisecond
	if d.below(100) == 0 {
		late *= 60
	}
	since := eventSpan / time.Duration(e.messages) * time.Duration(n-e.messages)
	if n > e.messages {
		since = time.Duration(n-e.messages) * time.Millisecond
	}
	return user, e.end.Add(since - late).Truncate(time.Millisecond).UTC()
}

func eventType(n int) string {
	d := diceFor(3, n)
	return d.among(eventTypes)
}

func appendCents(text []byte, cents int) []byte {
	return fmt.Appendf(text, "%d.%02d", cents/100, cents%100)
}

// appendJSON appends the same event for the same number, of about 450 bytes.
func (e *events) appendJSON(text []byte, n int) []byte {
	user, at := e.whoAndWhen(n)
	d, habits := diceFor(4, n), diceFor(5, user)
	text = fmt.Appendf(text, `{"id":%d,"type":"%s","occurred_at":"`, n, eventType(n))
	text = at.AppendFormat(text, "2006-01-02T15:04:05.000Z")
	text = fmt.Appendf(text, `","session":"%016x","customer":{"id":"%s","plan":"%s"},"geo":{"country":"%s","city":"%s"}`,
		d.Uint64(), userKey(user), habits.among(plans), habits.among(countries), habits.among(cities))
	text = fmt.Appendf(text, `,"device":{"os":"%s","mobile":%t,"agent":"%s"},"page":"/%s/%d"`,
		d.among(systems), d.below(3) > 0, d.among(agents), d.among(sections), d.skewed(500))
	if d.below(3) == 0 {
		text = fmt.Appendf(text, `,"referrer":"https://%s/"`, d.among(referrers))
	}
	status := 200
	if d.below(25) == 0 {
		status = []int{400, 404, 500, 503}[d.below(4)]
	}
	cents := 100 + d.skewed(50_000)
	text = fmt.Appendf(text, `,"status":%d,"latency_ms":%d,"product_id":%d,"amount":`, status, 5+d.skewed(2000), d.skewed(productCount))
	text = appendCents(append(appendCents(text, cents), `,"tax":`...), cents*19/100)
	if d.below(10) == 0 {
		text = fmt.Appendf(text, `,"coupon":"SAVE%d"`, 5+5*d.below(8))
	}
	text = append(text, `,"items":[`...)
	for i := range d.below(4) {
		if i > 0 {
			text = append(text, ',')
		}
		text = fmt.Appendf(text, `{"sku":"s%d","quantity":%d,"price":`, d.skewed(productCount), 1+d.below(5))
		text = append(appendCents(text, 100+d.below(9900)), '}')
	}
	return fmt.Appendf(text, `],"tags":["%s"]}`, d.among(tags))
}

func products() *dataset {
	return newDataset("products", productCount, func(n int) ([]byte, error) {
		return fmt.Appendf(nil, `{"id":%d,"category":%q}`, n, categories[n%len(categories)]), nil
	})
}
