//go:build cgo

package duck

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// Statement is a SELECT with all that it refers to.
type Statement struct {
	SQL string
	// Constants are bound to $c0, $c1 and so on.
	Constants []string
	// Tables and Functions are called by index, the first argument of
	// storage.ScanName and of storage.FunctionName.
	Tables    []Table
	Functions []storage.Function
	Columns   []batch.Type
	// Memory pays for all that the statement holds here.
	Memory *memory.Account
}

// Table is a table with the columns c0, c1 and so on.
type Table struct {
	Names []string // for errors
	Types []sqltype.Type
	Rows  int64 // an estimate, or -1
	Open  func(ctx context.Context, columns []int) (bridge.Scanner, error)
}

// run is what DuckDB's callbacks share while a statement runs.
type run struct {
	Statement
	db     *DB
	ctx    context.Context
	stop   context.CancelCauseFunc
	charge *charge

	mu       sync.Mutex
	failures []error
	scans    []*scan
}

// An error of ours crosses DuckDB as a number. It is not enough to keep the
// first, as the optimizer tries expressions out and ignores their errors.
const failurePrefix = "kafkasql failure "

var failurePattern = regexp.MustCompile(failurePrefix + `(\d+)`)

func (r *run) fail(err error) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, err)
	return fmt.Sprint(failurePrefix, len(r.failures)-1)
}

func (d *DB) explain(r *run, text string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := failurePattern.FindStringSubmatch(text); m != nil {
		if i, err := strconv.Atoi(m[1]); err == nil && i < len(r.failures) {
			return r.failures[i]
		}
	}
	if strings.HasPrefix(text, "INTERNAL") || strings.HasPrefix(text, "FATAL") {
		d.broken = true
	}
	return &Error{Text: text}
}

// Run streams a result to yield, which may keep each batch. It returns once
// DuckDB is idle and every scanner is closed.
func (d *DB) Run(ctx context.Context, s Statement, yield func(*batch.Batch) error) error {
	// The folder is there only meanwhile, so that a program that exits without
	// closing its sql.DB leaves nothing behind.
	if d.spill != "" && !d.spillMade {
		if err := os.Mkdir(d.spill, 0o700); err != nil {
			d.broken = true
			return sqlerr.File.New("cannot make a folder for large queries to spill to: %w", err)
		}
	}
	defer func() { d.spillMade = d.spill != "" && os.Remove(d.spill) != nil }()

	r := &run{Statement: s, db: d}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	r.charge = &charge{arena: d.arena, account: s.Memory, refuse: r.stop, meter: s.Memory.Working(running)}
	d.running.Store(r)
	err := d.charged(r, func() (err error) {
		d.arena.within(func() { err = d.streamOrAbandon(r, yield) })
		return err
	})
	r.stop(err)
	d.running.Store(nil)
	for _, s := range r.scans {
		s.close()
	}
	if err == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), context.Cause(r.ctx))
}

func (d *DB) streamOrAbandon(r *run, yield func(*batch.Batch) error) error {
	endWatch := d.interruptOn(r.ctx)
	err := d.stream(r, yield)
	endWatch()
	r.stop(err)
	if err != nil {
		// DuckDB ends an abandoned query, and waits for its threads, at the next.
		d.broken = d.execute("SELECT 1") != nil || d.broken
	}
	return err
}

// interruptOn interrupts DuckDB again and again once ctx has ended, because it
// forgets an interrupt that comes just before a query.
func (d *DB) interruptOn(ctx context.Context) (end func()) {
	ended, quiet := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(quiet)
		for {
			api.Interrupt(d.conn)
			select {
			case <-ended:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() {
		close(ended)
		if !stop() {
			<-quiet
		}
	}
}

func (d *DB) stream(r *run, yield func(*batch.Batch) error) error {
	var prepared api.PreparedStatement
	defer api.DestroyPrepare(&prepared)
	if api.Prepare(d.conn, r.SQL, &prepared) != api.StateSuccess {
		return d.explain(r, api.PrepareError(prepared))
	}
	if api.PreparedStatementType(prepared) != api.StatementTypeSelect {
		return sqlerr.Permission.New("analytics runs nothing but SELECT")
	}
	for i := api.IdxT(1); i <= api.NParams(prepared); i++ {
		n, err := strconv.Atoi(strings.TrimPrefix(api.ParameterName(prepared, i), "c"))
		if err != nil || n >= len(r.Constants) ||
			api.BindVarcharLength(prepared, i, r.Constants[n], api.IdxT(len(r.Constants[n]))) != api.StateSuccess {
			return sqlerr.InvalidValue.New("a text in the statement is not valid UTF-8")
		}
	}
	var result api.Result
	defer api.DestroyResult(&result)
	if api.ExecutePreparedStreaming(prepared, &result) != api.StateSuccess {
		return d.explain(r, api.ResultError(&result))
	}
	// The caller holds a few batches at a time.
	reader := chunkReader{meter: r.Memory.Working(copying), copies: 4}
	defer reader.meter.Note(0)
	for {
		chunk := api.FetchChunk(result)
		if chunk.Ptr == nil {
			if text := api.ResultError(&result); text != "" {
				return d.explain(r, text)
			}
			return r.ctx.Err()
		}
		r.charge.shrink()
		err := reader.each(chunk, 0, r.Columns, yield)
		api.DestroyDataChunk(&chunk)
		if err != nil {
			r.stop(err) // frees the threads that wait for a message
			return err
		}
	}
}
