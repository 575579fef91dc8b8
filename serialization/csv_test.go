package serialization_test

import (
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

func TestCSVAsPeopleWriteIt(t *testing.T) {
	const clean = "id,city,price\n1,Zürich,4.5\n2,Oslo,\n"
	var examples []example
	for name, message := range map[string]string{
		"clean":           clean,
		"mark":            "\uFEFF" + clean,
		"UTF-16":          inUTF16("\uFEFF"+clean, false),
		"CRLF":            "id,city,price\r\n1,Zürich,4.5\r\n2,Oslo,",
		"CR":              "id,city,price\r1,Zürich,4.5\r2,Oslo,\r",
		"blank lines":     "\n\nid,city,price\n\n1,Zürich,4.5\n  \n,,\n2,Oslo,\n\n\x1a",
		"title":           "Prices\nExported today, by the shop\n\n" + clean,
		"padded title":    "Prices,,\n,,\n" + clean,
		"group names":     ",Details,\n" + clean,
		"semicolons":      "id;city;price\n1;Zürich;4.5\n2;Oslo;\n",
		"tabs":            "id\tcity\tprice\n1\tZürich\t4.5\n2\tOslo\t\n",
		"Excel's hint":    "sep=:\nid:city:price\n1:Zürich:4.5\n2:Oslo:\n",
		"spaced header":   " id , city ,price \n1,Zürich,4.5\n2,Oslo,\n",
		"spaced fields":   "id, city, price\n1, \"Zürich\", 4.5\n2, Oslo, \n",
		"all quoted":      "\"id\",\"city\",\"price\"\n\"1\",\"Zürich\",\"4.5\"\n\"2\",\"Oslo\",\"\"\n",
		"trailing commas": "id,city,price,\n1,Zürich,4.5,\n2,Oslo,,\n",
		"joined files":    "id,city,price\n1,Zürich,4.5\nid,city,price\n2,Oslo,\n",
	} {
		want := list("CSV: id=BIGINT city=TEXT price=DOUBLE", "1|Zürich|4.5", "2|Oslo|NULL")
		examples = append(examples, example{name: name, sample: list(message), want: want})
		if name != "spaced fields" {
			examples = append(examples, example{name: name + " after clean ones", sample: list(clean), later: list(message), want: append(want, want[1:]...)})
		}
	}
	run(t, examples)
}

func TestCSVHeaders(t *testing.T) {
	const named, plain = "CSV: name=TEXT n=BIGINT", "CSV: col1=TEXT col2=BIGINT"
	run(t, []example{
		{name: "none", sample: list("a,1\nb,2", "c,3"), want: list(plain, "a|1", "b|2", "c|3")},
		{name: "unclear is data", sample: list("name,city\nann,oslo"), want: list("CSV: col1=TEXT col2=TEXT", "name|city", "ann|oslo")},
		{name: "told", opts: options{CsvHeader: "True"}, sample: list("name,city\nann,oslo"), want: list("CSV: name=TEXT city=TEXT", "ann|oslo")},
		{name: "told of years", opts: options{CsvHeader: "True"}, sample: list("name,2025\nann,1", "name,2025\nbo,2"), want: list("CSV: name=TEXT 2025=BIGINT", "ann|1", "bo|2")},
		{
			name: "told of years that move on", opts: options{CsvHeader: "True"}, sample: list("name,2024,2025\nann,1,2", "name,2025,2026\nbo,3,4", "cy,2024,2025\ndi,5,6"),
			want: list("CSV: name=TEXT 2024=BIGINT 2025=BIGINT 2026=BIGINT", "ann|1|2|NULL", "bo|NULL|3|4", "cy|NULL|2024|2025", "di|NULL|5|6"),
		},
		{name: "told there is none", opts: options{CsvHeader: "False"}, sample: list("name,n\na,1"), want: list("CSV: col1=TEXT col2=TEXT", "name|n", "a|1")},
		{name: "the same in each message", sample: list("name,city\nann,oslo", "name,city\nbo,rome"), want: list("CSV: name=TEXT city=TEXT", "ann|oslo", "bo|rome")},
		{name: "a missing number is no name", sample: list("a,N/A\nb,2"), want: list("CSV: col1=TEXT col2=TEXT", "a|N/A", "b|2")},
		{name: "a bad value is no name", sample: list("a,1\nb,2", "c,oops\nd,4", "e,5"), want: list("CSV: col1=TEXT col2=TEXT", "a|1", "b|2", "c|oops", "d|4", "e|5")},
		{name: "a file sent line by line", sample: list("name,n", "a,1", "b,2"), want: list(named, "a|1", "b|2")},
		{name: "told, line by line", opts: options{CsvHeader: "True"}, sample: list("name,city", "ann,oslo"), want: list("CSV: name=TEXT city=TEXT", "ann|oslo")},
		{name: "told, but only the first has one", opts: options{CsvHeader: "True"}, sample: list("name,n\na,1", "b,2\nc,3"), want: list(named, "a|1", "b|2", "c|3")},
		{
			name: "headers that differ", sample: list("name,n\na,1", "N,Name,more\n2,b,x"), later: list("name,n", "name,9"),
			want: list(named+" more=TEXT", "a|1|NULL", "b|2|x", "bad: 3 fields, and has 2"),
		},
		{name: "repeated and empty names", sample: list(",a,a,A\n1,2,3,4"), want: list("CSV: col1=BIGINT a_3=BIGINT a_2=BIGINT A=BIGINT", "1|2|3|4")},
		{
			name: "declared", opts: options{Format: "CSV"}, declared: []schema.Column{column("name", batch.Text), column("n", batch.Bigint)},
			later: list("a,007", "n,name\n2,b"), want: list(named, "a|7", "b|2"),
		},
		{
			name: "declared by position", opts: options{Format: "CSV"}, declared: []schema.Column{{Name: "n", Type: batch.Bigint, Path: list("col2")}},
			later: list("a,1,x"), want: list("CSV: n=BIGINT", "1"),
		},
	})
	expect(t, unknowns(t, infer(t, options{}, "name,n\na,1"), "name,n,more\na,1,x"), list("more"))
}

func TestCSVValues(t *testing.T) {
	run(t, []example{
		{
			name:   "what is ambiguous stays text",
			sample: list("zip;day;price;phone;part;ok;at\n00120;03/04/2026;4,50;+4712;12E3;TRUE;2026-01-02 03:04:05\n10001;04/04/2026;3,20;+4713;12E4;false;"),
			want: list("CSV: zip=TEXT day=TEXT price=DOUBLE phone=TEXT part=TEXT ok=BOOLEAN at=TIMESTAMP",
				"00120|03/04/2026|4.5|+4712|12E3|true|2026-01-02 03:04:05", "10001|04/04/2026|3.2|+4713|12E4|false|NULL"),
		},
		{name: "decimal commas", sample: list("4,50;3,20", "1,25;7,75"), want: list("CSV: col1=DOUBLE col2=DOUBLE", "4.5|3.2", "1.25|7.75")},
		{name: "semicolons in a field", sample: list("1,a;b,3", "2,c;d,4"), want: list("CSV: col1=BIGINT col2=TEXT col3=BIGINT", "1|a;b|3", "2|c;d|4")},
		{
			name: "bad lines", sample: list(`1,5" pipe`, "2,b", "3,c"), later: list("4", "5,e,f", "6,\"open", `7,"a"b`, "x,y", "8,\xe9", "9,ok,", ","),
			want: list("CSV: col1=BIGINT col2=TEXT", `1|5" pipe`, "2|b", "3|c", "bad: and has 1", "bad: and has 3", "bad: not closed", "bad: after a closing quote",
				`bad: column "col1"`, "bad: Charset=", "9|ok", "NULL|NULL"),
		},
		{name: "own characters", opts: options{CsvDelimiter: '§', CsvQuote: '´'}, sample: list("1§´a§´´b´§©"), want: list("CSV: col1=BIGINT col2=TEXT col3=TEXT", "1|a§´b|©")},
		{name: "Charset", opts: options{Charset: "cp1252"}, sample: list("n,s\n1,\x80"), want: list("CSV: n=BIGINT s=TEXT", "1|€")},
	})
	expect(t, project(t, infer(t, options{}, "n,s\n1,a"), list("s", "_json"), "n,s\n2,"), list(`NULL|{"n":2,"s":null}`))
}

func TestCSVWriting(t *testing.T) {
	row := []any{"a", "", "b", nil, "c", "a,b", "d", "x\r\ny"}
	const line, back = "\"\",,\"a,b\",\"x\r\ny\"", "|NULL|a,b|x\r\ny"

	codec := infer(t, options{}, "a,b,c,d\nw,x,y,z", "a,b,c,d\nz,y,x,w")
	expect(t, read(t, codec, writes(t, "a,b,c,d\n"+line, codec, row...)), list(back))
	writes(t, "bad: takes no new one", codec, "e", 1)

	// The first message of a topic is all that the next reader has to go by.
	first := writes(t, "\"a\",\"b\",\"c\",\"d\"\n"+line, infer(t, options{Format: "CSV"}), row...)
	codec = infer(t, options{}, first)
	expect(t, append(read(t, codec, first), describe(codec)), list(back, "CSV: a=TEXT b=TEXT c=TEXT d=TEXT"))

	writes(t, "1,,3", infer(t, options{Format: "CSV", CsvHeader: "False"}), "col3", 3, "col1", 1)
	writes(t, ";2", infer(t, options{}, "a;1"), "col2", 2)
	codec = infer(t, options{CsvHeader: "True"}, "name,city", "ann,oslo", "bo,rome")
	writes(t, "cy,bern", codec, "name", "cy", "city", "bern")
	expect(t, read(t, codec, writes(t, "name,city\nname,city", codec, "name", "name", "city", "city")), list("name|city"))
}
