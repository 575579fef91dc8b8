//go:build interop && cgo

package oracle

// columns lists what each column may hold besides NULL. Those whose names start
// with x hold the extremes.
var columns = [][2]string{
	{"n BIGINT", "0;1;-1;2;3;5;-7;12;100;-250;999"},
	{"m BIGINT", "0;1;2;3;4;-2"},
	{"xn BIGINT", "0;1;-1;2147483647;-2147483648;4294967296;9007199254740993;9223372036854775807;-9223372036854775808;3037000500"},
	{"f DOUBLE", "0;0.1;0.5;1.5;2.5;-2.5;-0.001;3.14159;1234.5678;-99.99;7"},
	{"xf DOUBLE", "0;-0;1;NaN;Infinity;-Infinity;1.7976931348623157e308;-1e308;5e-324;1e-200;9007199254740992;1e19;-0.5"},
	{"d DECIMAL", "0;0.00;1;1.0;1.50;-1.5;0.125;-0.005;19.99;2.5;1000000.01"},
	{"xd DECIMAL", "0;0.000000001;-12345678901234567890.123456789;99999999999999999999.5;9223372036854775807.5;9223372036854775807;-1"},
	{"s TEXT", `"";a;A;ab;abc;Abc;a b;" pad ";é;É;éclair;Ünï;straße;Привет;日本語;😀x;100%;a_b;a\b;it's;12;a,b,c`},
	{"k TEXT", `red;green;Red;"";ñ`},
	{"key TEXT", "a;b;red;12"},
	{"value BIGINT", "1;2;40"},
	{"order BIGINT", "1;2;3"},
	{"Mixed_Case BOOLEAN", "true;false"},
	{"b BOOLEAN", "true;false"},
	{"day DATE", "1970-01-01;1969-12-31;2000-02-29;2024-12-30;2026-01-31;2026-03-01;2021-01-03;1900-03-01;9000-12-31;1000-01-01"},
	{"ts TIMESTAMP", "1970-01-01 00:00:00;1969-12-31 23:59:59.999999;2024-02-29 12:00:00.5;2026-01-31 23:59:59;2026-06-15 08:30:45.123;1900-01-01 01:02:03"},
	{"tz TIMESTAMPTZ", "1970-01-01 00:00:00Z;2026-01-31 23:59:59Z;2026-03-29 01:00:00Z;2025-12-31 23:30:00.000001Z;2000-01-01 00:00:00+05:30;2300-07-04 12:00:00Z"},
	{"tm TIME", "00:00:00;12:00:00;23:59:59.999999;08:30:45.5"},
	{"j JSON", `{"a":1,"s":"x"};{"a":"é","o":{"a":[1,2]}};{"a":null};{"a":1.50,"s":""};[1,"two",null];[];{};7`},
	{"y BYTEA", `\x;\x00;\x0000;\x00ff;\x616263;\xff`},
	{"u UUID", "00000000-0000-0000-0000-000000000000;7fffffff-0000-0000-0000-000000000001;80000000-0000-0000-0000-000000000001;ffffffff-ffff-ffff-ffff-ffffffffffff"},
}

