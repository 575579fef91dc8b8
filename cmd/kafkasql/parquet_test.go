//go:build cgo

package main

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"

	"github.com/kafkasql/kafkasql/kafkasqltest"
)

// parquetRig has a cluster, and a DuckDB as the other program.
type parquetRig struct {
	t    *testing.T
	dsn  string
	duck *sql.DB
	path string // of the one file
}

func newParquetRig(t *testing.T) *parquetRig {
	t.Parallel()
	duck, err := sql.Open("duckdb", "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { duck.Close() })
	return &parquetRig{t: t, dsn: kafkasqltest.New(t).DSN(), duck: duck, path: filepath.Join(t.TempDir(), "f.parquet")}
}

func (r *parquetRig) run(input []byte, args ...string) []byte {
	r.t.Helper()
	var remarks bytes.Buffer
	cmd := exec.CommandContext(r.t.Context(), "kafkasql", args...)
	cmd.Env = append(os.Environ(), dsnVariable+"="+r.dsn, raceOptions)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &remarks
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%v: %v: %s", args, err, &remarks)
	}
	return out
}

func (r *parquetRig) export(query string) {
	r.t.Helper()
	if err := os.WriteFile(r.path, r.run(nil, "query", "-o", "parquet", query), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// ask has DuckDB run a statement, in which FILE stands for the file, and give one value.
func (r *parquetRig) ask(statement string) (answer string) {
	r.t.Helper()
	if err := r.duck.QueryRow(strings.ReplaceAll(statement, "FILE", "'"+r.path+"'")).Scan(&answer); err != nil {
		r.t.Fatalf("%s: %v", statement, err)
	}
	return answer
}

func TestDuckDBReadsParquetBackEqual(t *testing.T) {
	r := newParquetRig(t)
	columns := []struct {
		ours, theirs string
		values       []string
	}{
		{"boolean", "BOOLEAN", []string{"true", "false"}},
		{"bigint", "BIGINT", []string{"-9223372036854775808", "9223372036854775807"}},
		{"double precision", "DOUBLE", []string{"0.1", "NaN", "-Infinity", "5e-324"}},
		{"numeric(5,2)", "DECIMAL(5,2)", []string{"-999.99", "0.05"}},
		{"numeric(18,0)", "DECIMAL(18,0)", []string{"-999999999999999999"}},
		{"numeric", "DECIMAL(38,3)", []string{"-0.001", "99999999999999999999999999999999999", "-18446744073709551616"}},
		{"text", "VARCHAR", []string{"", "=é東京\n"}},
		{"bytea", "BLOB", []string{"", `\xff`}},
		{"date", "DATE", []string{"0001-01-01", "infinity", "-infinity", "9999-12-31"}},
		{"time", "TIME", []string{"00:00:00", "23:59:59.999999"}},
		{"time", "TIME_NS", []string{"23:59:59.999999999"}},
		{"timestamp", "TIMESTAMP", []string{"0001-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999", "infinity", "-infinity"}},
		{"timestamp", "TIMESTAMP_NS", []string{"1677-09-23 00:00:00.000000001", "1969-12-31 23:59:59.999999999", "infinity"}},
		{"timestamptz", "TIMESTAMP WITH TIME ZONE", []string{"2026-01-31 10:00:00.5+02"}},
		{"uuid", "UUID", []string{"f1234567-89ab-cdef-0123-456789abcdef"}},
		{"json", "JSON", []string{`{"a": [1.10, null]}`, "null"}},
		{"interval", "INTERVAL", []string{"1 month 2 days 3.5 seconds"}},
	}
	var ours, theirs, types []string
	for i, c := range columns {
		cases := "CASE n"
		for n, value := range c.values {
			cases += fmt.Sprintf(" WHEN %d THEN '%s'", n, value)
		}
		ours = append(ours, fmt.Sprintf(`(%s END)::%s AS "z.%d, é"`, cases, c.ours, len(columns)-i))
		theirs, types = append(theirs, fmt.Sprintf("(%s END)::%s", cases, c.theirs)), append(types, c.theirs)
	}
	const rows = " FROM (VALUES (0), (1), (2), (3), (4)) v(n)"
	r.run([]byte("n\n0\n1\n2\n3\n4\n"), "import", "numbers", "-", "--create")
	r.export("SELECT " + strings.Join(ours, ", ") + " FROM numbers")
	if got, want := r.ask("SELECT string_agg(column_type, ';') FROM (DESCRIBE FROM FILE)"), strings.Join(types, ";"); got != want {
		t.Errorf("the types are %s, want %s", got, want)
	}
	if got := r.ask("SELECT count(*) FROM (FROM FILE INTERSECT SELECT " + strings.Join(theirs, ", ") + rows + ")"); got != "5" {
		t.Errorf("%s of 5 rows are equal", got)
	}
	if got := r.ask(`SELECT count(*) FROM FILE WHERE "z.15, é" > 1`); got != "1" {
		t.Errorf("a filter finds %s NaNs", got)
	}

	r.export("SELECT 1 AS b, 2 AS b, 3 AS a, 4 WHERE false")
	if got := r.ask("SELECT string_agg(column_name, ' ') || (SELECT count(*) FROM FILE) FROM (DESCRIBE FROM FILE)"); got != "b b_2 a ?column?0" {
		t.Errorf("an empty result gives %s", got)
	}
}

func TestImportOfDuckDBsParquet(t *testing.T) {
	r := newParquetRig(t)
	const row = `255::utinyint AS u8, 4294967295::uinteger AS u32, 18446744073709551615::ubigint AS u64, -5::smallint AS i16, 0.1::float AS f,
		-0.05::decimal(4,2) AS d4, 1.10::decimal(18,2) AS d18, -1::decimal(38,10) AS d38, '\xFF'::blob AS b, '2026-01-01T10:00:00+02:00' AS s,
		'-infinity'::date AS day, '1969-12-31 23:59:59.999999999'::timestamp_ns AS ns, '0001-01-01'::timestamp_ms AS ms, 'infinity'::timestamptz AS tz,
		'10:00:00.5'::time AS t, interval '1 month 3 seconds' AS iv, 'f1234567-89ab-cdef-0123-456789abcdef'::uuid AS id, '{"a": 1}'::json AS j,
		[[1], [], NULL, [2, NULL]] AS lists, map {1: {'x': [true]}, 2: NULL} AS m, {'b': 1, 'c': NULL::struct(d int)} AS a, 2 AS "a.b", 3 AS "p.q"`
	const message = `{"u8":255,"u32":4294967295,"u64":18446744073709551615,"i16":-5,"f":0.1,"d4":-0.05,"d18":1.10,"d38":-1.0000000000,"b":"/w==",` +
		`"s":"2026-01-01T10:00:00+02:00","day":"-infinity","ns":"1969-12-31T23:59:59.999999999","ms":"0001-01-01T00:00:00","tz":"infinity",` +
		`"t":"10:00:00.5","iv":"1 mon 00:00:03","id":"f1234567-89ab-cdef-0123-456789abcdef","j":{"a":1},` +
		`"lists":[[1],[],null,[2,null]],"m":{"1":{"x":[true]},"2":null},"a":{"b":1,"c":null},"a.b":2,"p":{"q":3}}`
	total := 0
	for i, codec := range []string{"uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4_raw"} {
		// The first has several row groups, and more than is written at once.
		rows := 2
		if i == 0 {
			rows = 5000
		}
		r.ask(fmt.Sprintf("COPY (SELECT %s FROM range(%d)) TO FILE (COMPRESSION %s, PARQUET_VERSION V%d, ROW_GROUP_SIZE 2048)", row, rows, codec, 1+i%2))
		file, err := os.ReadFile(r.path)
		if err != nil {
			t.Fatal(err)
		}
		r.run(file, "import", "t", []string{r.path, "-"}[i%2], "--create")
		total += rows
	}
	got := r.run(nil, "query", "-o", "jsonl", "SELECT count(*) AS n, convert_from(_value, 'UTF8')::json AS m FROM raw.t GROUP BY _value")
	if want := fmt.Sprintf(`{"n":%d,"m":%s}`+"\n", total, message); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestImportOfDuckDBsWideDifferences(t *testing.T) {
	r := newParquetRig(t)
	r.ask(`COPY (SELECT range AS n, (hash(range) % 4294967296)::uinteger AS u, (u::bigint - 2147483648)::int AS i FROM range(3000)) TO FILE (PARQUET_VERSION V2)`)
	want := r.ask("SELECT concat_ws(',', sum(n * u), sum(n * i)) FROM FILE")
	r.run(nil, "import", "t", r.path, "--create")
	if got := r.run(nil, "query", "-o", "csv", "SELECT sum(n * u) AS u, sum(n * i) AS i FROM t"); string(got) != "u,i\n"+want+"\n" {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestImportOfStructsIntoATableWithASchema(t *testing.T) {
	r := newParquetRig(t)
	location := t.TempDir()
	const avro = `{"type":"record","name":"R","fields":[{"name":"who","type":{"type":"record","name":"W","fields":[{"name":"photo","type":"bytes"}]}},
		{"name":"tags","type":{"type":"array","items":"string"}},{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}}]}`
	for name, text := range map[string]string{"t.avsc": avro, "t.json": `{"version":1,"table":"t","topic":"t","value":{"format":"Avro","schema":"t.avsc"}}`} {
		if err := os.WriteFile(filepath.Join(location, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r.run(nil, "query", "CALL CreateTopic('t')")
	r.dsn += ";Location=" + location
	r.ask(`COPY (SELECT {'photo': '\xFF'::blob} AS who, ['a'] AS tags, 1.10 AS price) TO FILE`)
	r.run(nil, "import", "t", r.path)
	if got := r.run(nil, "query", "-o", "jsonl", "SELECT who.photo, tags, price FROM t"); !bytes.HasSuffix(got, []byte(`"/w==","tags":["a"],"price":1.10}`+"\n")) {
		t.Errorf("got %s", got)
	}
}
