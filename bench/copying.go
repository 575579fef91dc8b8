package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const orderColumns = "id, customer_id, city, status, amount, quantity, gift, created_at, note"

// copyRows compare COPY in each format with the same SELECT, and with import of the same rows as CSV.
func (b *bench) copyRows() []comparison {
	flat := b.flat(b.messages, partitions)
	one := []*dataset{flat}
	var out, in []comparison
	for _, format := range []string{"text", "csv", "binary"} {
		out = append(out, comparison{
			work: "COPY TO, " + format, baselineName: "the same SELECT", needs: one,
			ours: b.copyTo(flat, format), baseline: b.selectUndecoded(flat, format == "binary"),
		})
		in = append(in, comparison{
			work: "COPY FROM, " + format, baselineName: "import of CSV", needs: one, unit: elapsed,
			ours: b.loadBy(flat, "FORMAT "+format, b.copyFrom), baseline: b.loadBy(flat, "FORMAT csv, HEADER", b.importFile),
		})
	}
	return append(out, in...)
}

// onGateway answers with the number of rows that a statement reports.
func (b *bench) onGateway(ctx context.Context, run func(*pgconn.PgConn) (pgconn.CommandTag, error)) (outcome, error) {
	url, err := b.gateway(ctx, noCache)
	if err != nil {
		return outcome{}, err
	}
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return outcome{}, err
	}
	defer conn.Close(ctx)
	tag, err := run(conn)
	return outcome{answer: fmt.Sprint(tag.RowsAffected())}, err
}

func (b *bench) copyTo(d *dataset, format string) side {
	return func(ctx context.Context) (outcome, error) {
		return b.onGateway(ctx, func(conn *pgconn.PgConn) (pgconn.CommandTag, error) {
			return conn.CopyTo(ctx, io.Discard, fmt.Sprintf("COPY (SELECT * FROM %s) TO STDOUT (FORMAT %s)", d.topic, format))
		})
	}
}

// selectUndecoded takes the rows and drops them, as copyTo does.
func (b *bench) selectUndecoded(d *dataset, binary bool) side {
	var formats []int16
	if binary {
		formats = []int16{1}
	}
	return func(ctx context.Context) (outcome, error) {
		return b.onGateway(ctx, func(conn *pgconn.PgConn) (pgconn.CommandTag, error) {
			return conn.ExecParams(ctx, "SELECT * FROM "+d.topic, nil, nil, nil, formats).Close()
		})
	}
}

// exported returns a file of the orders, written with COPY's options.
func (b *bench) exported(ctx context.Context, d *dataset, options string) (string, error) {
	path := filepath.Join(b.folder, d.topic+" "+options)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return path, nil
	}
	if err != nil {
		return "", err
	}
	rows := bufio.NewWriter(file)
	_, err = b.onGateway(ctx, func(conn *pgconn.PgConn) (pgconn.CommandTag, error) {
		return conn.CopyTo(ctx, rows, fmt.Sprintf("COPY %s (%s) TO STDOUT (%s)", d.topic, orderColumns, options))
	})
	return path, errors.Join(err, rows.Flush(), file.Sync(), file.Close())
}

func (b *bench) copyFrom(ctx context.Context, path, options string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = b.onGateway(ctx, func(conn *pgconn.PgConn) (pgconn.CommandTag, error) {
		return conn.CopyFrom(ctx, file, fmt.Sprintf("COPY %s (%s) FROM STDIN (%s)", scratchTopic, orderColumns, options))
	})
	return err
}

func (b *bench) importFile(ctx context.Context, path, _ string) error {
	binary, err := b.binary(ctx)
	if err == nil {
		_, err = countOutput(ctx, binary, "import", "-b", b.brokers, "--format", "csv", scratchTopic, path)
	}
	return err
}

// loadBy times the filling of the scratch topic, to which one message has given its columns.
// It answers with sums over what the topic then holds.
func (b *bench) loadBy(d *dataset, options string, load func(ctx context.Context, path, options string) error) side {
	return func(ctx context.Context) (outcome, error) {
		path, err := b.exported(ctx, d, options)
		if err != nil {
			return outcome{}, err
		}
		if err := b.remake(ctx, scratchTopic, partitions); err != nil {
			return outcome{}, err
		}
		defer func() { _, _ = b.admin.DeleteTopic(ctx, scratchTopic) }()
		scratch := *d
		scratch.topic = scratchTopic
		if err := b.write(ctx, &scratch, 1, 2); err != nil {
			return outcome{}, err
		}
		began := time.Now()
		if err := load(ctx, path, options); err != nil {
			return outcome{}, err
		}
		seconds := time.Since(began).Seconds()
		found, err := b.totals(groupBy(&scratch, "city"))(ctx)
		found.figure = seconds
		return found, err
	}
}
