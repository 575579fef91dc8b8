package exec_test

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// oddTimes are zones, each with a time at which its clocks changed.
var oddTimes = [][2]string{
	{"UTC", "1970-01-01T00:00:00Z"},
	{"Europe/Paris", "2024-10-27T01:00:00Z"},
	{"America/Sao_Paulo", "2018-11-04T03:00:00Z"},
	{"Asia/Kathmandu", "1985-12-31T18:30:00Z"},
	{"Australia/Lord_Howe", "2024-04-06T15:00:00Z"},
	{"America/St_Johns", "2006-10-29T02:31:00Z"},
	{"Africa/Monrovia", "1972-01-07T00:44:30Z"},
}

// awkward has columns of few or many values. For some seeds they reach what the quick paths cannot take.
func awkward(t testing.TB, seed uint64) (exectest.Query, *bridgetest.Table) {
	r := rand.New(rand.NewPCG(seed, 2))
	odd := oddTimes[seed%uint64(len(oddTimes))]
	zone, err := batch.LoadZone(odd[0])
	if err != nil {
		t.Fatal(err)
	}
	change, _ := time.Parse(time.RFC3339, odd[1])
	rarely := func() bool { return seed%3 == 0 && r.IntN(40) == 0 }
	bits, seconds := oneOf(r, 8, 20, 30, 50, 62), oneOf[int64](r, 20, 2000, 90_000, 1_000_000)
	number := func() batch.Value {
		n := decimal.New(r.Int64N(2<<r.IntN(bits))*oneOf[int64](r, 1, 1, -1), r.IntN(1+bits/5))
		if rarely() {
			n = n.Mul(decimal.New(math.MaxInt64, 9))
		}
		return batch.Value{Bytes: oneOf(r, n, n, decimal.New(50, 1), decimal.New(500, 2), decimal.New(-25, 1)).Append(nil)}
	}
	instant := func() batch.Value {
		if rarely() {
			return batch.Infinity(batch.TimestampTZ, oneOf(r, 1, -1))
		}
		return batch.Value{Int: change.Unix() + r.Int64N(2*seconds) - seconds, Nanos: oneOf(r, 0, r.Int32N(1e9))}
	}
	makers := []func() batch.Value{
		func() batch.Value { return batch.OfInt(r.Int64N(2<<r.IntN(bits)) - 3) },
		func() batch.Value {
			return batch.OfText(strings.Repeat(oneOf(r, "a", "Z@[`{", "É", "\x00", "ab/"), r.IntN(18)) + oneOf(r, "", "b"))
		},
		func() batch.Value {
			return batch.OfFloat(oneOf(r, r.NormFloat64(), 1, 0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1)))
		},
		func() batch.Value { return batch.OfBool(r.IntN(2) == 0) },
		number, number, instant, instant,
	}
	const rows = 300
	table := exectest.Table(t, "t", "n BIGINT | s TEXT | f DOUBLE | b BOOLEAN | x DECIMAL | y DECIMAL | at TIMESTAMPTZ | since TIMESTAMPTZ | id BIGINT")
	for k, value := range makers {
		pool := make([]batch.Value, oneOf(r, 12, 60, rows))
		hasNulls := r.IntN(2) == 0
		for i := range pool {
			pool[i] = value()
		}
		for range rows {
			v := oneOf(r, pool...)
			v.Null = hasNulls && r.IntN(8) == 0
			if v.Null && seed%5 > 1 {
				v = batch.Value{Null: true} // as decoders give it
			}
			table.Rows.Cols[k].Append(v)
		}
	}
	for _, id := range r.Perm(rows) {
		table.Rows.Cols[len(makers)].AppendInt(int64(id))
	}
	table.Rows.Len = rows
	q := on(table)
	q.Zone = zone
	return q, table
}

