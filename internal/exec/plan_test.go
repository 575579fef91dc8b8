package exec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

var now = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)

func topic(t testing.TB) *bridgetest.Table { return exectest.Orders(t, now) }

func on(table *bridgetest.Table) exectest.Query {
	return exectest.Query{Tables: bridgetest.New(table), Now: now}
}

func within(maxMemory int64, table *bridgetest.Table) exectest.Query {
	q := on(table)
	q.MaxMemory = maxMemory
	return q
}

func compile(t testing.TB, sql string) *exec.Plan { return compileFor(t, sql, on(topic(t))) }

func compileFor(t testing.TB, sql string, q exectest.Query) *exec.Plan {
	t.Helper()
	_, compiled, err := exectest.Compile(sql, q)
	if err != nil {
		t.Fatalf("%.200s: %v", sql, err)
	}
	return compiled
}

func TestLacks(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT to_char(_timestamp, 'YYYY'), format('%s', id), json_build_object('a', id) #>> '{a}' FROM orders": "",
		"SELECT count(*) FILTER (WHERE id = ANY (ARRAY[_offset, 2])) FROM orders":                                "",
		"WITH o AS (SELECT * FROM orders WHERE id > 1) SELECT max(id) FROM (SELECT id FROM o) q":                 "",
		"VALUES (1, 'a'), (2.5, NULL) ORDER BY 1 DESC":                                                           "",
		"SELECT 1 FROM orders a, orders b":                                                                       "a join",
		"SELECT * FROM (SELECT id FROM orders LIMIT 1) q":                                                        "subquery",
		"SELECT r, r FROM (SELECT random() AS r FROM orders) q":                                                  "subquery",
		"SELECT rank() OVER () FROM orders":                                                                      "window",
		"SELECT string_agg(city, ',') FROM orders":                                                               "string_agg",
		"SELECT 1 FROM orders ORDER BY ARRAY[id]":                                                                "array",
		"SELECT id FROM orders GROUP BY ROLLUP (id)":                                                             "grouping set",
		"SELECT id FROM latest.orders":                                                                           "latest",
	} {
		tree, err := exectest.Bind(t.Context(), sql, on(topic(t)).Env())
		if err != nil {
			t.Fatal(sql, err)
		}
		if got := exec.Lacks(tree); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s lacks %q", sql, got)
		}
	}
}

func TestAVolatileOperandIsComputedOnce(t *testing.T) {
	const coin = "floor(random() * 2)"
	for _, e := range []string{
		"CASE " + coin + " WHEN 0 THEN true WHEN 1 THEN true END",
		coin + " IN (id - id, id - id + 1)",
		coin + " NOT BETWEEN 1 AND 0",
		"nullif(" + coin + ", 0) IS DISTINCT FROM 0",
	} {
		r := exectest.Run("SELECT count(*) FROM sales WHERE "+e, on(sales(t, 500)))
		if fmt.Sprint(r.Rows) != "[[500]]" {
			t.Errorf("%s: %v, %v", e, r.Rows, r.Err)
		}
	}
}

func TestPlanUsesOnlyTheColumnsNamed(t *testing.T) {
	plan := compile(t, "SELECT price, id + 1, price::numeric(5,1) FROM orders WHERE _topic = 'a'")
	if !slices.Equal(plan.Used, []int{0, 1, 7}) || !slices.Equal(plan.Passes, []int{1, -1, -1}) || plan.Star || !plan.HasWhere {
		t.Errorf("used %v, passes %v, star %v, where %v", plan.Used, plan.Passes, plan.Star, plan.HasWhere)
	}
	if c := plan.Columns; c[0].Precision != 9 || c[0].Scale != 2 || c[2].Precision != 5 || c[2].Scale != 1 {
		t.Errorf("columns %+v", c)
	}
	if plan := compile(t, "SELECT * FROM orders"); len(plan.Used) != 7 || !plan.Star {
		t.Errorf("* uses %v", plan.Used)
	}
	if plan := compile(t, "SELECT count(*) FROM orders"); len(plan.Used) != 0 {
		t.Errorf("count(*) uses %v", plan.Used)
	}
}

func TestBlockingAndTail(t *testing.T) {
	for rest, want := range map[string][2]bool{
		"id FROM orders LIMIT 3":                                       {false, false},
		"id FROM orders ORDER BY _offset DESC LIMIT 3":                 {true, true},
		"_offset AS o FROM orders ORDER BY o DESC, id LIMIT 3":         {true, true},
		"id FROM orders ORDER BY _offset DESC":                         {true, false},
		"id FROM orders ORDER BY _offset LIMIT 3":                      {true, false},
		"id AS _offset FROM orders ORDER BY _offset DESC LIMIT 3":      {true, false},
		"DISTINCT _offset FROM orders ORDER BY 1 DESC LIMIT 3":         {true, false},
		"_offset FROM orders GROUP BY 1 ORDER BY _offset DESC LIMIT 3": {true, false},
	} {
		if plan := compile(t, "SELECT "+rest); [2]bool{plan.Blocking, plan.Tail} != want {
			t.Errorf("%s: blocking %v, tail %v", rest, plan.Blocking, plan.Tail)
		}
	}
}

func TestTextArgumentsTakeTheTypeOfTheirPlace(t *testing.T) {
	q := on(topic(t))
	q.Args = []batch.Value{batch.OfText("7"), batch.OfText("2026-01-02"), batch.NullOf(batch.Unknown)}
	r := exectest.Run("SELECT id, $1 || '', coalesce($3, price) FROM orders WHERE id = $1 AND _timestamp > $2", q)
	if got := r.Lines(); r.Err != nil || !slices.Equal(got, []string{"7 | 7 | 1.50"}) {
		t.Errorf("got %q, %v", got, r.Err)
	}
}

func TestEval(t *testing.T) {
	for text, want := range map[string]string{
		"'a'": "TEXT a", "1.50": "DECIMAL 1.50", "NULL": "UNKNOWN ", "$1": "BIGINT 4", "$1 * 2 + 1": "BIGINT 9",
		"now() - interval '1 day'": "TIMESTAMPTZ 2026-01-01 03:00:00+00", "length(gen_random_uuid()::text)": "BIGINT 36",
		"1 / 0": "22012", "id": "42703", "count(*)": "42803",
	} {
		statement, err := sqlparse.Parse("SELECT " + text)
		if err != nil {
			t.Fatal(err)
		}
		env := exectest.Query{Args: []batch.Value{batch.OfInt(4)}, Now: now}.Env()
		v, _, err := exec.Eval(statement.Body.(*sqlparse.Query).Select.Items[0].Expr, env)
		got := fmt.Sprintf("%s %s", v.Type, v.AppendText(nil))
		if err != nil {
			got = sqlerr.From(err, sqlerr.Internal).Code
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
