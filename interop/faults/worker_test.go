//go:build interop && unix

package faults

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql"
)

// The workers are this same binary, started with a job in the environment.
func TestMain(m *testing.M) {
	if name := os.Getenv("FAULT_WORKER"); name != "" {
		if err := work(name); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// A worker prints a line for each of these, and faults are aimed by them.
const (
	holding    = "holding"    // it has rows that it has not written
	committing = "committing" // it has written them, and commits next
	failed     = "failed"     // with the error; it then tries again
)

// batchRows is no multiple of messageRows, so most commits fall inside a message.
const batchRows = 730

// job copies column n from one topic to another, as a user's program would.
type job struct {
	db            *sql.DB
	conn          *sql.Conn
	input, output string
}

// way is one way to get rows through. once copies some, or all.
type way struct {
	name       string
	properties string
	once       func(*job, context.Context) error
}

var ways = []way{
	{"listen", "OffsetResetStrategy=Latest", (*job).listen},
	{"tx", "OffsetResetStrategy=Latest;TransactionTimeout=8", (*job).transact},
	{"share", "GroupType=Share", (*job).share},
}

// work runs until standard input is closed, which it also is if the test dies.
func work(name string) error {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // every fault gives notices
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	db, err := sql.Open("kafka", os.Getenv("FAULT_DSN"))
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	j := &job{db, conn, os.Getenv("FAULT_INPUT"), os.Getenv("FAULT_OUTPUT")}
	for _, w := range ways {
		for w.name == name && ctx.Err() == nil {
			if err := w.once(j, ctx); err != nil && ctx.Err() == nil {
				fmt.Println(failed, strings.ReplaceAll(err.Error(), "\n", " "))
				time.Sleep(100 * time.Millisecond)
			}
		}
	}
	return nil
}

type execer interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
}

// write inserts rows of n and the attempt that delivered it.
func (j *job) write(ctx context.Context, to execer, values []any) error {
	fmt.Println(holding)
	time.Sleep(30 * time.Millisecond) // stands for real work, so that faults find some in hand
	_, err := to.ExecContext(ctx, "INSERT INTO "+j.output+" (n, attempt) VALUES (?, ?)"+strings.Repeat(", (?, ?)", len(values)/2-1), values...)
	if err == nil {
		fmt.Println(committing)
	}
	return err
}

func collect(rows *sql.Rows, err error) (values []any, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var n, attempt int64
		if err := rows.Scan(&n, &attempt); err != nil {
			return nil, err
		}
		values = append(values, n, attempt)
	}
	return values, rows.Err()
}

func (j *job) listen(ctx context.Context) error {
	options := kafkasql.ListenOptions{BatchSize: batchRows, BatchDuration: 200 * time.Millisecond}
	return kafkasql.Listen(ctx, j.db, "SELECT n, 1 FROM "+j.input, options, func(ctx context.Context, b *kafkasql.Batch) error {
		var values []any
		for _, row := range b.Rows {
			values = append(values, row...)
		}
		return j.write(ctx, j.db, values)
	})
}

func (j *job) transact(ctx context.Context) error {
	tx, err := j.conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	values, err := collect(tx.QueryContext(ctx, "SELECT n, 1 FROM "+j.input+" LIMIT ? WITH (ReadDuration = 0.3)", batchRows))
	if err != nil || len(values) == 0 {
		return err
	}
	if err := j.write(ctx, tx, values); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "CALL CommitOffset()"); err != nil {
		return err
	}
	return tx.Commit()
}

func (j *job) share(ctx context.Context) error {
	values, err := collect(j.conn.QueryContext(ctx, "SELECT n, _delivery_count FROM "+j.input+" WITH (IdleTimeout = 1)"))
	if err != nil || len(values) == 0 {
		return err
	}
	if err := j.write(ctx, j.conn, values); err != nil {
		_, released := j.conn.ExecContext(ctx, "CALL Acknowledge('Release')")
		return errors.Join(err, released)
	}
	_, err = j.conn.ExecContext(ctx, "CALL Acknowledge('Accept')")
	return err
}
