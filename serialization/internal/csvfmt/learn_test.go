package csvfmt

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

func watchAll(columns []schema.Column) []schema.Column {
	for i := range columns {
		columns[i].Watched = true
	}
	return columns
}

func sampled(t *testing.T, adjust shape.Adjust, messages ...string) shape.Learner {
	t.Helper()
	src := format.Source{Options: format.Options{CsvHeader: "True", CsvDelimiter: ';'}}
	for _, message := range messages {
		src.Sample = append(src.Sample, []byte(message))
	}
	m, err := Open(t.Context(), src)
	if err != nil {
		t.Fatal(err)
	}
	l := m.(shape.Learner)
	return remade(t, l, l.Shape(), adjust)
}

func remade(t *testing.T, l shape.Learner, seen *shape.Row, adjust shape.Adjust) shape.Learner {
	t.Helper()
	l, err := l.WithShape(seen, adjust)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func taught(t *testing.T, l shape.Learner, message string) shape.Learner {
	t.Helper()
	return remade(t, l, l.Shape().With(l.Shape().News(l.Study([]byte(message)))), watchAll)
}

// decode returns the rows of a message, and whether it had a field without a column.
func decode(t *testing.T, l shape.Learner, w format.Want, message string) (rows string, unknown bool, err error) {
	t.Helper()
	w.OnUnknown = func(string) { unknown = true }
	var out []batch.Vector
	for _, i := range w.Columns {
		out = append(out, batch.Vector{Type: l.Describe().Columns[i].Type})
	}
	for range w.Spelled {
		out = append(out, batch.Vector{Type: batch.JSON})
	}
	if w.JSON {
		out = append(out, batch.Vector{Type: batch.JSON})
	}
	n, err := l.NewDecoder(w).Decode(t.Context(), []byte(message), out)
	if err != nil {
		return "", unknown, err
	}
	var cells []string
	for row := range n {
		for i := range out {
			cell := "NULL"
			if v := out[i].Value(row); !v.Null {
				cell = string(v.AppendText(nil))
			}
			cells = append(cells, cell)
		}
	}
	return strings.Join(cells, "|"), unknown, nil
}

func allOf(l shape.Learner) (indexes []int) {
	for i := range l.Describe().Columns {
		indexes = append(indexes, i)
	}
	return indexes
}

func typesOf(l shape.Learner) map[string]string {
	types := map[string]string{}
	for _, c := range l.Describe().Columns {
		types[c.Name] = fmt.Sprint(c.Type, c.Scale, c.Untyped, c.Type == batch.Text && c.Seen&schema.Numbers != 0)
	}
	return types
}

func TestLateMessagesGiveTheColumnsOfOneSample(t *testing.T) {
	common := []string{"", "", `""`, "7", "-12", "9007199254740993", "1 250", "n/a", "true", "00120", "12E3", "2026-01-31", "31.01.2026", "31 Jan 2026 9:30"}
	for seed := range uint64(600) {
		r := rand.New(rand.NewPCG(seed, 1))
		// The first message shows the decimal mark, which only a sample may decide.
		cells, messages := append(slices.Clone(common), "4.5", "1,250", "1.250", "0.12345678901234567890"), []string{"id;mark\n1;0.5"}
		if seed%2 == 1 {
			cells, messages = append(slices.Clone(common), "4,5", "1,250", "1.250", "0,12345678901234567890"), []string{"id;mark\n1;0,5"}
		}
		usual := []string{cells[r.IntN(len(cells))], cells[r.IntN(len(cells))], cells[r.IntN(len(cells))]}
		for range 5 {
			header, row := "id;mark", "1;2"
			for _, i := range r.Perm(3)[:r.IntN(4)] {
				cell := usual[i]
				if r.IntN(3) == 0 {
					cell = cells[r.IntN(len(cells))]
				}
				header, row = header+";"+"abc"[i:i+1], row+";"+cell
			}
			messages = append(messages, header+"\n"+row)
		}
		cut := 1 + r.IntN(3)
		l := sampled(t, watchAll, messages[:cut]...)
		for _, message := range messages[cut:] {
			// Only what the decoder refuses or reports is studied.
			_, unknown, err := decode(t, l, format.Want{Columns: allOf(l)}, message)
			if err != nil && !errors.Is(err, sqlerr.BadMessage) {
				t.Fatal(err)
			}
			if err != nil || unknown {
				l = taught(t, l, message)
			}
		}
		whole := sampled(t, watchAll, messages...)
		if got, want := typesOf(l), typesOf(whole); !maps.Equal(got, want) {
			t.Fatalf("%q, of which %d sampled:\n got %v\nwant %v", messages, cut, got, want)
		}
		unwatched := func(columns []schema.Column) []schema.Column { return columns }
		l, whole = remade(t, l, l.Shape(), unwatched), remade(t, whole, whole.Shape(), unwatched)
		for _, message := range messages {
			got, _, err := decode(t, l, format.Want{Columns: allOf(l)}, message)
			if want, _, _ := decode(t, whole, format.Want{Columns: allOf(whole)}, message); err != nil || got != want {
				t.Fatalf("%q of %q gives %s, %v, and not %s", message, messages, got, err, want)
			}
		}
	}
}

func TestAContradictionTeachesNothing(t *testing.T) {
	for _, c := range []struct{ sample, late, property string }{
		{"qty;price\n1;4.5", "qty;price\n1.250;4,50", "CsvDecimal=Comma"},
		{"qty;price\n1;4", "qty;price\nn/a;4,50", "CsvDecimal=Comma"},
		{"qty;price\n1;4", "qty;price\n2.5;1,250", "CsvDecimal=Point"},
		{"qty;price\n1;", "qty;price\n1.250;4,50", "CsvDecimal=Comma"},
		{"qty;price\n1;4,50", "qty;price\n1.250;4\n2;4.50", "CsvDecimal=Point"},
		{"qty;price\n1.5;4.5", "qty;price\n1.250;4\n2;4,50", "CsvDecimal=Comma"},
		{"qty;day\n1;31/01/2026", "qty;day\n1.5;01/31/2026", "CsvDateOrder=MDY"},
		{"qty;day\n1;2026-01-31", "qty;day\n1.5;03/04/2026", "CsvDateOrder=DMY"},
	} {
		l := sampled(t, watchAll, c.sample)
		if after := taught(t, l, c.late); !maps.Equal(typesOf(after), typesOf(l)) {
			t.Errorf("%q changed %v to %v", c.late, typesOf(l), typesOf(after))
		}
		for _, wanted := range [][]int{{0}, {1}} {
			_, _, err := decode(t, l, format.Want{Columns: wanted}, c.late)
			if !errors.Is(err, sqlerr.BadMessage) || !strings.Contains(err.Error(), c.property) {
				t.Errorf("column %d of %q after %q: %v", wanted[0], c.late, c.sample, err)
			}
		}
	}
}

func TestFirstDatesOfAColumnDecideItsOrder(t *testing.T) {
	l := sampled(t, watchAll, "id;day\n1;")
	for late, want := range map[string]string{
		"id;day\n2;01/31/2026": "2026-03-04",
		"id;day\n2;31/01/2026": "2026-04-03",
		"id;day\n2;05/06/2026": "03/04/2026",
	} {
		got, _, err := decode(t, taught(t, l, late), format.Want{Columns: []int{1}}, "id;day\n3;03/04/2026")
		if got != want {
			t.Errorf("after %q: %s, %v", late, got, err)
		}
	}
}

func TestLateNamesInTwoCasesAreOneColumn(t *testing.T) {
	l := sampled(t, watchAll, "id;n\n1;2")
	lessons := append(l.Shape().News(l.Study([]byte("id;n;More\n1;2;3"))), l.Shape().News(l.Study([]byte("ID;n;more\n1;2;3.5")))...)
	columns := remade(t, l, l.Shape().With(lessons), watchAll).Describe().Columns
	if len(columns) != 3 || columns[2].Name != "More" || columns[2].Type != batch.Double {
		t.Errorf("the columns are %+v", columns)
	}
}

func TestDeclaredColumnsAmongInferredOnes(t *testing.T) {
	l := sampled(t, func(columns []schema.Column) []schema.Column {
		columns[0].Type, columns[0].Declared = batch.Decimal, true
		columns[1].Type, columns[1].Declared = batch.Text, true
		return append(columns, schema.Column{Name: "a.b", Path: []string{"a", "b"}, Type: batch.Double, Declared: true})
	}, "price;raw\n4,50;1,5")
	for message, want := range map[string]string{
		"price;raw\n1.250,10;1.5":    "1250.10|1.5|NULL",
		"price;raw;a.b\n+04,5;x;7,5": "4.5|x|7.5",
	} {
		if got, _, err := decode(t, l, format.Want{Columns: allOf(l)}, message); got != want {
			t.Errorf("%q gives %s, %v", message, got, err)
		}
	}
}

func TestSpelledValues(t *testing.T) {
	const message = "n;at;day;s;ok;empty\n1,10;2026-01-31T10:00:00+02:00;31.01.2026;4,5 m;TRUE;\n1.250;;1.2.2026;7;false;\ninf;;;;;"
	l := sampled(t, watchAll, message, "n;more\n5;x")
	got, _, err := decode(t, l, format.Want{Spelled: allOf(l)}, message)
	want := `1.10|"2026-01-31T10:00:00+02:00"|"2026-01-31"|"4,5 m"|true|null|NULL|` +
		`1250|null|"2026-02-01"|"7"|false|null|NULL|"Infinity"|null|null|null|null|null|NULL`
	if got != want {
		t.Errorf("got %s, %v", got, err)
	}
	l = sampled(t, watchAll, "n\n1.10")
	if got, _, err := decode(t, l, format.Want{Columns: []int{0}, Spelled: []int{0}, JSON: true}, "n\n1.10"); got != `1.1|1.10|{"n":1.1}` {
		t.Errorf("got %s, %v", got, err)
	}
}
