package main

import (
	"cmp"
	"strings"
	"time"
)

// question is an everyday query on the events. Its rows come in one order.
type question struct {
	name string
	// sql may name {events}, {products}, {day} (a past date) and {key}. If it
	// uses now(), that is also its last column, so that the answer can be checked.
	sql string
	// duckDB and clickHouse are the peers' own ways to ask, where they differ.
	duckDB, clickHouse string
	// columns are those that it reads of the events.
	columns string
	// with is the statement's WITH clause.
	with string
	// panel marks the one-table aggregates that a dashboard would refresh.
	panel bool
}

var questions = []question{
	{name: "count", panel: true, columns: "id", sql: "SELECT count(*) FROM {events}"},
	{
		name: "count by type", panel: true, columns: "type",
		sql: "SELECT type, count(*) FROM {events} GROUP BY 1 ORDER BY 1",
	},
	{
		name: "two nested groups", panel: true, columns: "geo.country device.os amount latency_ms",
		sql: "SELECT geo.country, device.os, sum(amount), avg(latency_ms) FROM {events} GROUP BY 1, 2 ORDER BY 1, 2",
	},
	{
		name: "three filters", panel: true, columns: "type geo.country amount",
		sql: "SELECT count(*), sum(amount) FROM {events} WHERE type = 'purchase' AND geo.country IN ('DE', 'FR', 'NL') AND amount > 100",
	},
	{
		name: "error rate", panel: true, columns: "customer.plan status latency_ms",
		sql: "SELECT customer.plan, count(*) FILTER (WHERE status >= 500), count(*), max(latency_ms) FROM {events} GROUP BY 1 ORDER BY 1",
	},
	{
		name: "optional field", panel: true, columns: "coupon amount",
		sql: "SELECT coupon, count(*), avg(amount) FROM {events} WHERE coupon IS NOT NULL GROUP BY 1 ORDER BY 1",
	},
	{
		name: "LIKE", panel: true, columns: "device.agent page",
		sql: "SELECT count(*) FROM {events} WHERE device.agent LIKE '%Firefox%' AND page LIKE '/checkout/%'",
	},
	{
		name: "text functions", panel: true, columns: "page referrer",
		sql:        "SELECT upper(split_part(page, '/', 2)), coalesce(referrer, 'direct'), count(*) FROM {events} GROUP BY 1, 2 ORDER BY 1, 2",
		clickHouse: "SELECT upper(splitByChar('/', page)[2]), coalesce(referrer, 'direct'), count(*) FROM {events} GROUP BY 1, 2 ORDER BY 1, 2",
	},
	{
		name: "CASE buckets", panel: true, columns: "latency_ms",
		sql: "SELECT CASE WHEN latency_ms < 100 THEN 'fast' WHEN latency_ms < 1000 THEN 'fair' ELSE 'slow' END, count(*) FROM {events} GROUP BY 1 ORDER BY 1",
	},
	{
		name: "by hour", panel: true, columns: "_timestamp amount",
		sql: "SELECT date_trunc('hour', _timestamp), count(*), sum(amount) FROM {events} GROUP BY 1 ORDER BY 1",
	},
	{
		name: "by day of a payload time", panel: true, columns: "occurred_at type",
		sql: "SELECT date_trunc('day', occurred_at), type, count(*) FROM {events} GROUP BY 1, 2 ORDER BY 1, 2",
	},
	{
		name: "last 24 hours", panel: true, columns: "_timestamp geo.country latency_ms",
		sql: "SELECT geo.country, count(*), avg(latency_ms), now() FROM {events} WHERE _timestamp > now() - INTERVAL '24 hours' GROUP BY 1 ORDER BY 1",
	},
	{
		name: "last 7 days of a payload time", panel: true, columns: "occurred_at type amount",
		sql: "SELECT type, sum(amount), now() FROM {events} WHERE occurred_at > now() - INTERVAL '7 days' GROUP BY 1 ORDER BY 1",
	},
	{
		name: "one past day", panel: true, columns: "_timestamp status",
		sql: "SELECT status, count(*) FROM {events} WHERE _timestamp::date = DATE '{day}' GROUP BY 1 ORDER BY 1",
	},
	{
		name: "top pages", panel: true, columns: "page",
		sql: "SELECT page, count(*) FROM {events} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
	},
	{
		name: "largest amounts", columns: "id customer.id amount",
		sql: "SELECT id, customer.id, amount FROM {events} ORDER BY amount DESC, id LIMIT 10",
	},
	{
		name: "newest", columns: "_timestamp id type",
		sql: "SELECT _timestamp, id, type FROM {events} ORDER BY _timestamp DESC, id LIMIT 20",
	},
	{
		name: "one key", columns: "_key id type amount",
		sql: "SELECT id, type, amount FROM {events} WHERE _key = '{key}' ORDER BY id",
	},
	{
		name: "count(DISTINCT)", panel: true, columns: "type customer.id",
		sql: "SELECT type, count(DISTINCT customer.id) FROM {events} GROUP BY 1 ORDER BY 1",
	},
	{
		name: "a group for each customer", panel: true, columns: "customer.id latency_ms",
		sql: "SELECT customer.id, count(*), sum(latency_ms) FROM {events} GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT 10",
	},
	{
		name: "DECIMAL arithmetic", panel: true, columns: "geo.country amount tax", with: " WITH (Columns = 'tax DECIMAL(12,2)')",
		sql: "SELECT geo.country, sum(amount::decimal(12,2) - tax), sum(tax * 3) FROM {events} GROUP BY 1 ORDER BY 1",
		// Its cast from a double cuts off, where the others round.
		clickHouse: "SELECT geo.country, sum((amount + 0.005)::decimal(12,2) - tax), sum(tax * 3) FROM {events} GROUP BY 1 ORDER BY 1",
	},
	{
		name: "json_array_elements", columns: "items",
		sql:        "SELECT i ->> 'sku', sum((i ->> 'quantity')::bigint) FROM {events}, json_array_elements(items) AS i GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
		duckDB:     "SELECT i.sku, sum(i.quantity) FROM (SELECT unnest(items) AS i FROM {events}) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
		clickHouse: "SELECT sku, sum(quantity) FROM {events} ARRAY JOIN items.sku AS sku, items.quantity AS quantity GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
	},
	{
		name: "latest.", columns: "_key _timestamp type",
		sql:        "SELECT type, count(*) FROM latest.{events} GROUP BY 1 ORDER BY 1",
		duckDB:     "SELECT last, count(*) FROM (SELECT arg_max(type, id) AS last FROM {events} GROUP BY _key) GROUP BY 1 ORDER BY 1",
		clickHouse: "SELECT last, count(*) FROM (SELECT argMax(type, id) AS last FROM {events} GROUP BY _key) GROUP BY 1 ORDER BY 1",
	},
	{
		name: "window function", columns: "customer.id id type",
		sql: "SELECT type, count(*) FROM (SELECT type, row_number() OVER (PARTITION BY customer.id ORDER BY id) AS n FROM {events}) AS e " +
			"WHERE n = 1 GROUP BY 1 ORDER BY 1",
	},
	{
		name: "join", columns: "product_id amount",
		sql: "SELECT p.category, count(*), sum(e.amount) FROM {events} e JOIN {products} p ON p.id = e.product_id GROUP BY 1 ORDER BY 1",
	},
}

