package sqlparse

import (
	"runtime"
	"strings"
	"testing"
)

func TestCostIsAboutWhatParsingAllocates(t *testing.T) {
	const n = 20_000
	for _, sql := range []string{
		"SELECT a FROM t WHERE a IN (" + strings.Repeat("1,", n) + "1)",
		"SELECT a FROM t WHERE " + strings.Repeat("a = 1 OR ", n) + "a",
		"INSERT INTO t VALUES " + strings.Repeat("(1,'a'),", n) + "(1,NULL)",
		"INSERT INTO t VALUES " + strings.Repeat("(1,'a'),", n) + "(1,now())",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse(sql)
		runtime.ReadMemStats(&after)
		if used, cost := int64(after.TotalAlloc-before.TotalAlloc), Cost(sql); err != nil || used > 2*cost || cost > 3*used {
			t.Errorf("%.40s allocates %d bytes, and its cost is %d: %v", sql, used, cost, err)
		}
	}
}
