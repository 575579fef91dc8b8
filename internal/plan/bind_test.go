package plan_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var now = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)

func orders(t testing.TB) *bridgetest.Tables { return bridgetest.New(exectest.Orders(t, now)) }

func bind(t testing.TB, sql string, args ...batch.Value) *plan.Query {
	t.Helper()
	tree, err := exectest.Bind(t.Context(), sql, exectest.Query{Tables: orders(t), Args: args, Now: now}.Env())
	if err != nil {
		t.Fatalf("%.200s: %v", sql, err)
	}
	return tree
}

func TestPrintedPlans(t *testing.T) {
	for _, file := range []string{"plans/bind.test", "plans/flatten.test", "plans/relations.test"} {
		exectest.CheckText(t, file, *exectest.Rewrite, func(c exectest.Case) (string, error) { return bind(t, c.SQL).String(), nil })
	}
}

func TestTheManualListsEveryFunction(t *testing.T) {
	manual, err := os.ReadFile("../../docs/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range plan.Functions() {
		// The jsonb_ names are aliases, and the _pg_ ones are for drivers.
		if !strings.HasPrefix(name, "_") && !bytes.Contains(manual, []byte("`"+strings.Replace(name, "jsonb_", "json_", 1)+"`")) {
			t.Errorf("docs/sql.md lacks %s", name)
		}
	}
}

func TestAParameterHasOneTypeThroughout(t *testing.T) {
	q := exectest.Query{Tables: orders(t), Args: []batch.Value{batch.NullOf(batch.Unknown)}, Describing: true}
	tree, err := exectest.Bind(t.Context(), "SELECT coalesce($1, NULL) IS NULL, $1 FROM orders WHERE id = 1", q.Env())
	if err != nil || tree.Columns[1].Type != batch.Text {
		t.Fatalf("%+v, %v", tree, err)
	}
	tree, err = exectest.Bind(t.Context(), "SELECT $1 FROM orders WHERE id = $1", q.Env())
	if err != nil || tree.Columns[0].Type != batch.Bigint || !tree.ParamTypes[0].Is(batch.Bigint) {
		t.Errorf("%+v, %v", tree, err)
	}
}

func TestDottedNames(t *testing.T) {
	for sql, want := range map[string]int{
		"SELECT customer.city FROM orders":                   2,
		"SELECT public.orders.customer.city FROM orders":     2,
		"SELECT customer.city FROM orders customer":          3,
		"SELECT customer.customer.city FROM orders customer": 2,
		`SELECT "customer.city" FROM orders customer`:        2,
	} {
		if got := bind(t, sql).Root.Outputs[0].Expr.Column.Index; got != want {
			t.Errorf("%s reads column %d, want %d", sql, got, want)
		}
	}
}

func TestErrorsNameTheFix(t *testing.T) {
	nested := "id = 1"
	for range 40 {
		nested = "(" + nested + ") BETWEEN false AND true"
	}
	for _, c := range []struct {
		list string
		kind *sqlerr.Kind
		want string
	}{
		{`"Offset"`, sqlerr.UnknownColumn, `at position 8; did you mean "_offset"?`},
		{"Partition", sqlerr.UnknownColumn, `"_partition"`},
		{"id, prize", sqlerr.UnknownColumn, `at position 12; did you mean "price"?`},
		{"customer", sqlerr.UnknownColumn, `such as "customer.city"`},
		{`"Oslo"`, sqlerr.UnknownColumn, "single quotes"},
		{"count(*) AS total FROM orders HAVING total > 1 --", sqlerr.UnknownColumn, "repeat its expression"},
		{"city = 1", sqlerr.TypeMismatch, "operator = for TEXT and BIGINT"},
		{"'a'::bytea ILIKE 'a%'", sqlerr.TypeMismatch, "convert_from"},
		{"city, stddev(id)", sqlerr.NeedsAnalytics, "function stddev"},
		{"lowr(city)", sqlerr.NeedsAnalytics, `did you mean "lower"?`},
		{"id::regclass", sqlerr.Unsupported, "type regclass"},
		{"sum(id, id)", sqlerr.TypeMismatch, "sum(BIGINT, BIGINT)"},
		{"log(2, id)", sqlerr.NeedsAnalytics, "with these arguments"},
		{"city ->> 'a'", sqlerr.TypeMismatch, "::json"},
		{"_headers -> 'source'", sqlerr.TypeMismatch, "header(_headers"},
		{"_headers #>> '{source}'", sqlerr.TypeMismatch, "header(_headers"},
		{"id = ANY ('{}'), count(*)", sqlerr.Syntax, "GROUP BY"},
		{"* EXCLUDE (prize)", sqlerr.UnknownColumn, `"price"`},
		{"id FROM orders WHERE rank() OVER () = 1 --", sqlerr.Syntax, "QUALIFY"},
		{"id FROM orders WHERE (SELECT max(id)) > 0 --", sqlerr.Syntax, "HAVING"},
		{"$1", sqlerr.InvalidArgument, "parameter 1 has no value"},
		{"1 / (id - 3)", sqlerr.DivisionByZero, "NULLIF"},
		{"repeat(city, 100000000)", sqlerr.Limit, "MaxMemory"},
		{"repeat('x', 20000000)", sqlerr.Limit, "MaxMemory"},
		{nested, sqlerr.Limit, "too complex"},
	} {
		err := exectest.Run("SELECT "+c.list+" FROM orders", exectest.Query{Tables: orders(t), MaxMemory: 1 << 20}).Err
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60s: got %v, want %v with %s", c.list, err, c.kind, c.want)
		}
	}
}