// grammar has, for each kind of expression, its leaves and its compound forms.
//
//   - <kind> is an expression, and <kind.> is a leaf or one of the words.
//   - «ours¦theirs» is a spelling that PostgreSQL lacks, with one that it has.
//   - Outside its parentheses, only a form's weakest operator may stand beside a hole.
//     The generator adds the parentheses that this operator needs.
//   - No form can fail, at the depths in use, so the order in which an engine evaluates
//     them does not show. Integers are cast because PostgreSQL's literals have 32 bits.
var grammar = map[string]struct{ leaves, forms string }{
	"int": {
		`n; n; m; id; value; "order"; xn % 1000; xn / 1024; 0::bigint; 7::bigint; -3::bigint; '2'::bigint`,
		`<int> + <int>; <int> - <int>; <int> - <int>; <short> * <short>; <int> / nullif(<int>, 0); <int> % nullif(<int>, 0); - <int>; + <int>; abs(<int>);
		<int> & <int>; <int> | <int>; <int> # <int>; ~ <int>; mod(<int>, 7);
		length(<text>)::bigint; octet_length(<text>)::bigint; strpos(<text>, <text.>)::bigint; position(<text.> IN (<text>))::bigint; ascii(<text>)::bigint;
		<float.>::bigint; <cents>::bigint; <days>::bigint; <bit>::bigint; extract(<unit.> FROM <stamp>)::bigint; <digits>::bigint;
		(<ints>)[<small.>]; cardinality(<texts>)::bigint; array_length(<ints>, 1)::bigint; array_position(<ints>, <int.>)::bigint;
		coalesce(«try_cast(s AS bigint)¦CASE s WHEN '12' THEN 12::bigint END»); coalesce(«try_cast(xn AS int)¦CASE WHEN xn BETWEEN -2147483648 AND 2147483647 THEN xn END», m)`,
	},
	"float": {
		"f; f; 0.5::float8; 3::float8; '2.5e0'::float8",
		`<float> + <float>; <float> - <int>; <float> * <float>; <float> * <dec.>; <float> / nullif(<float>, 0); - <float>; abs(<float>); sign(<float>); <whole> ^ 2; <whole> ^ 2;
		floor(<float>); ceil(<float>); round(<float>); trunc(<float>); sqrt(abs(<float>)); <int>::float8; <dec>::float8; date_part('<unit.>', <stamp>)`,
	},
	"dec": {
		"d; d; d; xd; 1.5; 0.10; .5; 25e-1; -2.25; '3.0'::numeric; xn::numeric",
		`<dec> + <dec>; <dec> - <int>; <dec> * <dec.>; <dec> / nullif(<dec.>, 0); <dec> % nullif(<dec.>, 0); - <dec>; abs(<dec>); sign(<dec>); floor(<dec>); ceil(<dec>);
		round(<dec>); round(<dec>, <small.>); trunc(<dec>, <small.>); <int>::numeric; <float.>::numeric; <cents>::numeric(8,2); trim_scale(<dec>);
		extract(<unit.> FROM <stamp>); extract(EPOCH FROM <stamp>); extract(SECOND FROM <time>); extract('epoch' FROM <span>)`,
	},
	"text": {
		`s; s; s; k; key; 'a'::text; ''::text; 'É'::text; ','::text; 'it''s "a\b"'::text`,
		`<text> || <text>; <text> || <text>; <text> || <int>; <text> || <bool>; concat(<text>, <int>, <text>); concat_ws(<text.>, <text>, <date>); lower(<text>); upper(<text>); trim(<text>);
		ltrim(<text>, <text.>); rtrim(<text>, <text.>); trim(LEADING <text.> FROM <text>); substr(<text>, <small.>); substring(<text> FROM <small.> FOR 2); left(<text>, <small.>); right(<text>, <small.>);
		replace(<text>, <text.>, <text.>); lpad(<text>, 5, <text.>); rpad(<text>, <small.>); repeat(<text>, <small.>); reverse(<text>); md5(<text>); initcap(<text>);
		split_part(<text>, <text.>, 2); translate(<text>, 'aé', 'x'); regexp_replace(<text>, '[a-c]', '_', 'g'); <int>::text; f::text; xf::text; d::text; <bool>::text;
		<date>::text; <stamp>::text; <time>::text; <span.>::text; y::text; u::text; encode(y, 'hex'); overlay(<text> PLACING <text.> FROM 2);
		<json> ->> 'a'; <json> ->> <small.>; <json> #>> <path.>; <json>::text; json_typeof(<json>); json_extract_path_text(<json>, 'o', 'a');
		to_char(<stamp>, <calendar.>); to_char(<date>, <calendar.>); to_char(<dec.>, <picture.>); to_char(<short>, <picture.>);
		format('%s, %L', <shown>, <shown>); format('%2$-4s|%1$I', coalesce(<text>, 'x'), <int>); quote_literal(<text>); quote_nullable(<text>);
		(<texts>)[<small.>]; array_to_string(<ints>, <text.>); <texts>::text`,
	},
	"bool": {
		`b; b; "Mixed_Case"; n > 0; s < 'b'; xf > 0; k = 'red'; TRUE; FALSE; 'yes'::boolean`,
		`<bool> AND <bool>; <bool> AND <bool>; <bool> OR <bool>; <bool> OR <bool>; NOT <bool>; NOT <bool>; <bool> IS TRUE; <bool> IS NOT FALSE; <bool> IS UNKNOWN;
		<any> IS NULL; <any> IS NOT NULL; <bool> ISNULL; <any> NOTNULL;
		<number> <op.> <number>; <number> <op.> <number>; xn <op.> <number>; xf <op.> <number>; <text> <op.> <text>; <stamp> <op.> <stamp>; <date> <op.> <stamp>;
		<span> <op.> <span>; <time> <op.> '12:00'; <bool> <op.> <bool>; <bool> <op.> <bool>; <bool> = <bool>; y <op.> <bytes.>; u <op.> <uuid.>; <stamp> <op.> '2026-01-31';
		<int> IS DISTINCT FROM <int>; <text> IS NOT DISTINCT FROM <text>; <bool> IS DISTINCT FROM <bool>;
		<int> IN (1, 2, <int.>); <int> NOT IN (0, 5, NULL); <dec> IN (1, 1.5); <text> NOT IN ('a', 'é', ''); <bool> IN (TRUE, <bool>);
		<number> BETWEEN <int> AND <dec.>; <text> NOT BETWEEN 'a' AND <text>; <bool> BETWEEN <bool.> AND <bool>; <int> BETWEEN SYMMETRIC <int.> AND <int>;
		<text> LIKE <like>; <text> NOT LIKE <like>; <text> ILIKE <like>; <text> NOT ILIKE 'a#_%' ESCAPE '#'; <text> SIMILAR TO '(a|é)%';
		<text> ~ <regexp.>; <text> ~* <regexp.>; <text> !~ <regexp.>; starts_with(<text>, <text.>);
		<int> <op.> ANY (<ints>); <int> <op.> ALL (<ints>); <text> = SOME (<texts>); <text> <> ALL ('{a,red}'); <dec> = ANY (ARRAY[1.0, <dec.>]); <text> LIKE ANY (ARRAY[<like.>, 'r%']);
		<ints> @> <ints>; <texts> <@ <texts>; <ints> && <ints>; <ints> <op.> <ints>; <jsonb.> @> <document.>; <document.> <@ <jsonb.>`,
	},
	"date": {
		"day; day; '2026-01-31'::date",
		"<date> + <small.>; <date> - 365; <stamp>::date; date(<stamp>)",
	},
	"stamp": {
		"ts; ts; tz; tz; tz; '2026-01-31 12:00'::timestamp; '2026-01-31T12:00:00+02'::timestamptz",
		`<stamp> + <span.>; <stamp> - <span.>; <date> + <span.>; <date> + <time>; date_trunc('<period.>', <stamp>); date_trunc('<period.>', <date>); <date>::timestamp;
		<stamp>::timestamptz; <stamp> AT TIME ZONE <zone.>; <stamp> AT TIME ZONE <zone.>; to_timestamp((<float.>) * 1000); date_bin('90 minutes', <stamp>, '2001-01-01')`,
	},
	"time": {"tm; '06:00'::time", "<stamp>::time; <time> + <span.>"},
	"span": {
		`'<amount.> <length.>'::interval; '<amount.> <length.>'::interval; '<amount.><length.>'::interval; '<duration.>'::interval; '<duration.>'::interval; m * INTERVAL '7 hours';
		INTERVAL '<count.>' <field.>; INTERVAL '2' <plural.>; INTERVAL «3¦'3'» <field.>`,
		"<stamp> - <stamp>; <span> + <span>; <span> - <span.>; - <span>; <span.> * 2.5; <span.> / 4; <time> - <time>",
	},
	"json": {
		`j; j; j; '{"a": [1, {"a": "é"}]}'::json`,
		`<json> -> 'o'; <json> -> 'a'; <json> -> <small.>; <json> #> <path.>; to_json(<shown>); to_json(<texts>);
		json_build_object('a', <shown>, 'o', <json>); json_build_array(<shown>, <json>, <ints>)`,
	},
	"ints": {
		"ARRAY[n, m]; ARRAY[id, 2, NULL]; '{1,2,3}'::bigint[]; ARRAY[]::bigint[]",
		"ARRAY[<int>, <int>]; <ints> || <ints>; <ints> || <int>; <int> || <ints>; (<ints>)[<small.>:<small.>]; (<ints>)[2:]; array_append(<ints>, <int>); array_remove(<ints>, <int.>)",
	},
	"texts": {
		`ARRAY[k, s]; string_to_array(s, ','); '{a,"b c",NULL}'::text[]; ARRAY[0, 'red']::text[]`,
		"ARRAY[<text>, <text>]::text[]; <texts> || <texts>; string_to_array(<text>, <text.>); (<texts>)[:<small.>]; <ints>::text[]; array_cat(<texts>, <texts.>)",
	},

	// These are steps within other forms.
	"short":  {forms: "<int> % 1000"},
	"cents":  {forms: "<dec> % 1000"},
	"days":   {forms: "<date> - <date>"},
	"bit":    {forms: "<bool>::int"},
	"digits": {forms: "<int>::text"},
	"whole":  {"m::float8; 2::float8; -2::float8", "- <whole>; <whole.> ^ 2; <whole.> * <whole.>; <whole.> - <whole.>"},
	"like":   {`'a%'; '%b%'; '_'; '%'; '__%'; 'é%'; '%\%'; 'a\_b'; '%\\%'; '%c'; k`, "k || '%'; '%' || key"},

	"extreme":  {leaves: "xn; xf; xd; y; u"},
	"small":    {leaves: "0; 1; 2; 3; -1; -2; m::int"},
	"regexp":   {leaves: "'^a'; 'b$'; '[0-9]+'; '^.$'; 'é|ü'; '^$'"},
	"bytes":    {leaves: `'\x00ff'; 'abc'::bytea`},
	"uuid":     {leaves: "'7fffffff-0000-0000-0000-000000000001'; '80000000000000000000000000000001'::uuid"},
	"jsonb":    {leaves: "j::jsonb"},
	"document": {leaves: `'{"a":1}'; '{}'; '["two"]'; '{"o":{"a":[2]}}'::jsonb; '7'; '{"a":1.5}'`},
	"path":     {leaves: "'{a}'; '{o,a}'; '{o,a,-1}'; '{1}'; '{}'; ARRAY['a', '0']; ARRAY[key]"},
	"calendar": {leaves: `'YYYY-MM-DD'; 'HH24:MI:SS.MS'; 'Dy, DD Mon YY'; 'FMMonth FMDDth'; 'IYYY-"W"IW-ID'; 'HH12 am TZ'; 'Q DDD J'`},
	"picture":  {leaves: "'999'; '9,990.99'; 'FM9990.999'; 'S0000'; '999.9MI'"},
	"zone":     {leaves: "'America/New_York'; 'UTC'; 'Asia/Kolkata'::text; 'Europe/' || 'Paris'"},
}