// evalRow is the meaning of an expression, with no kernel and no class.
func evalRow(c *function.Call, n *plan.Expr, in *batch.Batch, row int) (result batch.Value, err error) {
	arg := func(k int) (v batch.Value) {
		v.Null = true
		if err == nil {
			v, err = evalRow(c, n.Args[k], in, row)
		}
		return v
	}
	switch n.Kind {
	case plan.Constant:
		return *n.Value, nil
	case plan.ColumnRef:
		return in.Cols[n.Column.Slot].Value(row), nil
	case plan.And, plan.Or:
		result = batch.OfBool(n.Kind == plan.And)
		for k := range n.Args {
			v := arg(k)
			if !v.Null && v.Int != result.Int {
				return v, err
			}
			result.Null = result.Null || v.Null
		}
	case plan.Coalesce:
		result = arg(0)
		for k := 1; k < len(n.Args) && result.Null; k++ {
			result = arg(k)
		}
	case plan.Case:
		k := 0
		for ; k < len(n.Args)-1; k += 2 {
			if v := arg(k); !v.Null && v.Int != 0 {
				k++
				break
			}
		}
		result = arg(k)
	case plan.In:
		v := arg(0)
		result = batch.Value{Type: batch.Boolean, Null: v.Null}
		for i := 0; !v.Null && i < n.More.Constants.Len(); i++ {
			if batch.Compare(v, n.More.Constants.Value(i)) == 0 {
				result.Int = 1
			}
		}
	default:
		args := make([]batch.Value, len(n.Args))
		for k := range args {
			args[k] = arg(k)
		}
		if err != nil || !n.Func.SeesNulls && slices.ContainsFunc(args, func(v batch.Value) bool { return v.Null }) {
			return batch.NullOf(n.Type.Held()), err
		}
		c.TurnTo(n)
		result, err = n.Func.Run(c, args)
		result.Bytes = slices.Clone(result.Bytes)
	}
	return result, err
}

// spell gives codes to the columns whose texts repeat.
func spell(batches []*batch.Batch) {
	for _, b := range batches {
		for k := range b.Cols {
			v := &b.Cols[k]
			if v.Type.Storage() != batch.InBytes {
				continue
			}
			if d, codes := batch.NewDictionary(v); d != nil {
				v.Spell(d, func(room []int32) { copy(room, codes) })
			}
		}
	}
}

func show(v batch.Value) string {
	if v.Null {
		return "NULL"
	}
	return fmt.Sprintf("%q", v.AppendText(nil))
}

var quickExpressions = strings.Split(strings.NewReplacer("\n", "", "\t", "").Replace(`
	n < 2; 2 >= n; f < 1; f >= f * 0; f = 'NaN'; s = 'aaab'; s <> repeat('a', 16); s = ''; s > 'ab'; s = repeat('a', 17); b < (n > 0);
	at >= since; at = at; x > 5; x <= y; x = 5.0; x <> 0.000000000000000001; NOT b; b IS TRUE; (n > 0) IS NOT FALSE; x IS NULL;
	b AND n > 0 AND x < y; b OR f > 0 OR s IS NULL; NOT (b AND NULL) OR n = 1; n <> 0 AND 100 / n > 3; 100 / n;
	n IN (-3, 0, 1, 2, 7); n NOT IN (1, 2); s IN ('', 'b', 'aab', 'ÉÉ'); x IN (5, -2.50); s LIKE 'aa%'; s LIKE '%b/a%'; s ILIKE '%z@%';
	s LIKE '_%b'; upper(s); length(s) + n; s || n; s || '/' || id::text; split_part(s, '/', 2); s::bigint; coalesce(s, 'none'); coalesce(upper(s), n::text);
	coalesce(x, y, 0) * 2; coalesce(at, since); coalesce(b, n > 0); CASE WHEN b THEN x WHEN n > 0 THEN y * 2 END + 1;
	CASE WHEN b THEN s WHEN f > 0 THEN 'up' END; CASE WHEN b THEN f ELSE 0 END; CASE WHEN s = 'b' THEN 'x' ELSE lower(s) END;
	x + y; x - y; x * y; x * n - 0.5; x * x * x; x::float8; (x * y)::float8; round(x); round(x * y, 2); round(x, 12); round(x, -1);
	x::numeric(12, 2); x::numeric(5, 3); x::numeric(30, 4); x::numeric(2, 4); (n / 8::float8)::numeric; (n / 1000::float8)::numeric; f::numeric;
	round(f::numeric, 2); (n / 1000::float8)::numeric(12, 2); round((n / 8::float8)::numeric, 2); round((n / 7::float8)::numeric, 9);
	(n / 7::float8)::numeric; (n * 0.1::float8)::numeric(4, 0); floor((n * 0.1::float8 * 10)::numeric); (x / 7)::numeric(6, 2);
	n IN (-3, 1019); n IN (0, 5, 100000); lower(id || 'AZ@[') || n; upper(nullif(id, n) || 'az{'); length(n::text || id);
	floor(x); ceil(x); trunc(x, 1); x / y; round(x / y, 2); floor(x / 10); ceil(x / 0.3); trunc(x / 7, 3); round(x / 8, 2); round(n / 3.0);
	extract(epoch FROM at - since); extract(epoch FROM at::timestamp - '2020-01-01'::timestamp) > 0;
	date_trunc('second', at); date_trunc('minute', at); date_trunc('hour', at); date_trunc('day', at); date_trunc('week', at);
	date_trunc('ms', at); date_trunc('day', at, 'Asia/Kolkata'); date_trunc('hour', at::timestamp); date_trunc('dow', at);
	date_trunc('day', at AT TIME ZONE 'America/St_Johns'); (at AT TIME ZONE 'Africa/Monrovia')::date; at::date; at::date - since::date;
	extract(hour FROM at) * 60 + extract(minute FROM at); extract(dow FROM at) IN (0, 6); extract(second FROM at); extract(timezone FROM at);
	date_part('hour', at); extract(year FROM at); at - date_trunc('hour', at); at::date = (at AT TIME ZONE 'Asia/Tokyo')::date;
	CASE WHEN isfinite(at) THEN extract(hour FROM at + (at - since)) END; to_char(at, 'YYYY-MM-DD TZ'); to_char(at, 'Dy am');
	to_char(at, 'HH24:MI OF'); to_char(at, 'SSSS'); to_char(at, 'MS'); date_bin('15 minutes', at, '2000-01-01');
	date_bin('1 day', at, '2000-01-01 00:07:30Z'); date_bin('1.5 seconds', at, '2000-01-01'); date_bin('1 hour', '2020-01-01', at)`), ";")

