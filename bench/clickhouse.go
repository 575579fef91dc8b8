package main

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:embed clickhouse.py
var clickHouseScript string

const (
	// A direct SELECT gives what one fetch brings, so the fetches are large.
	clickHouseConfig = `<clickhouse><kafka><consumer><max_partition_fetch_bytes>16000000</max_partition_fetch_bytes></consumer></kafka></clickhouse>`
	clickHouseSetUp  = `SET stream_like_engine_allow_direct_select = 1, date_time_input_format = 'best_effort',
		date_time_output_format = 'iso', session_timezone = 'UTC'`
)

var clickHouseEvents = []string{
	"id Int64", "type Few", "occurred_at DateTime64(3)", "session String", "customer Tuple(id String, plan Few)",
	"geo Tuple(country Few, city Few)", "device Tuple(os Few, mobile Bool, agent Few)", "page Few", "referrer FewOrNull",
	"status Int64", "latency_ms Int64", "product_id Int64", "amount Float64", "tax Decimal(12,2)", "coupon FewOrNull",
	"items Array(Tuple(sku Few, quantity Int64, price Float64))", "tags Array(Few)",
}

// A text with few values gets a dictionary in a stored table. In one read, making it would cost more than it saves.
var (
	storedTypes = strings.NewReplacer("FewOrNull", "LowCardinality(Nullable(String))", "Few", "LowCardinality(String)")
	plainTypes  = strings.NewReplacer("FewOrNull", "Nullable(String)", "Few", "String")
)

// clickHouse is a Python process with chdb in it.
type clickHouse struct {
	requests *json.Encoder
	replies  *json.Decoder
	// loaded is the number of rows in each table.
	loaded map[string]int
}

func (b *bench) startClickHouse(ctx context.Context) error {
	config := filepath.Join(b.folder, "clickhouse.xml")
	command := exec.CommandContext(ctx, b.chdb, "-c", clickHouseScript, filepath.Join(b.folder, "clickhouse")+"?config-file="+config)
	command.Stderr = os.Stderr
	in, err1 := command.StdinPipe()
	out, err2 := command.StdoutPipe()
	if err := errors.Join(err1, err2, os.WriteFile(config, []byte(clickHouseConfig), 0o600)); err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	b.atClose(func() { _, _ = in.Close(), command.Wait() })
	b.click = &clickHouse{requests: json.NewEncoder(in), replies: json.NewDecoder(out), loaded: map[string]int{}}
	return b.click.run(clickHouseSetUp)
}

func (c *clickHouse) ask(query string) (result, error) {
	var reply struct {
		Rows  result
		Error string
	}
	if err := c.requests.Encode(query); err != nil {
		return nil, err
	}
	if err := c.replies.Decode(&reply); err != nil {
		return nil, fmt.Errorf("chdb ended: %w", err)
	}
	if reply.Error != "" {
		return nil, errors.New(reply.Error)
	}
	for _, row := range reply.Rows {
		for i, cell := range row {
			if at, err := time.Parse(time.RFC3339, cell); err == nil {
				row[i] = cellOf(at)
			}
		}
	}
	return reply.Rows, nil
}

func (c *clickHouse) run(statements ...string) error {
	for _, statement := range statements {
		if _, err := c.ask(statement); err != nil {
			return err
		}
	}
	return nil
}

// loadClickHouse brings a MergeTree table up to date with its topic.
func (b *bench) loadClickHouse(d *dataset, columns, computed, order string) error {
	loaded := b.click.loaded[d.topic]
	if loaded == d.rows {
		return nil
	}
	path, err := b.file(d, loaded, d.rows)
	if err != nil {
		return err
	}
	b.click.loaded[d.topic] = d.rows
	insert := fmt.Sprintf("INSERT INTO %s SELECT * FROM file('%s', JSONEachRow, '%s')", d.topic, path, columns)
	if loaded > 0 {
		return b.click.run(insert)
	}
	create := fmt.Sprintf("CREATE TABLE %s (%s%s) ENGINE = MergeTree ORDER BY %s", d.topic, columns, computed, order)
	return b.click.run(create, insert, "OPTIMIZE TABLE "+d.topic+" FINAL")
}

func (b *bench) clickHouseEngine(m measure, e *events) engine {
	return engine{
		name: clickHouseName,
		once: m == firstRead,
		prepare: func(ctx context.Context, _ question, _ int) error {
			if b.click != nil {
				return nil
			}
			return b.startClickHouse(ctx)
		},
		catchUp: func() error {
			err := b.loadClickHouse(products(), "id Int64, category String", "", "id")
			if err != nil || m == firstRead {
				return err
			}
			const computed = ", _key String MATERIALIZED customer.id, _timestamp DateTime64(3) MATERIALIZED occurred_at"
			return b.loadClickHouse(e.dataset, storedTypes.Replace(strings.Join(clickHouseEvents, ", ")), computed, "_timestamp")
		},
		ask: func(_ context.Context, q question) (result, error) {
			query := cmp.Or(q.clickHouse, q.sql)
			if m == firstRead {
				if err := b.consumeInClickHouse(q, e); err != nil {
					return nil, err
				}
				query = strings.ReplaceAll(query, "{events}", "consumed")
			}
			return b.click.ask(e.fillIn(query, ""))
		},
	}
}

// consumeInClickHouse reads the fields of a question through the Kafka engine,
// into the table consumed. One SELECT does not reach the end of a topic, and
// JSONExtract on whole messages is quicker than the engine's own JSONEachRow.
func (b *bench) consumeInClickHouse(q question, e *events) error {
	columns := slices.DeleteFunc(slices.Clone(clickHouseEvents), func(column string) bool {
		name, _, _ := strings.Cut(column, " ")
		return name != "id" && !strings.Contains(" "+strings.ReplaceAll(q.columns, ".", " . ")+" ", " "+name+" ")
	})
	fields := plainTypes.Replace(strings.Join(columns, ", "))
	group := "bench-" + rand.Text()
	b.atClose(func() { _, _ = b.admin.DeleteGroup(context.Background(), group) })
	err := b.click.run("DROP TABLE IF EXISTS source", "DROP TABLE IF EXISTS consumed",
		fmt.Sprintf("CREATE TABLE consumed (%s, _key String, _timestamp DateTime64(3)) ENGINE = Memory", fields),
		fmt.Sprintf(`CREATE TABLE source (message String) ENGINE = Kafka('%s', '%s', '%s', RawBLOB)
			SETTINGS kafka_commit_on_select = 1, kafka_max_block_size = %d, kafka_poll_max_batch_size = %[4]d`,
			b.brokers, e.topic, group, e.rows))
	insert := "INSERT INTO consumed SELECT untuple(JSONExtract(message, 'Tuple(" + fields + ")')), _key, _timestamp_ms FROM source"
	for deadline := time.Now().Add(startTimeout); err == nil && time.Now().Before(deadline); {
		if err = b.click.run(insert); err != nil {
			break
		}
		var done result
		done, err = b.click.ask(fmt.Sprintf("SELECT count() FROM consumed HAVING count() >= %d", e.rows))
		if len(done) > 0 {
			return nil
		}
	}
	return cmp.Or(err, errors.New("the Kafka engine does not reach the end of the topic"))
}
