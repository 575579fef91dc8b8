package plan_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func allocatedToBind(t *testing.T, sql string) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	bind(t, sql)
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestPlanningGrowsInLineWithTheText(t *testing.T) {
	for _, shape := range exectest.LongShapes {
		short, long := allocatedToBind(t, shape.SQL(16<<10)), allocatedToBind(t, shape.SQL(64<<10))
		if long > 6*short {
			t.Errorf("%s: four times the text allocates %.1f times as much", shape.Name, long/short)
		}
	}
}

func TestShortQueriesWithHugePlansAreNotExpanded(t *testing.T) {
	doubling, fanning := "SELECT id FROM orders", "WITH c0 AS (SELECT * FROM orders)"
	for i := range 60 {
		doubling = "SELECT id + id AS id FROM (" + doubling + ") q"
		fanning += fmt.Sprintf(", c%d AS (SELECT a.* FROM c%d a, c%[2]d b WHERE a._offset > 1)", i+1, i)
	}
	if bind(t, doubling).Flattened {
		t.Error("layers that double their work were flattened")
	}
	if bounds := bind(t, fanning+" SELECT id FROM c60").Scans[0].Bounds; bounds.MinOffset != 0 {
		t.Errorf("one use of the table needs every offset, and the bounds are %v", bounds)
	}
	_, err := exectest.Bind(t.Context(), "SELECT 1 FROM orders"+strings.Repeat(", orders", 1000), exectest.Query{Tables: orders(t)}.Env())
	if !errors.Is(err, sqlerr.Limit) {
		t.Errorf("1,001 tables gave %v", err)
	}
}