// words fill the holes that take no expression, such as those within a string.
var words = map[string]string{
	"op":     "=; <>; !=; <; <=; >; >=",
	"unit":   "YEAR; MONTH; DAY; HOUR; MINUTE; SECOND; DOW; ISODOW; DOY; WEEK; QUARTER; ISOYEAR; MILLISECONDS; YEARS; DAYS; MON; MIN",
	"period": "second; minute; hour; day; week; month; quarter; year; decade; century; Days; MON; hr",
	"amount": "1; 1; 2; -3; +4; 90; 1.5; -0.25; 0",
	"field":  "YEAR; MONTH; DAY; HOUR; MINUTE; SECOND",
	"plural": "«YEARS¦YEAR»; «MONTHS¦MONTH»; «DAYS¦DAY»; «HOURS¦HOUR»; «MINUTES¦MINUTE»; «SECONDS¦SECOND»",
	"count":  "1; 2; -3; +4; 90; 0",
	"length": `us; usec; microseconds; ms; msec; millisecond; s; sec; secs; second; Seconds; m; min; mins; minute; minutes; h; hr; hrs; hour; HOURS;
		d; day; days; w; week; weeks; mon; mons; month; months; y; yr; yrs; year; years`,
	"duration": `1 year 2 days 03:04:05.5; 1 day -1 hour; 2h30m; 1-2; 3 4:05:06; -01:30; 00:00:00.25; 45; @ 1 hour 2 mins ago; 1 decade; 1 century;
		P1D; PT90M; P1Y2M3DT4H5M6.5S; P2W; PT-1.5H; P0001-02-03T04:05:06`,
}

