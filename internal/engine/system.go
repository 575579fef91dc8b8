package engine

import (
	"context"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sys"
)

// systemSource is a system table. It is filled once for all its mentions in a
// query, so that they agree while the cluster changes.
type systemSource struct {
	st    *statement
	table *sys.Table
	uses  []sys.Use

	mu   sync.Mutex
	rows *batch.Batch
}

// noteSystemUses tells each system table of a tree what the query needs of it.
func noteSystemUses(tree *plan.Query) {
	for _, scan := range tree.Scans {
		if s, ok := scan.Source.(*systemSource); ok {
			s.uses = append(s.uses, sys.Use{Columns: scan.Used, Tests: scan.Bounds.Tests})
		}
	}
}

func (s *systemSource) Name() string             { return s.table.Name }
func (s *systemSource) Columns() []schema.Column { return s.table.Columns }
func (s *systemSource) Latest() bool             { return false }
func (s *systemSource) KeyColumns() []int        { return nil }
func (s *systemSource) TakesEveryTest()          {}

func (s *systemSource) Scan(ctx context.Context, columns []int, _ narrow.Bounds, _ bool) (bridge.Scanner, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Only success is remembered: a query that outgrows RunSmall scans again.
	if s.rows == nil {
		rows, err := s.table.Rows(ctx, s.st, s.uses)
		if err != nil {
			return nil, err
		}
		s.rows = rows
	}
	return bridge.ScanRows(s.rows, columns), nil
}