func TestQuickPathsAgreeWithScalars(t *testing.T) {
	for seed := range uint64(28) {
		q, table := awkward(t, seed)
		// Too few rows to classify may still have a dictionary.
		rows := []int{300, 300, 300, 60}[seed/7]
		for _, e := range quickExpressions {
			sql := fmt.Sprintf("SELECT %s FROM t WHERE id %% 5 < %d", e, 4+seed%2)
			tree, compiled, err := exectest.Compile(sql, q)
			if err != nil {
				t.Fatal(sql, err)
			}
			in := exectest.Batches(table.Rows, compiled.Used, rows)[0]
			if seed%4 > 0 {
				spell([]*batch.Batch{in})
			}
			out, _, failure := compiled.NewWorker().Apply(in)
			call, at := &function.Call{Now: q.Now, Zone: q.Zone}, 0
			for row := 0; row < in.Len && err == nil; row++ {
				if passes, _ := evalRow(call, tree.Root.Where, in, row); passes.Int == 0 {
					continue
				}
				var want batch.Value
				if want, err = evalRow(call, tree.Root.Outputs[0].Expr, in, row); err != nil {
					break
				}
				if at == out.Len || show(out.Cols[0].Value(at)) != show(want) {
					t.Fatalf("seed %d: %s: row %d of %d is not %s: %v", seed, sql, at, out.Len, show(want), failure)
				}
				at++
			}
			if at != out.Len || (exectest.Result{Err: failure}).Code() != (exectest.Result{Err: err}).Code() {
				t.Fatalf("seed %d: %s: %d rows and %v, want %d and %v", seed, sql, out.Len, failure, at, err)
			}
		}
	}
}

func consumed(t testing.TB, sql string, q exectest.Query, table *bridgetest.Table, batchRows int, coded bool) []string {
	compiled := compileFor(t, sql, q)
	w := compiled.NewWorker()
	batches := exectest.Batches(table.Rows, compiled.Used, batchRows)
	if coded {
		spell(batches)
	}
	for _, b := range batches {
		if _, err := w.Consume(b); err != nil {
			t.Fatal(sql, err)
		}
	}
	return finished(t, compiled, w)
}

// Small batches are neither classified nor ranked.
func TestLargeBatchesGiveTheAnswerOfSmallOnes(t *testing.T) {
	keys := []string{
		"n", "s", "f", "b", "x", "at", "n > 0", "lower(s)", "floor(x / 100)", "x * 2", "at::date", "date_trunc('hour', at)", "s IS NULL",
		"CASE WHEN b THEN 'yes' WHEN n > 0 THEN NULL WHEN f > 0 THEN 'yes' ELSE 'no' END", "1 + 1",
	}
	for seed := range uint64(21) {
		q, table := awkward(t, seed)
		r := rand.New(rand.NewPCG(seed, 3))
		for _, key := range keys {
			for _, format := range []string{
				"%[1]s, count(*), sum(id), count(DISTINCT %[2]s) FROM t%[4]s GROUP BY 1 ORDER BY 1",
				"%[1]s, %[2]s, sum(id) FROM t%[4]s GROUP BY 1, 2 ORDER BY 3, 1, 2",
				"DISTINCT %[1]s, %[2]s FROM t%[4]s ORDER BY 1, 2",
				"%[1]s, id FROM t%[4]s ORDER BY 1 %[3]s, id LIMIT 9 OFFSET 2",
			} {
				direction := oneOf(r, "ASC", "DESC") + oneOf(r, " NULLS FIRST", " NULLS LAST")
				sql := "SELECT " + fmt.Sprintf(format, key, oneOf(r, keys...), direction, oneOf(r, "", " WHERE id % 4 > 0"))
				if got, want := consumed(t, sql, q, table, 300, r.IntN(2) == 0), consumed(t, sql, q, table, 50, false); !slices.Equal(got, want) {
					t.Fatalf("seed %d: %s:\ngot  %q\nwant %q", seed, sql, got, want)
				}
			}
		}
	}
}

