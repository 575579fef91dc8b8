package engine

import (
	"context"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sys"
)

// topicSource gives a table of topics to analytics.
type topicSource struct {
	st       *statement
	snapshot *scan.Snapshot
	table    *table.Table
}

func (s *topicSource) Name() string             { return s.table.Name }
func (s *topicSource) Columns() []schema.Column { return s.table.Columns }
func (s *topicSource) Latest() bool             { return s.table.Kind == table.Latest }
func (s *topicSource) KeyColumns() []int        { return s.table.KeyColumns() }

func (s *topicSource) spec(bounds narrow.Bounds) fetch.ReadSpec {
	return s.snapshot.Confine(s.st.readSpec(s.table, bounds), s.table.Kind)
}

func (s *topicSource) Size(ctx context.Context, bounds narrow.Bounds) (size int64, err error) {
	ranges, err := fetch.Plan(ctx, s.st.db.client, s.spec(bounds))
	for _, r := range ranges {
		size += r.To - r.From
	}
	return size, err
}

func (s *topicSource) Scan(ctx context.Context, columns []int, bounds narrow.Bounds, star bool) (bridge.Scanner, error) {
	opened, err := scan.Open(ctx, s.st.scanOptions(s.table, s.spec(bounds), s.st.want(s.table, columns, star)))
	if err != nil {
		return nil, err
	}
	return opened.Scanner(), nil
}

// systemSource gives a system table to analytics.
type systemSource struct {
	st    *statement
	table *sys.Table

	mu   sync.Mutex
	rows *batch.Batch
}

func (s *systemSource) Name() string             { return s.table.Name }
func (s *systemSource) Columns() []schema.Column { return s.table.Columns }
func (s *systemSource) Latest() bool             { return false }
func (s *systemSource) KeyColumns() []int        { return nil }

func (s *systemSource) Scan(ctx context.Context, columns []int, _ narrow.Bounds, _ bool) (bridge.Scanner, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Only success is remembered: a query that outgrows RunSmall scans again.
	if s.rows == nil {
		rows, err := s.table.Rows(ctx, s.st, nil)
		if err != nil {
			return nil, err
		}
		s.rows = rows
	}
	return bridge.ScanRows(s.rows, columns), nil
}
