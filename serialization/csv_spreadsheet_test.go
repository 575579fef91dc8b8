package serialization_test

import (
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

// sheet returns a message whose column v has the cells.
func sheet(cells ...string) string { return "id;v\n1;" + strings.Join(cells, "\n1;") }

func TestSpreadsheetCells(t *testing.T) {
	for _, c := range []struct {
		opts  options
		cells string
		want  string
	}{
		{cells: "4,50|-19,95|1.250|1.234.567,8|1,5E+3|\u22122,5", want: "DOUBLE 4.5|-19.95|1250|1234567.8|1500|-2.5"},
		{cells: "1,250|1,234,567", want: "BIGINT 1250|1234567"},
		{cells: "1.250|1.234.567", want: "BIGINT 1250|1234567"},
		{cells: "1,250|0,125", want: "DOUBLE 1.25|0.125"},
		{cells: "1,250.50|12,34,567.5|1,250", want: "DOUBLE 1250.5|1234567.5|1250"},
		{cells: "1 250|1\u00a0250|1\u202f250 |1'250|1\u2019250", want: "BIGINT 1250|1250|1250|1250|1250"},
		{cells: "1 250,5|1\u202f000\u202f000,25", want: "DOUBLE 1250.5|1000000.25"},
		{cells: "(7.25)|1,250.5-|(1,250)", want: "DOUBLE -7.25|-1250.5|-1250"},
		{cells: "1.250|12.000", want: "DOUBLE 1.25|12"},
		{cells: "inf|-inf|nan|1,5", want: "DOUBLE Infinity|-Infinity|NaN|1.5"},
		{cells: "12.345.678.901.234.567.890,10", want: "DECIMAL 12345678901234567890.10"},
		{cells: "1,250", opts: options{CsvDecimal: "Point"}, want: "BIGINT 1250"},
		{cells: "1,250|1.250", opts: options{CsvDecimal: "Comma"}, want: "DOUBLE 1.25|1250"},

		{cells: "31.01.2026|1.2.2026|3. 2. 2026|04-02-2026|2026-02-05", want: "DATE 2026-01-31|2026-02-01|2026-02-03|2026-02-04|2026-02-05"},
		{cells: "3/4/2026|1/31/2026", want: "DATE 2026-03-04|2026-01-31"},
		{cells: "2026/01/31|2026/2/1|2026.02.03", want: "DATE 2026-01-31|2026-02-01|2026-02-03"},
		{cells: "31 Jan 2026|1-FEB-2026|March 4, 2026|5. Sept. 2026", want: "DATE 2026-01-31|2026-02-01|2026-03-04|2026-09-05"},
		{cells: "1/31/2026 2:30:05 PM|2/1/2026, 12:05\u202fAM|2/1/2026 9:05", want: "TIMESTAMP 2026-01-31 14:30:05|2026-02-01 00:05:00|2026-02-01 09:05:00"},
		{cells: "31.01.2026 14:30:00,5|2026-02-01 9:05", want: "TIMESTAMP 2026-01-31 14:30:00.5|2026-02-01 09:05:00"},
		{cells: "31 Jan 2026 14:30 +02:00", want: "TIMESTAMPTZ 2026-01-31 12:30:00+00"},
		{cells: "9:05:00|10:00:00|1:00 PM|12:30:05 am", want: "TIME 09:05:00|10:00:00|13:00:00|00:30:05"},
		{cells: "1.200.000.000|4,5", want: "DOUBLE 1200000000|4.5"},
		{cells: "03/04/2026", opts: options{CsvDateOrder: "DMY"}, want: "DATE 2026-04-03"},
		{cells: "03/04/2026", opts: options{CsvDateOrder: "MDY"}, want: "DATE 2026-03-04"},
	} {
		message := sheet(strings.Split(c.cells, "|")...)
		codec := infer(t, c.opts, message)
		got := codec.Columns()[1].Type.String() + " " + strings.Join(project(t, codec, list("v"), message), "|")
		expect(t, list(got), list(c.want))
		rows := readFile(c.opts, strings.NewReader(message))
		got = strings.TrimPrefix(rows[len(rows)-1], "CSV: id=BIGINT v=") + " " + strings.ReplaceAll("|"+strings.Join(rows[:len(rows)-1], "|"), "|1|", "|")[1:]
		expect(t, list(got), list(c.want))
	}
}

func TestSpreadsheetCellsThatStayText(t *testing.T) {
	for _, c := range []struct {
		opts          options
		cells, notice string
		unsorted      bool
	}{
		{cells: "1,250|87", notice: "CsvDecimal=Comma", unsorted: true},
		{cells: "1,250|1.250", notice: "CsvDecimal=Point", unsorted: true},
		{cells: "4,5|4,6|4.7", notice: "decimal point, where a comma", unsorted: true},
		{cells: "4,5", opts: options{CsvDecimal: "Point"}, notice: "decimal comma, where a point", unsorted: true},
		{cells: "03/04/2026|2026-04-05", notice: "CsvDateOrder=DMY", unsorted: true},
		{cells: "31/01/2026|01/31/2026", notice: "and others with the month first", unsorted: true},
		{cells: "31/01/2026", opts: options{CsvDateOrder: "MDY"}, notice: "where the month is expected", unsorted: true},
		{cells: "31/01/2026|30/01/2026|n/a", unsorted: true},
		{cells: "1/31/26|31-Jan-26", notice: "two digits"},
		{cells: "kg|4|5", notice: `"kg" in the line "1;kg"`},
		{cells: "4,5|5,5|n/a", notice: "replace those before a cast"},
		{cells: "4,5|5,5|1.250|n/a|n/a|n/a|n/a", opts: options{CsvDecimal: "Comma"}, notice: "replace(x, '.', '')"},
		{cells: "192.168.100.200|172.116.200.100", opts: options{CsvDecimal: "Comma"}},
		{cells: "10:30|2:1|25:00:00"},
		{cells: "00120|10001|75001"},
		{cells: "4|5|n/a"},
		{cells: "(1)|(2)|3-|()|-"},
		{cells: "red|green|1,2"},
		{cells: "192.168.100.200|10.100.100.100"},
		{cells: "1,23,4|1 2345|1.25,5|0,250,000|1,250 000|1,|2026.1.3|1.2.10|31/02/2026|13/13/2026|1 Ma 2026|1/31/2026 13:00 PM"},
	} {
		cells := strings.Split(c.cells, "|")
		c.opts.CsvHeader = "True"
		codec := infer(t, c.opts, sheet(cells...))
		expect(t, project(t, codec, list("v"), sheet(cells...)), cells)
		v := codec.Columns()[1]
		if v.Type != batch.Text || v.Unsorted != c.unsorted || v.Unsorted && v.Doubt == "" || !strings.Contains(v.Notice, c.notice) || c.notice == "" && v.Notice != "" {
			t.Errorf("%s: %+v", c.cells, v)
		}
	}
}

func TestOneConventionForATopic(t *testing.T) {
	declared := []schema.Column{column("price", batch.Decimal), column("day", batch.Timestamp)}
	run(t, []example{
		{name: "another column decides", sample: list("qty;price\n1.250;4,50"), want: list("CSV: qty=BIGINT price=DOUBLE", "1250|4.5")},
		{name: "quoted", sample: list("qty,price\n\"1,250\",4.5"), want: list("CSV: qty=BIGINT price=DOUBLE", "1250|4.5")},
		{name: "one cell among commas", sample: list("lat,sizes\n48.137,\"38,40\"\n52.520,42"), want: list("CSV: lat=TEXT sizes=DOUBLE", "48.137|38.4", "52.520|42")},
		{name: "lists have no vote", sample: list("qty;ids\n1.250;1,2\n2;3\n3;1,2,3"), want: list("CSV: qty=DOUBLE ids=TEXT", "1.25|1,2", "2|3", "3|1,2,3")},
		{name: "text has no vote", sample: list("qty;note\n1.250;a\n2;b\n3;1,2"), want: list("CSV: qty=DOUBLE note=TEXT", "1.25|a", "2|b", "3|1,2")},
		{
			name: "columns that disagree", sample: list("a;b;version;qty\n4,5;5,5;1.2;1.250\n1.250;6;1.10;2"),
			want: list("CSV: a=DOUBLE b=DOUBLE version=TEXT qty=TEXT", "4.5|5.5|1.2|1.250", "1250|6|1.10|2"),
		},
		{
			name: "an order for each column", sample: list("a;b\n31/01/2026;01/31/2026"), later: list("a;b\n03/04/2026;03/04/2026"),
			want: list("CSV: a=DATE b=DATE", "2026-01-31|2026-01-31", "2026-04-03|2026-03-04"),
		},
		{name: "dates show a header", sample: list("name,day\nann,31 Jan 2026"), want: list("CSV: name=TEXT day=DATE", "ann|2026-01-31")},
		{
			name: "declared", declared: declared, sample: list("price;day\n1.250,10;31.01.2026"),
			later: list("price;day\n1.250;01.02.2026 9:30", "price;day\n.5;", "price;day\n1;01.31.2026"),
			want:  list("CSV: price=DECIMAL day=TIMESTAMP", "1250.10|2026-01-31 00:00:00", "1250|2026-02-01 09:30:00", "bad: CsvDecimal=Point", "bad: CsvDateOrder=MDY"),
		},
		{
			name: "declared and undecided", declared: declared, sample: list("price;day\n1,250;", "price;day\n1;03/04/2026"),
			want: list("CSV: price=DECIMAL day=TIMESTAMP", "bad: CsvDecimal=Comma", "bad: CsvDateOrder=DMY"),
		},
	})
}

func TestAFileKeepsItsConvention(t *testing.T) {
	const n = 20000
	padding := strings.Repeat("x", 60)
	for _, c := range []struct{ usual, late, want string }{
		{"7", "4,50", "bad: --decimal comma"},
		{"4,5", "4.50", "bad: line 20002: "},
		{"31/01/2026", "01/31/2026", "bad: --date-order mdy"},
		{"4,5", "n/a;x\n1.250", "1250|x"},
		{"4,5", "n/a;x\n4.5", "bad: --decimal point"},
		{"31/01/2026", "n/a;x\n03/04/2026", "2026-04-03|x"},
		{"1,250", "4.5;x\n1,250", "1,250|x"},
		{"03/04/2026", "31/01/2026", "31/01/2026|x"},
		{"", "31/01/2026;x\n03/04/2026", "2026-04-03|x"},
	} {
		got := readFile(options{}, strings.NewReader("v;s\n"+strings.Repeat(c.usual+";"+padding+"\n", n)+c.late+";x\n"))
		last := n + strings.Count(c.late, "\n")
		expect(t, got[min(last, len(got)-1):][:1], list(c.want))
	}
}

func TestUnitsAreNoNumbers(t *testing.T) {
	for _, c := range infer(t, options{}, "qty,price\n-,$\n1,4.5\n2,5.5").Columns() {
		if !strings.Contains(c.Notice, `in the line "-,$"`) {
			t.Errorf("the notice of %s is %q", c.Name, c.Notice)
		}
	}
	if c := infer(t, options{}, sheet("$9.50", "$12.00")).Columns()[1]; c.Type != batch.Text || !strings.Contains(c.Doubt, "currency") {
		t.Errorf("amounts give %+v", c)
	}
}
