package exec_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func terms(format, separator string, n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(list, separator)
}

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestStepsGiveTheAnswerOfWholeBatches(t *testing.T) {
	table := sales(t, 1400)
	const long = "repeat(city, 2000)"
	for _, rest := range []string{
		"id, length(" + long + " || id) FROM sales WHERE id % 3 = 0",
		"id, md5(CASE WHEN id % 2 = 0 THEN " + long + " ELSE coalesce(city, 'none') END) FROM sales",
		"id, length(" + long + ") / (id - 1000) FROM sales",
		"count(*), sum(id), count(DISTINCT " + long + "), length(max(" + long + ")) FROM sales",
		"length(" + long + "), count(*), sum(id) FROM sales GROUP BY " + long,
		"id FROM sales ORDER BY " + long + ", id DESC LIMIT 3",
	} {
		sql := "SELECT " + rest
		small, large := exectest.Run(sql, within(8<<20, table)), exectest.Run(sql, on(table))
		if small.Text(sql) != large.Text(sql) || len(small.Rows) != len(large.Rows) || len(small.Rows) == 0 {
			t.Errorf("%s: %d rows and %v, but without a limit %d rows and %v", rest, len(small.Rows), small.Err, len(large.Rows), large.Err)
		}
	}
}

func TestTermsShareTheirVectors(t *testing.T) {
	table := sales(t, 4096)
	for _, e := range []string{terms("id < -%d", " OR ", 2000), "CASE " + terms("WHEN id = -1 - %[1]d THEN id > %[1]d", " ", 2000) + " END"} {
		_, plan, err := exectest.Compile("SELECT id FROM sales WHERE "+e, on(table))
		if err != nil {
			t.Fatal(err)
		}
		in := exectest.Batches(table.Rows, plan.Used, 4096)[0]
		if size := allocated(func() { _, _, err = plan.NewWorker().Apply(in) }); err != nil || size > 2<<20 {
			t.Errorf("%.30s allocated %d bytes: %v", e, size, err)
		}
	}
}

func TestWhatWouldNotFitIsRefusedBeforeItIsBuilt(t *testing.T) {
	table := sales(t, 10)
	const text = "repeat(left(city, 1), 1000000)"
	for _, e := range []string{
		"repeat(city, 100000000)",
		"lpad(city, 500000000)",
		"rpad(city, 500000000, 'é')",
		"replace(" + text + ", 'c', repeat('x', 500))",
		"regexp_replace(" + text + ", '.*', repeat('\\&', 500))",
		"regexp_replace(repeat(left(city, 1), 200000), repeat('()', 100), '', 'g')",
		"concat_ws(" + text + strings.Repeat(", id", 500) + ")",
		"city ~ repeat('c{1000}', 2000)",
		"city LIKE repeat('_', 10000000)",
		terms("repeat('%02d', 500000)", ", ", 50),
	} {
		var err error
		size := allocated(func() { err = exectest.Run("SELECT "+e+" FROM sales", within(1<<20, table)).Err })
		if !errors.Is(err, sqlerr.Limit) || size > 300<<20 {
			t.Errorf("%.60s allocated %d bytes: %v", e, size, err)
		}
	}
}

func TestTheAccountHasWhatGroupsAndSortsHold(t *testing.T) {
	table := sales(t, 100_000)
	for _, rest := range []string{
		"* FROM sales ORDER BY city",
		"DISTINCT id, city FROM sales",
		"id, count(*), max(city), sum(price * 1e30), count(DISTINCT city) FROM sales GROUP BY 1",
	} {
		account := memory.Alone(0)
		_, plan, err := exectest.Compile("SELECT "+rest, exectest.Query{Tables: bridgetest.New(table), Memory: account})
		if err != nil {
			t.Fatal(err)
		}
		batches, worker := exectest.Batches(table.Rows, plan.Used, 2048), plan.NewWorker()
		before := liveBytes()
		for _, b := range batches {
			if _, err := worker.Consume(b); err != nil {
				t.Fatal(err)
			}
		}
		if held, counted := liveBytes()-before, account.Held(); held > counted*11/10 || held < counted*9/10 {
			t.Errorf("%s holds %d bytes, and its account has %d", rest, held, counted)
		}
		runtime.KeepAlive(batches)
		next, err := plan.Finish(t.Context(), []*exec.Worker{worker})
		for err == nil {
			_, err = next()
		}
		if account.Held() != 0 {
			t.Errorf("%s leaves %d bytes in its account: %v", rest, account.Held(), err)
		}
	}
}
