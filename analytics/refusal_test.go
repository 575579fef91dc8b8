//go:build cgo

package analytics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// texts makes a table t of 30,000 numbers, each with a text of 40 bytes.
func texts(t *testing.T) *bridgetest.Table {
	table := exectest.Table(t, "t", "n BIGINT | u TEXT")
	for n := range int64(30_000) {
		table.Rows.AppendRow(batch.OfInt(n), batch.OfText(fmt.Sprintf("%040d", n)))
	}
	return table
}

// The destructor of an aggregate allocates, and an exception there would end the process.
func TestMemoryMayRunOutAtAnyPoint(t *testing.T) {
	t.Parallel()
	r := newRunner(t, texts(t))
	refusals := 0
	for room := int64(2 << 20); room < 14<<20; room += 128 << 10 {
		r.query.Memory = memory.Alone(1)
		taken := r.query.Memory.Working(planning)
		taken.Note(memory.Allowance - room)
		result := r.run("SELECT length(string_agg(u, ',')), count(DISTINCT u), median(n) FROM t")
		if errors.Is(result.Err, sqlerr.Limit) {
			refusals++
		} else if result.Err != nil || fmt.Sprint(result.Rows) != "[[1229999 30000 14999.5]]" {
			t.Errorf("with %d bytes: %v, %v", room, result.Rows, result.Err)
		}
	}
	if refusals == 0 {
		t.Error("memory never ran out")
	}
}

// Both threads have a text when the budget fills, and one waits behind the other to add it.
func TestMemoryRunsOutAsThreadsJoinTheirTexts(t *testing.T) {
	t.Parallel()
	const limit = 4 << 30
	table, budget := texts(t), memory.NewBudget(limit)
	account := budget.Open(t.Context(), 1<<30, 200*time.Millisecond)
	var ended atomic.Int32
	full := make(chan struct{})
	table.End = func(ctx context.Context) error {
		if ended.Add(1) == 2 {
			account.Unreserve()
			other := budget.Open(ctx, 0, 0).Working(planning)
			other.Note(limit)
			close(full)
		}
		select {
		case <-full:
		case <-time.After(time.Second): // there may be only one thread
		}
		return io.EOF
	}
	r := newRunner(t, table)
	r.query.Memory = account
	result := r.run("SELECT length(string_agg(repeat(u, 75), '')) FROM t")
	if !errors.Is(result.Err, sqlerr.Limit) && fmt.Sprint(result.Rows) != "[[90000000]]" {
		t.Errorf("got %v, %v", result.Rows, result.Err)
	}
}