// unions are the kinds that stand for one of several.
var unions = map[string]string{
	"any":    sortable + "; extreme",
	"key":    sortable + "; extreme",
	"item":   sortable + "; extreme; json",
	"number": "int; float; dec",
	"shown":  "int; dec; text; bool; date; stamp; time; span",
}

// sortable lists the kinds that can be compared and grouped.
const sortable = "int; int; float; dec; dec; text; text; text; bool; bool; bool; date; stamp; stamp; time; span; ints; texts"

// anyType has the forms that serve every sortable kind, for which T stands.
const anyType = "CASE WHEN <bool> THEN <T> ELSE <T> END; CASE <int.> WHEN 1 THEN <T> WHEN 2 THEN <T.> END; coalesce(<T>, <T>); nullif(<T.>, <T.>); greatest(<T>, <T.>); least(<T.>, <T>)"

// risky has the forms that fail for some values, or for all. Each is run on one row,
// where all must agree on whether it fails.
const risky = `xn + xn; xn - n; xn * xn; xn * m; xn / m; xn % m; xn / -1; - xn; abs(xn); xn::int; xn + 1; xf + xf; xf * xf; xf * f; xf / f; f / xf; xf::bigint; xf * 2;
	sqrt(xf); round(xf); xd::bigint; xd * xd; xd / d; d % d; xd::numeric(10,2); xd::float8; xn::float8; s::bigint; s::numeric; (j ->> 'a')::numeric; substr(s, 1, m::int);
	CASE WHEN m <> 0 THEN n / m END; coalesce(n, n / m); json_array_length(j); xn::smallint; string_to_array(s, ',')::bigint[]; format('%I', s); json_build_object(k, n)`

