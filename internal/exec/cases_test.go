package exec_test

import (
	"testing"

	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
)

// The answers in the files are PostgreSQL's: see interop/oracle.
func TestCases(t *testing.T) {
	table := exectest.CaseTable(t)
	for _, file := range exectest.Files(t) {
		t.Run(file, func(t *testing.T) {
			exectest.Check(t, file, *exectest.Rewrite && file == exectest.OwnFile, func(c exectest.Case) exectest.Result {
				return exectest.Run(c.SQL, exectest.Query{Tables: bridgetest.New(table), Zone: c.Zone})
			})
		})
	}
}

// No statement may panic, or fail with an internal error.
func FuzzSelect(f *testing.F) {
	table := exectest.CaseTable(f)
	for _, file := range exectest.Files(f) {
		for _, c := range exectest.Cases(f, file) {
			f.Add(c.SQL)
		}
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if r := exectest.Run(sql, exectest.Query{Tables: bridgetest.New(table), MaxMemory: 1 << 20}); r.Code() == "XX000" {
			t.Fatal(r.Err)
		}
	})
}
