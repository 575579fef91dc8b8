package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// stretch is rows that have the same columns, given as "name TYPE" and as text.
type stretch struct {
	columns []string
	rows    [][]string
}

func (s stretch) batch(t *testing.T) (columns []batch.Column, b *batch.Batch) {
	t.Helper()
	for _, c := range s.columns {
		name, typeName, _ := strings.Cut(c, " ")
		typ, _ := batch.TypeNamed(typeName)
		columns = append(columns, batch.Column{Name: name, Type: typ})
	}
	b = batch.New(columns)
	for _, row := range s.rows {
		for i, text := range row {
			x, err := batch.Parse(columns[i].Type, []byte(text))
			if text == "NULL" {
				x, err = batch.NullOf(columns[i].Type), nil
			}
			if err != nil {
				t.Fatal(err)
			}
			b.Cols[i].Append(x)
		}
		b.Len++
	}
	return columns, b
}

func write(t *testing.T, stretches ...stretch) (file []byte, err error) {
	t.Helper()
	var out bytes.Buffer
	var w *Writer
	for _, s := range stretches {
		columns, b := s.batch(t)
		if w == nil {
			if w, err = NewWriter(&out, columns); err != nil {
				t.Fatal(err)
			}
			defer w.Discard()
		} else {
			err = w.SetColumns(columns)
		}
		for row := 0; row < b.Len && err == nil; row++ {
			err = w.Write(b, row)
		}
		if err != nil {
			return out.Bytes(), err
		}
	}
	err = w.Close()
	return out.Bytes(), err
}

// read gives a line for the columns, and one for each row.
func read(file []byte) (lines []string, err error) {
	r, err := Open(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), Options{MaxRowBytes: 1000})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var names []string
	for _, c := range r.Columns() {
		names = append(names, c.Name+" "+c.Type.String())
	}
	for lines = []string{strings.Join(names, ",")}; ; {
		rows, err := r.Next()
		if errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return lines, err
		}
		for row := range rows.Batch.Len {
			var line []byte
			for _, v := range rows.Batch.Cols {
				line = append(v.Value(row).AppendJSON(line), ',')
			}
			lines = append(lines, string(line[:len(line)-1]))
		}
	}
}

func TestTheLastRowMayStillWidenAColumn(t *testing.T) {
	// The first rows fill several parts, so some are encoded before the last comes.
	const many = 3 * partBytes / 1000
	rows := slices.Repeat([][]string{{"1.5", "2026-01-01 00:00:00", strings.Repeat("x", 1000)}}, many)
	file, err := write(t, stretch{[]string{"d DECIMAL", "at TIMESTAMP", "t TEXT"}, append(rows, []string{"-0.125", "2026-01-01 00:00:00.000000001", ""})})
	if err != nil {
		t.Fatal(err)
	}
	lines, err := read(file)
	if err != nil || len(lines) != many+2 || !strings.HasPrefix(lines[1], `1.500,"2026-01-01T00:00:00","xx`) || lines[many+1] != `-0.125,"2026-01-01T00:00:00.000000001",""` {
		t.Errorf("%v, %d lines, the last %s", err, len(lines), lines[len(lines)-1])
	}
}

func TestEarlierRowsTakeTheLastColumns(t *testing.T) {
	file, err := write(t,
		stretch{[]string{"n BIGINT", "day DATE", "blank TEXT", "gone TEXT"}, [][]string{{"1", "infinity", "NULL", "NULL"}}},
		stretch{[]string{"n DOUBLE", "day DATE", "blank BIGINT"}, [][]string{{"0.25", "2026-01-02", "7"}}},
		stretch{[]string{"n DECIMAL", "new BOOLEAN", "day TIMESTAMP", "blank TEXT"}, [][]string{{"9007199254740993", "true", "NULL", "x"}}})
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"n DECIMAL,new BOOLEAN,day TIMESTAMP,blank TEXT",
		`1.00,null,"infinity",null`, `0.25,null,"2026-01-02T00:00:00","7"`, `9007199254740993.00,true,null,"x"`,
	}
	if got, err := read(file); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhatDoesNotFitIsRefused(t *testing.T) {
	one := func(column string, values ...string) stretch {
		s := stretch{columns: []string{column}}
		for _, value := range values {
			s.rows = append(s.rows, []string{value})
		}
		return s
	}
	for want, stretches := range map[string][]stretch{
		"has 38 in all":      {one("c DECIMAL", strings.Repeat("9", 30), "0.000000001")},
		"both nanoseconds":   {one("c TIMESTAMP", "2026-01-01 00:00:00.000000001", "2262-04-11 23:47:16.854775807")},
		"1677 to 2262":       {one("c TIMESTAMP", "1600-01-01"), one("c TIMESTAMPTZ", "2026-01-01 00:00:00.000000001")},
		"a time of day":      {one("c TIME", "25:00:00")},
		"whole milliseconds": {one("c INTERVAL", "1 microsecond")},
		"is not negative":    {one("c INTERVAL", "-1 day")},
		"last ones do not":   {one("c BIGINT", "1"), one("other BIGINT", "1")},
	} {
		file, err := write(t, stretches...)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, `column "c"`) || len(file) > 0 {
			t.Errorf("got %v and %d bytes, want %q", err, len(file), want)
		}
	}
}

// oldRow has what Spark and Hive have written: INT96, and lists with no group around their items.
type oldRow struct {
	At    deprecated.Int96 `parquet:"at"`
	Bare  []int32          `parquet:"bare"`
	Pairs []oldPair        `parquet:"pairs"`
	Name  string           `parquet:"name,dict"`
}

type oldPair struct {
	A *int64   `parquet:"a"`
	B []string `parquet:"b,list"`
}

func oldFile(t *testing.T, name string) []byte {
	t.Helper()
	var out bytes.Buffer
	rows := []oldRow{{deprecated.Int96{1, 0, 1_721_426}, []int32{1, 2}, []oldPair{{nil, []string{"x", "y"}}, {new(int64(3)), nil}}, "a"}, {At: deprecated.Int96{0, 1, 2_440_588}, Name: name}}
	if err := parquet.Write(&out, rows, parquet.MaxRowsPerRowGroup(1), parquet.DataPageVersion(1)); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestOldEncodings(t *testing.T) {
	want := []string{
		"at TIMESTAMPTZ,bare JSON,pairs JSON,name TEXT",
		`"0001-01-01T00:00:00.000000001Z",[1,2],[{"a":null,"b":["x","y"]},{"a":3,"b":[]}],"a"`, `"1970-01-01T00:00:04.294967296Z",[],[],"b"`,
	}
	if got, err := read(oldFile(t, "b")); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	got, err := read(oldFile(t, "\xff"))
	if !slices.Equal(got, want[:2]) || !strings.Contains(fmt.Sprint(err), `column "name": row 2: text is not valid UTF-8`) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestADamagedFileGivesAnErrorOrAllItsRows(t *testing.T) {
	file := oldFile(t, "b")
	for at := range file {
		if _, err := read(file[:at]); !errors.Is(err, sqlerr.BadMessage) {
			t.Fatalf("the first %d bytes give %v", at, err)
		}
		changed := slices.Clone(file)
		changed[at] ^= 1 << (at % 8)
		lines, err := read(changed)
		if _, explained := errors.AsType[*sqlerr.Error](err); !explained && (err != nil || len(lines) != 3) {
			t.Errorf("a change at %d gives %q, %v", at, lines, err)
		}
	}
}