// Sums of doubles differ in their rounding, so nothing is sorted or computed by them.
const (
	exactAggregates = `count(*); count(<key>); count(DISTINCT <key>); sum(<int>); sum(xn); sum(<dec>); sum(DISTINCT <int>); avg(<int>); avg(<dec.>); avg(xn);
		min(<number>); max(<number>); max(xf); min(<text>); max(<text>); min(<stamp>); max(<date>); bool_and(<bool>); bool_or(<bool>); sum(<span.>)`
	computedAggregates = "sum(<int>) / count(*); round(avg(<dec.>), 2); coalesce(max(<int>), 0) - count(*); ARRAY[min(<int>), count(*)]; to_char(max(<stamp>), <calendar.>)"
	floatAggregates    = "sum(abs(<float>)); avg(abs(<float>))"
)

// relational has the statements that only analytics runs. T is one kind throughout a statement.
const relational = `SELECT a.id, count(c.id), min(c.id) FROM (SELECT id, <T> AS v FROM t) a LEFT JOIN (SELECT id, <T> AS v FROM t WHERE <bool>) c ON a.v <op.> c.v GROUP BY 1;
	WITH a AS (SELECT id, <T> AS v FROM t WHERE id < 20) SELECT a.id, c.id, c.v FROM a FULL JOIN (SELECT id, <T> AS v FROM t WHERE id > 45) c ON a.v = c.v;
	SELECT id, (<T>) IN (SELECT <T> FROM t WHERE <bool>), (<T.>) <op.> ALL (SELECT <T> FROM t WHERE id < 3) FROM t;
	SELECT id FROM (SELECT id, <T> AS v FROM t) a WHERE NOT EXISTS (SELECT 1 FROM t WHERE (<T>) = a.v AND id <> a.id);
	SELECT id, (SELECT count(DISTINCT <T>) FROM t WHERE m = a.m), (SELECT sum(<dec>) FROM t WHERE id < a.id) FROM t a;
	SELECT <T> AS v FROM t UNION SELECT <T> FROM t WHERE <bool>;
	SELECT <T> AS v FROM t UNION ALL SELECT <T> FROM t WHERE <bool>;
	SELECT <T> AS v FROM t INTERSECT SELECT <T> FROM t;
	SELECT <T> AS v FROM t EXCEPT ALL SELECT <T> FROM t;
	SELECT id, rank() OVER (PARTITION BY k ORDER BY coalesce(<T>) DESC), count(*) OVER (PARTITION BY coalesce(<T>)), lag(<T>) OVER (ORDER BY id) FROM t ORDER BY id;
	SELECT id, sum(<dec>) OVER (ORDER BY coalesce(<T>)), avg(<int>) OVER (ORDER BY id ROWS 2 PRECEDING), max(<span>) OVER (PARTITION BY b) FROM t ORDER BY id;
	SELECT k, count(*) FILTER (WHERE <bool>), string_agg(<text>, ',' ORDER BY coalesce(<T>), id) FROM t GROUP BY k ORDER BY k;
	SELECT id, unnest(<ints>), <T> FROM t TABLESAMPLE BERNOULLI (100) WHERE <bool>;
	SELECT a.id, c.* FROM t a LEFT JOIN LATERAL (SELECT <T> AS v, a.n + id AS w FROM t WHERE m = a.m AND id < 9 AND (<bool>)) c ON TRUE;
	SELECT id, v, c.w FROM (SELECT id, <T> AS v FROM t WHERE <bool>) a FULL JOIN (SELECT id, <T> AS w FROM t WHERE <bool>) c USING (id);
	SELECT coalesce(<T>), b, count(*), grouping(b) FROM t GROUP BY ROLLUP (1, b);
	SELECT DISTINCT ON (1) coalesce(<T>), id FROM t WHERE <bool> ORDER BY 1, id DESC;
	SELECT m, array_agg(<shown> ORDER BY id), json_agg(<shown> ORDER BY id) FILTER (WHERE <bool>) FROM t WHERE id < 20 GROUP BY m ORDER BY m;
	SELECT id, x.* FROM t, json_to_record(json_build_object('p', <int>, 'r', <text>, 'w', <stamp>)) x (p numeric, r text, w timestamptz)`

