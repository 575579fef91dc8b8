//go:build cgo

// Package duck runs SQL on a locked, embedded DuckDB that reads our batches and
// calls our functions. It uses the C bindings, as duckdb-go holds a whole result
// in memory and fills vectors a value at a time.
package duck

import (
	"context"
	"fmt"
	"os"
	"runtime/cgo"
	"strings"
	"sync/atomic"
	"time"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// MinMemory is the least that DuckDB can work in.
	MinMemory = 16 << 20
	// maxSpill bounds the disk that one statement may fill.
	maxSpill = "64GiB"
)

// DB is one instance with one connection. It runs a statement at a time, so
// that each has its own memory limit and threads, and sees only its own tables.
type DB struct {
	MaxMemory   int64
	db          api.Database
	conn        api.Connection
	handle      cgo.Handle
	arena       *arena
	purging     *time.Timer
	threads     int64
	stopThreads func()
	spillsAt    int64
	spill       string
	spillMade   bool
	zone        string
	running     atomic.Pointer[run]
	broken      bool
}

// Open starts an instance that spills to a private folder to stay within maxMemory
// bytes. Where no folder can be made, it fails at that point instead.
func Open(maxMemory int64) (*DB, error) {
	// Room stays for what DuckDB does not count. Part of the account's allowance is such room.
	uncounted := max(maxMemory/8-memory.Allowance/3, 0)
	d := &DB{
		MaxMemory: maxMemory,
		arena:     takeArena(),
		threads:   Threads(maxMemory),
		spillsAt:  maxMemory - uncounted,
	}
	if folder, err := os.MkdirTemp("", "kafkasql-spill-"); err == nil {
		d.spill, d.spillMade = folder, true
	}
	d.handle = cgo.NewHandle(d)
	if err := d.start(); err != nil {
		d.Close()
		return nil, sqlerr.Internal.New("cannot start DuckDB: %w", err)
	}
	return d, nil
}

func (d *DB) start() error {
	var config api.Config
	api.CreateConfig(&config)
	defer api.DestroyConfig(&config)
	for _, s := range [][2]string{
		{"autoinstall_known_extensions", "false"},
		{"autoload_known_extensions", "false"},
		{"allow_community_extensions", "false"},
		{"allow_persistent_secrets", "false"},
		{"threads", fmt.Sprint(d.threads)},
		{"external_threads", fmt.Sprint(d.threads)},
		{"async_threads", "0"},
		{"temp_directory", d.spill},
		{"max_temp_directory_size", maxSpill},
		{"memory_limit", fmt.Sprint(d.spillsAt, "B")},
	} {
		if api.SetConfig(config, s[0], s[1]) != api.StateSuccess {
			return fmt.Errorf("it refuses %s = %s", s[0], s[1])
		}
	}
	var message string
	if api.OpenExt("", &d.db, config, &message) != api.StateSuccess || api.Connect(d.db, &d.conn) != api.StateSuccess {
		return fmt.Errorf("cannot open it: %s", message)
	}
	d.stopThreads = d.startThreads()
	if err := d.register(); err != nil {
		return err
	}
	// Join elimination fails on a correlated subquery that leaves a count unused.
	return d.execute(`SET integer_division = true; SET default_null_order = 'nulls_last_on_asc_first_on_desc';
		SET disabled_optimizers = 'join_elimination';
		SET enable_external_access = false; SET allowed_configs = ['TimeZone']; SET lock_configuration = true`)
}

func (d *DB) execute(sql string) error {
	var result api.Result
	defer api.DestroyResult(&result)
	if api.Query(d.conn, sql, &result) != api.StateSuccess {
		return &Error{Text: api.ResultError(&result)}
	}
	return nil
}

// SetZone sets the time zone of DuckDB's own functions.
func (d *DB) SetZone(name string) error {
	if name == d.zone {
		return nil
	}
	if err := d.execute("SET TimeZone = '" + strings.ReplaceAll(name, "'", "''") + "'"); err != nil {
		return err
	}
	d.zone = name
	return nil
}

// Texts returns the first column, a VARCHAR, of a small query.
func (d *DB) Texts(ctx context.Context, s Statement) ([]string, error) {
	var texts []string
	s.Columns = []batch.Type{batch.Text}
	err := d.Run(ctx, s, func(b *batch.Batch) error {
		for i := range b.Len {
			texts = append(texts, string(b.Cols[0].Bytes(i)))
		}
		return nil
	})
	return texts, err
}

// Reusable reports whether the instance is worth keeping. It is not after a fault
// in DuckDB, or after spilling, which leaves it with files and much memory.
func (d *DB) Reusable() bool { return !d.broken && !d.spillMade }

// Close frees the instance and its folder.
func (d *DB) Close() {
	api.Disconnect(&d.conn)
	if d.stopThreads != nil {
		d.stopThreads()
	}
	api.Close(&d.db)
	d.handle.Delete()
	if d.purging != nil {
		d.purging.Stop()
	}
	if d.arena != nil {
		d.arena.giveBack()
	}
	if d.spillMade {
		os.RemoveAll(d.spill)
	}
}

// Error is a failure that DuckDB reports, such as "Binder Error: ...".
type Error struct{ Text string }

func (e *Error) Error() string { return e.Text }