func TestAggregatesAgreeWithPlainArithmetic(t *testing.T) {
	for seed := range uint64(40) {
		q, table := awkward(t, seed)
		for k, name := range map[int]string{0: "n", 1: "s", 2: "f", 4: "x", 6: "at"} {
			var values []batch.Value
			for i := range table.Rows.Len {
				if v := table.Rows.Cols[k].Value(i); !v.Null {
					values = append(values, v)
				}
			}
			slices.Reverse(values) // of equal ones, the last is kept
			row := []batch.Value{slices.MinFunc(values, batch.Compare), slices.MaxFunc(values, batch.Compare)}
			sql := "SELECT min(@), max(@), count(DISTINCT @)"
			slices.SortFunc(values, batch.Compare)
			row = append(row, batch.OfInt(int64(len(slices.CompactFunc(slices.Clone(values), func(x, y batch.Value) bool { return batch.Compare(x, y) == 0 })))))
			if name == "n" || name == "x" {
				sql, row = sql+", sum(@)", append(row, batch.OfText(exactTotal(values)))
			}
			want := make([]string, len(row))
			for i, v := range row {
				want[i] = cmp.Or(string(v.AppendText(nil)), `""`)
			}
			sql = strings.ReplaceAll(sql, "@", name) + " FROM t"
			if got := consumed(t, sql, q, table, 70, seed%2 == 0); got[0] != strings.Join(want, " | ") {
				t.Errorf("seed %d: %s: got %q, want %q", seed, sql, got, want)
			}
		}
	}
}

// A DISTINCT aggregate gives its results one at a time, and the values of id all differ.
func TestResultsByColumnAgreeWithThoseByRow(t *testing.T) {
	for seed := range uint64(12) {
		q, table := awkward(t, seed)
		const format = "SELECT s, count(@id), sum(@id) FILTER (WHERE b), sum(@id * 0.25), sum(@id * 1e16), max(s) FROM t GROUP BY 1 ORDER BY 1"
		got := consumed(t, strings.ReplaceAll(format, "@", ""), q, table, 50, false)
		want := consumed(t, strings.ReplaceAll(format, "@", "DISTINCT "), q, table, 50, false)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d:\ngot  %q\nwant %q", seed, got, want)
		}
	}
}

func exactTotal(values []batch.Value) string {
	total, scale := new(big.Rat), 0
	for _, v := range values {
		text := string(v.AppendText(nil))
		n, _ := new(big.Rat).SetString(text)
		_, fraction, _ := strings.Cut(text, ".")
		total, scale = total.Add(total, n), max(scale, len(fraction))
	}
	return total.FloatString(scale)
}

// Among so many keys, some share the 32 bits of hash that a bucket has.
func TestKeysWithOneHashStayApart(t *testing.T) {
	const keys = 300_000
	table := exectest.Table(t, "t", "n BIGINT | s TEXT")
	r := rand.New(rand.NewPCG(1, 4))
	for i := range int64(keys) {
		n := r.Int64()<<20 | i
		table.Rows.AppendRow(batch.OfInt(n), batch.OfText(strconv.FormatInt(n, 16)))
	}
	compiled := compileFor(t, "SELECT count(DISTINCT n), count(DISTINCT s) FROM t", on(table))
	// Each batch goes to one worker or to two.
	workers := []*exec.Worker{compiled.NewWorker(), compiled.NewWorker()}
	for _, b := range exectest.Batches(table.Rows, compiled.Used, 2000) {
		for range 2 {
			if _, err := oneOf(r, workers...).Consume(b); err != nil {
				t.Fatal(err)
			}
		}
	}
	if got := finished(t, compiled, workers...); got[0] != fmt.Sprint(keys, " | ", keys) {
		t.Errorf("counted %s", got)
	}
}
