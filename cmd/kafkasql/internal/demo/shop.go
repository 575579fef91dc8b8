package demo

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	day  = 24 * time.Hour
	span = 14 * day

	orderCount    = 5000
	firstOrderID  = 1001
	customerCount = 200
	// The last few customers never order, and are deleted.
	deletedCustomers = 8
)

type city struct{ name, country, warehouse string }

var cities = []city{
	{"Berlin", "DE", "Leipzig"}, {"Paris", "FR", "Lyon"}, {"Madrid", "ES", "Zaragoza"}, {"Amsterdam", "NL", "Tilburg"},
	{"München", "DE", "Leipzig"}, {"Milano", "IT", "Lyon"}, {"Lisboa", "PT", "Zaragoza"}, {"Kraków", "PL", "Leipzig"},
	{"Dublin", "IE", "Tilburg"}, {"Wien", "AT", "Leipzig"},
}

type item struct {
	SKU      string  `json:"sku"`
	Quantity int     `json:"quantity"`
	Price    float64 `json:"price"`
}

// Prices are in quarters, so that their sums as doubles are exact.
var products = []item{
	{SKU: "espresso-1kg", Price: 18.5}, {SKU: "filter-1kg", Price: 16.75}, {SKU: "oat-milk-6l", Price: 11.25},
	{SKU: "cups-500", Price: 24}, {SKU: "decaf-500g", Price: 9.5}, {SKU: "green-tea-250g", Price: 7.75},
	{SKU: "syrup-1l", Price: 6.25}, {SKU: "descaler", Price: 13}, {SKU: "grinder", Price: 189},
}

type customer struct {
	ID      int    `json:"id"`
	Name    string `json:"name"`
	City    string `json:"city"`
	Country string `json:"country"`
	Tier    string `json:"tier"`
	Since   string `json:"since"`

	warehouse string
}

type order struct {
	ID       int     `json:"id"`
	Status   string  `json:"status"`
	Total    float64 `json:"total"`
	Customer struct {
		ID   int    `json:"id"`
		City string `json:"city"`
	} `json:"customer"`
	CreatedAt time.Time `json:"created_at"`
	Items     []item    `json:"items"`
}

// shop makes up the data.
type shop struct {
	random    *rand.Rand
	now       time.Time
	customers []customer // by ID - 1
	orders    int        // so far
}

func newShop(now time.Time) *shop {
	s := &shop{random: rand.New(rand.NewPCG(2026, 1)), now: now.UTC().Truncate(time.Second)}
	names := []string{
		"Harbour", "Juniper", "Copper", "Lantern", "Meadow", "Northside", "Orchard", "Pebble", "Riverbank", "Saffron",
		"Tramline", "Velvet", "Willow", "Amber", "Bridge", "Canal", "Daybreak", "Fern", "Granite", "Market",
	}
	trades := []string{"Café", "Bakery", "Bistro", "Hotel", "Kitchen", "Deli", "Books", "Canteen", "Studios", "Kiosk"}
	for i, n := range s.random.Perm(customerCount) {
		home := cities[s.favouring(len(cities))]
		s.customers = append(s.customers, customer{
			ID: i + 1, Name: names[n%len(names)] + " " + trades[n/len(names)], City: home.name, Country: home.country,
			Tier: "basic", Since: s.now.Add(-span - s.between(day, 900*day)).Format(time.DateOnly), warehouse: home.warehouse,
		})
	}
	return s
}

// favouring returns an index below n, early ones more often.
func (s *shop) favouring(n int) int { return int(float64(n) * math.Pow(s.random.Float64(), 1.6)) }

func (s *shop) between(low, high time.Duration) time.Duration {
	return (low + time.Duration(s.random.Int64N(int64(high-low)))).Truncate(time.Second)
}

func (s *shop) pastOrders() []order {
	var times []time.Time
	for len(times) < orderCount {
		// Trade grows, and swings with the week.
		age := s.between(0, span)
		days := float64(age) / float64(day)
		if s.random.Float64() < 0.75-0.02*days+0.2*math.Sin(2*math.Pi*days/7) {
			times = append(times, s.now.Add(-age))
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	orders := make([]order, len(times))
	for i, at := range times {
		orders[i] = s.newOrder(at)
		switch progress := s.now.Sub(at) - s.between(0, 2*day); {
		case s.random.IntN(25) == 0:
			orders[i].Status = "cancelled"
		case progress > 3*day:
			orders[i].Status = "delivered"
		case progress > day:
			orders[i].Status = "shipped"
		case progress > -day/2:
			orders[i].Status = "paid"
		}
	}
	return orders
}

func (s *shop) newOrder(at time.Time) order {
	o := order{ID: firstOrderID + s.orders, Status: "new", CreatedAt: at.UTC().Truncate(time.Second)}
	s.orders++
	buyer := s.customers[s.favouring(customerCount-deletedCustomers)]
	o.Customer.ID, o.Customer.City = buyer.ID, buyer.City
	for range 1 + s.favouring(3) {
		line := products[s.favouring(len(products))]
		if slices.ContainsFunc(o.Items, func(other item) bool { return other.SKU == line.SKU }) {
			continue
		}
		line.Quantity = 1
		if line.Price < 100 {
			line.Quantity += s.favouring(8)
		}
		o.Items = append(o.Items, line)
		o.Total += float64(line.Quantity) * line.Price
	}
	return o
}

func (o order) record() *kgo.Record {
	r := jsonRecord("orders", o.ID, o, o.CreatedAt)
	sources := []string{"web", "app", "web", "phone"}
	r.Headers = []kgo.RecordHeader{{Key: "source", Value: []byte(sources[o.ID%len(sources)])}}
	return r
}

// customerRecords has every customer, then changes of tier, then the deletions.
func (s *shop) customerRecords() []*kgo.Record {
	var records []*kgo.Record
	at := s.now.Add(-span)
	for _, c := range s.customers {
		records = append(records, jsonRecord("customers", c.ID, c, at))
	}
	promotions := map[string]string{"basic": "silver", "silver": "gold"}
	for range 80 {
		at = at.Add(s.between(time.Hour, 4*time.Hour))
		if c := &s.customers[s.favouring(customerCount/2)]; promotions[c.Tier] != "" {
			c.Tier = promotions[c.Tier]
			records = append(records, jsonRecord("customers", c.ID, c, at))
		}
	}
	for _, c := range s.customers[customerCount-deletedCustomers:] {
		at = at.Add(s.between(time.Minute, time.Hour))
		records = append(records, &kgo.Record{Topic: "customers", Key: key(c.ID), Timestamp: at})
	}
	return records
}

func key(id int) []byte { return []byte(strconv.Itoa(id)) }

func jsonRecord(topic string, id int, value any, at time.Time) *kgo.Record {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("demo: %T is not JSON: %v", value, err))
	}
	return &kgo.Record{Topic: topic, Key: key(id), Value: text, Timestamp: at}
}
