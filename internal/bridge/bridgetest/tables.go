// Package bridgetest is a bridge.Tables over batches in memory, for testing an
// executor without a cluster.
package bridgetest

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// batchRows is not a multiple of any executor's vector size, on purpose.
const batchRows = 3000

// Table is a table in memory. It is also "latest.Name" if it has a _key column.
type Table struct {
	Name    string
	Columns []schema.Column
	Rows    *batch.Batch
	// End, if set, is called after the last row for the error that ends a scan.
	End func(ctx context.Context) error
}

// Scan is a read that has been started.
type Scan struct {
	Source  bridge.Source
	Columns []int
	Bounds  narrow.Bounds
}

// Tables implements plan.Tables and bridge.Tables, and records what is asked of it. Scans obey
// their bounds, so that bounds that are too tight show as missing rows.
type Tables struct {
	tables []*Table

	mu      sync.Mutex
	scans   []Scan
	sampled []string
	open    int
}

// New returns a catalog of the tables.
func New(tables ...*Table) *Tables { return &Tables{tables: tables} }

// Take returns and forgets the scans started and the tables described so far.
func (t *Tables) Take() (scans []Scan, sampled []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	scans, sampled = t.scans, t.sampled
	t.scans, t.sampled = nil, nil
	return scans, sampled
}

// OpenScans counts the scanners not yet closed.
func (t *Tables) OpenScans() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open
}

// Open finds a table by name. A topics(...) call names it in its first argument.
func (t *Tables) Open(_ context.Context, ref *sqlparse.Table) (plan.Source, error) {
	var parts, known []string
	for _, p := range ref.Parts {
		parts = append(parts, p.Text)
	}
	name := strings.Join(parts, ".")
	if ref.IsCall && len(ref.Args) > 0 {
		if first, ok := ref.Args[0].Value.(*sqlparse.Literal); ok {
			name = first.Text
		}
	}
	name, latest := strings.CutPrefix(strings.TrimPrefix(name, "public."), "latest.")
	for _, table := range t.tables {
		if strings.EqualFold(table.Name, name) {
			return source{t, table, latest}, nil
		}
		known = append(known, table.Name)
	}
	return nil, sqlerr.UnknownTable.New("table %q does not exist", name).Suggest(name, known)
}

// List names the tables.
func (t *Tables) List(context.Context) ([]bridge.TableInfo, error) {
	var list []bridge.TableInfo
	for _, table := range t.tables {
		list = append(list, bridge.TableInfo{Schema: "public", Name: table.Name, Writable: true})
		if (source{table: table}).KeyColumns() != nil {
			list = append(list, bridge.TableInfo{Schema: "latest", Name: table.Name, Description: "The last of each key"})
		}
	}
	return list, nil
}

// Columns describes tables, and records their names.
func (t *Tables) Columns(_ context.Context, tables []bridge.TableInfo) ([][]schema.Column, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	columns := make([][]schema.Column, len(tables))
	for i, info := range tables {
		t.sampled = append(t.sampled, info.Name)
		if at := slices.IndexFunc(t.tables, func(x *Table) bool { return x.Name == info.Name }); at >= 0 {
			columns[i] = t.tables[at].Columns
		}
	}
	return columns, nil
}

type source struct {
	tables *Tables
	table  *Table
	latest bool
}

func (s source) Name() string             { return s.table.Name }
func (s source) Columns() []schema.Column { return s.table.Columns }
func (s source) Latest() bool             { return s.latest }

func (s source) KeyColumns() (keys []int) {
	for i, c := range s.table.Columns {
		if c.Name == schema.Key || strings.HasPrefix(c.Name, schema.Key+".") {
			keys = append(keys, i)
		}
	}
	return keys
}

func (s source) Scan(_ context.Context, columns []int, bounds narrow.Bounds, _ bool) (bridge.Scanner, error) {
	s.tables.mu.Lock()
	defer s.tables.mu.Unlock()
	s.tables.scans = append(s.tables.scans, Scan{Source: s, Columns: columns, Bounds: bounds})
	s.tables.open++
	return &scanner{source: s, columns: columns, bounds: bounds}, nil
}

type scanner struct {
	source
	columns []int
	bounds  narrow.Bounds
	next    int // guarded by tables.mu
}

func (s *scanner) Next(ctx context.Context, b *batch.Batch) error {
	s.tables.mu.Lock()
	from := s.next
	s.next = min(from+batchRows, s.table.Rows.Len)
	to := s.next
	s.tables.mu.Unlock()
	if from == to {
		if s.table.End != nil {
			return s.table.End(ctx)
		}
		return io.EOF
	}
	b.Len, b.Cols = 0, slices.Grow(b.Cols[:0], len(s.columns))[:len(s.columns)]
	for i, c := range s.columns {
		b.Cols[i].Reset(s.table.Columns[c].Type)
	}
	for row := from; row < to; row++ {
		if !s.keeps(row) {
			continue
		}
		for i, c := range s.columns {
			b.Cols[i].Append(s.table.Rows.Cols[c].Value(row))
		}
		b.Len++
	}
	return ctx.Err()
}

func (s *scanner) keeps(row int) bool {
	for i, c := range s.table.Columns {
		v, keep := &s.table.Rows.Cols[i], true
		switch c.Name {
		case schema.Topic:
			keep = s.bounds.KeepsTopic(string(v.Bytes(row)))
		case schema.Partition:
			b := s.bounds
			b.Topics = nil
			keep = b.Keeps("", int32(v.Ints[row]))
		case schema.Offset:
			keep = s.bounds.MinOffset <= v.Ints[row] && v.Ints[row] <= s.bounds.MaxOffset
		case schema.Timestamp:
			keep = v.Value(row).Time().UnixMilli() >= s.bounds.MinTime
		}
		if !keep {
			return false
		}
	}
	return true
}

func (s *scanner) Close() {
	s.tables.mu.Lock()
	defer s.tables.mu.Unlock()
	s.tables.open--
}
