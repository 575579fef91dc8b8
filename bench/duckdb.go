package main

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Each dataset is a loaded table with the name of its topic, and with this suffix a view of its source.
const unloaded = "_unloaded"

// DuckDB is told the types, so it samples nothing, and it stores arrays and decimals in its own forms.
const (
	duckEvents = `{id: 'BIGINT', type: 'VARCHAR', occurred_at: 'TIMESTAMP', session: 'VARCHAR',
		customer: 'STRUCT(id VARCHAR, plan VARCHAR)', geo: 'STRUCT(country VARCHAR, city VARCHAR)',
		device: 'STRUCT(os VARCHAR, mobile BOOLEAN, agent VARCHAR)', page: 'VARCHAR', referrer: 'VARCHAR', status: 'BIGINT',
		latency_ms: 'BIGINT', product_id: 'BIGINT', amount: 'DOUBLE', tax: 'DECIMAL(12,2)', coupon: 'VARCHAR',
		items: 'STRUCT(sku VARCHAR, quantity BIGINT, price DOUBLE)[]', tags: 'VARCHAR[]'}`
	duckProducts = `{id: 'BIGINT', category: 'VARCHAR'}`
	// Its times have no zone, which spares it the calendar arithmetic of one.
	duckNow = "make_timestamp(epoch_us(now()))"
)

// file writes some of a dataset's messages as JSON Lines, once.
func (b *bench) file(d *dataset, from, to int) (string, error) {
	path := filepath.Join(b.folder, fmt.Sprintf("%s-%d-%d.jsonl", d.topic, from, to))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return path, nil
	}
	if err != nil {
		return "", err
	}
	lines := bufio.NewWriterSize(file, 1<<20)
	for n := from; n < to && err == nil; n++ {
		var message []byte
		message, err = d.message(n)
		_, _ = lines.Write(append(message, '\n'))
	}
	// Without the Sync, the kernel would write the file out during the timed runs.
	return path, errors.Join(err, lines.Flush(), file.Sync(), file.Close())
}

// duckDB is the peer, and the judge of every answer.
type duckDB struct {
	db *sql.DB
	// loaded is the number of rows in each table.
	loaded map[string]int
}

// loadDuckDB brings DuckDB's tables up to date with the topics.
func (b *bench) loadDuckDB(ctx context.Context, e *events) error {
	if b.duck == nil {
		db, err := b.open("duckdb", "")
		if err != nil {
			return err
		}
		b.duck = &duckDB{db: db, loaded: map[string]int{}}
	}
	return errors.Join(
		b.loadTable(ctx, e.dataset, "*, customer.id AS _key, occurred_at AS _timestamp", duckEvents),
		b.loadTable(ctx, products(), "*", duckProducts))
}

func (b *bench) loadTable(ctx context.Context, d *dataset, list, columns string) error {
	loaded := b.duck.loaded[d.topic]
	if loaded == d.rows {
		return nil
	}
	path, err := b.file(d, loaded, d.rows)
	if err != nil {
		return err
	}
	source := fmt.Sprintf("SELECT %s FROM read_json('%s', format = 'newline_delimited', columns = %s)", list, path, columns)
	load := fmt.Sprintf("INSERT INTO %s %s", d.topic, source)
	if loaded == 0 {
		load = fmt.Sprintf("CREATE VIEW %s AS %s; CREATE TABLE %s AS %[2]s", d.topic+unloaded, source, d.topic)
	}
	b.duck.loaded[d.topic] = d.rows
	_, err = b.duck.db.ExecContext(ctx, load)
	return err
}

func (d *duckDB) ask(ctx context.Context, query, now string) (result, error) {
	return ask(ctx, d.db, strings.ReplaceAll(query, "now()", now))
}

// judge compares an answer with that of the loaded table, at the answer's own now().
func (d *duckDB) judge(ctx context.Context, q question, e *events, got result) error {
	now := duckNow
	if q.slides() && len(got) > 0 {
		now = "TIMESTAMP '" + got[0][len(got[0])-1] + "'"
	}
	want, err := d.ask(ctx, q.forDuckDB(e, ""), now)
	if err != nil {
		return err
	}
	return got.check(want)
}