// typeNames has the other names of each type that the forms cast to.
var typeNames = map[string]string{
	"bigint":       `bigint; int8; pg_catalog.int8; "int8"`,
	"int":          "int; integer; int4",
	"smallint":     "smallint; int2",
	"float8":       "float8; double precision; float; float(53)",
	"numeric":      "numeric; decimal; dec; pg_catalog.numeric",
	"numeric(8,2)": "numeric(8,2); decimal(8, 2); dec(8,2)",
	"text":         "text; text; varchar; character varying; char varying; pg_catalog.text",
	"boolean":      "boolean; bool",
	"timestamp":    "timestamp; timestamp without time zone; timestamp(6); timestamp(6) without time zone",
	"timestamptz":  "timestamptz; timestamp with time zone; timestamp(6) with time zone",
	"time":         "time; time without time zone; time(6)",
	"bigint[]":     "bigint[]; int8[]; bigint ARRAY; bigint[3]",
}

// foreignWords mean something in our dialect or in MySQL's, whose grammar reads our
// expressions. In PostgreSQL they are plain names.
const foreignWords = `top qualify describe exec try_cast days date datetime div mod regexp rlike xor status signed unsigned separator against convert
	straight_join ignore use duplicate keys utc_date _binary group_concat substr dual json bool`