func TestBounds(t *testing.T) {
	type bounds = narrow.Bounds
	for _, c := range []struct {
		where string
		upper bool
		set   func(*bounds)
	}{
		{"_offset > 5 AND id < 9", false, func(b *bounds) { b.MinOffset = 6 }},
		{"$1 <= _offset", false, func(b *bounds) { b.MinOffset = 4 }},
		{"_offset BETWEEN 2 AND '7'", true, func(b *bounds) { b.MinOffset, b.MaxOffset = 2, 7 }},
		{"_offset IN (9, 3) OR _offset = 1", true, func(b *bounds) { b.MinOffset, b.MaxOffset = 1, 9 }},
		{"_offset < -9223372036854775808", true, func(b *bounds) { b.MaxOffset = -1 }},
		{"_offset > 9223372036854775807", false, func(b *bounds) { b.MinOffset = math.MaxInt64 }},
		{"_partition IN (2, 1)", false, func(b *bounds) { b.Partitions, b.MinPartition, b.MaxPartition = []int32{1, 2}, 1, 2 }},
		{"_topic = 'a'", false, func(b *bounds) { b.Topics = []string{"a"} }},
		{"_timestamp > now() - interval '1 hour'", false, func(b *bounds) { b.MinTime = now.Add(-time.Hour).UnixMilli() }},
		{"_timestamp >= current_date", false, func(b *bounds) { b.MinTime = now.Add(-3 * time.Hour).UnixMilli() }},
		{"1 = 0", false, func(b *bounds) { b.Partitions = []int32{} }},
		{"_timestamp < now()", true, func(*bounds) {}},
		{"_offset > 5 OR id = 1", false, func(*bounds) {}},
		{"NOT _offset > 5", true, func(b *bounds) { b.MaxOffset = 5 }},
		{"_offset < 5 OR _offset IS NULL", true, func(b *bounds) { b.MaxOffset = 4 }},
		{"_offset IS NOT DISTINCT FROM 5", true, func(b *bounds) { b.MinOffset, b.MaxOffset = 5, 5 }},
		{"(_offset < 5) IS NOT TRUE", true, func(b *bounds) { b.MinOffset = 5 }},
		{"_timestamp > now() OR _timestamp IS NULL", true, func(*bounds) {}},
		{"_topic = 'a' OR _topic IS NULL", false, func(b *bounds) { b.Topics = []string{"a"} }},
		{"_offset > id", true, func(*bounds) {}},
	} {
		tree, want := bind(t, "SELECT id FROM orders WHERE "+c.where, batch.OfInt(4)), narrow.All()
		c.set(&want)
		want.Tests, want.PartitionTests = tree.Scans[0].Bounds.Tests, tree.Scans[0].Bounds.PartitionTests
		if got, upper := tree.Scans[0].Bounds, tree.Outline().DropsLateRows(tree.Scans[0]); !reflect.DeepEqual(got, want) || upper != c.upper {
			t.Errorf("%s: got %+v and %v, want %+v and %v", c.where, got, upper, want, c.upper)
		}
	}
}