func (q question) slides() bool { return strings.Contains(q.sql, "now()") }

// warmUps are two other statements that read the question's columns. They differ,
// so that the second is not answered from what the first worked out.
func (q question) warmUps(e *events) (statements []string) {
	table := e.topic
	if strings.Contains(q.sql, "latest.") {
		// It also reads whether a message is a tombstone.
		table = "latest." + table
	}
	for _, aggregate := range []string{"min(", "max("} {
		list := aggregate + strings.Join(strings.Fields(q.columns), "), "+aggregate) + ")"
		statements = append(statements, "SELECT "+list+" FROM "+table+q.with)
	}
	return statements
}

// fillIn returns a query on tables named after the topics, with a suffix.
func (e *events) fillIn(query, suffix string) string {
	user, _ := e.whoAndWhen(e.messages / 2)
	return strings.NewReplacer("{events}", e.topic+suffix, "{products}", products().topic+suffix,
		"{day}", e.end.Add(-20*day).UTC().Format(time.DateOnly), "{key}", userKey(user)).Replace(query)
}

func (q question) forUs(e *events) string { return e.fillIn(q.sql, "") + q.with }

func (q question) forDuckDB(e *events, suffix string) string {
	return e.fillIn(cmp.Or(q.duckDB, q.sql), suffix)
}