func TestBoundsHoldEveryMatchingRow(t *testing.T) {
	r, table := rand.New(rand.NewPCG(1, 2)), exectest.Orders(t, now)
	var condition func(depth int) string
	condition = func(depth int) string {
		op, n := []string{"=", "<>", "<", "<=", ">", ">="}[r.IntN(6)], r.IntN(14)-1
		forms := []string{
			fmt.Sprint("_offset ", op, " ", n), fmt.Sprint(n, " ", op, " _offset"), fmt.Sprint("_offset ", op, " ", n, ".5"),
			fmt.Sprint("_partition ", op, " ", n%4), fmt.Sprint("_partition IN (NULL, 4294967296, ", n%4, ")"), "_topic " + op + " 'a'",
			fmt.Sprint("_timestamp ", op, " now() + interval '", n, " min'"), fmt.Sprint("_offset NOT IN (3, ", n, ")"), "false",
			"_partition IS NULL", "_offset IS NOT NULL", "NULL", fmt.Sprint("_offset IS DISTINCT FROM ", n), fmt.Sprint("_partition % 2 ", op, " 1"),
			fmt.Sprint("(_offset ", op, " ", n, ") IS NOT TRUE"), fmt.Sprint("(_offset IN (NULL, ", n, ")) IS NOT FALSE"),
			fmt.Sprint("CASE WHEN _offset ", op, " ", n, " THEN _partition = 1 ELSE _offset < 2 END"),
		}
		if depth == 0 {
			return forms[r.IntN(len(forms))]
		}
		return []string{"(", "(", "NOT ("}[r.IntN(3)] + condition(depth-1) + []string{" AND ", " OR "}[r.IntN(2)] + condition(r.IntN(depth)) + ")"
	}
	for range 500 {
		sql := "SELECT * FROM orders WHERE " + condition(r.IntN(4))
		_, compiled, err := exectest.Compile(sql, exectest.Query{Tables: bridgetest.New(table), Now: now})
		if err != nil {
			t.Fatal(sql, err)
		}
		out, _, err := compiled.NewWorker().Apply(exectest.Batches(table.Rows, compiled.Used, 100)[0])
		if err != nil {
			t.Fatal(sql, err)
		}
		for i, id := range out.Cols[0].Ints {
			b, offset := compiled.Bounds, out.Cols[5].Ints[i]
			if !b.Keeps(string(rune('a'+id%2)), int32(id%3)) || offset < b.MinOffset || offset > b.MaxOffset || out.Cols[6].Ints[i]*1000 < b.MinTime {
				t.Fatalf("%s: row %d is outside %+v", sql, id, b)
			}
		}
	}
}

func TestDescribeInfersParameterTypes(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT $1, $2::date, $3 + 1.5": "[TEXT DATE DECIMAL]",
		"SELECT id FROM orders WHERE id = ANY($1) AND city LIKE ANY($2) AND price > ALL($3)": "[BIGINT[] TEXT[] DECIMAL[]]",
		"SELECT id FROM orders WHERE id = $1 AND city LIKE $2 LIMIT $3":                      "[BIGINT TEXT BIGINT]",
		"SELECT id FROM orders WHERE $1 IS NULL OR id IN ($1, $2) OR $3":                     "[BIGINT BIGINT BOOLEAN]",
		"SELECT coalesce(price, $1) FROM orders WHERE _timestamp BETWEEN $2 AND $3":          "[DECIMAL TIMESTAMPTZ TIMESTAMPTZ]",
		"SELECT date_trunc($1, _timestamp + $2), substr(city, $3) FROM orders":               "[TEXT INTERVAL BIGINT]",
		"SELECT id / $1, sum(price) FROM orders GROUP BY 1 HAVING count(*) > $2 + $3*1":      "[BIGINT BIGINT BIGINT]",
	} {
		args := slices.Repeat([]batch.Value{batch.NullOf(batch.Unknown)}, 3)
		tree, err := exectest.Bind(t.Context(), sql, exectest.Query{Tables: orders(t), Args: args, Describing: true}.Env())
		if err != nil {
			t.Fatal(sql, err)
		}
		if got := fmt.Sprintf("%v", tree.ParamTypes); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestOnlyASmallLiteralLeavesATypeNarrow(t *testing.T) {
	for sql, want := range map[string]uint32{
		"SELECT coalesce(id::int, 0) FROM orders":          pgoid.Int4,
		"SELECT coalesce(id::int, 5000000000) FROM orders": 0,
		"SELECT coalesce(id::int, $1) FROM orders":         0,
		"SELECT coalesce(0.1::real, 0.1::float8)":          0,
		"VALUES (1::int), (2), (5000000000)":               0,
	} {
		if got := bind(t, sql, batch.OfInt(1)).Root.Outputs[0].Expr.Type.OID; got != want {
			t.Errorf("%s: the OID is %d, want %d", sql, got, want)
		}
	}
}
