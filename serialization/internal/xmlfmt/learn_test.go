package xmlfmt

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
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

func sampled(t *testing.T, rowPath string, adjust shape.Adjust, messages ...string) shape.Learner {
	t.Helper()
	src := format.Source{Options: format.Options{RowPath: rowPath}}
	for _, message := range messages {
		src.Sample = append(src.Sample, []byte(message))
	}
	m, err := Open(t.Context(), src)
	if err != nil {
		t.Fatal(err)
	}
	l := m.(shape.Learner)
	if l, err = l.WithShape(l.Shape(), adjust); err != nil {
		t.Fatal(err)
	}
	return l
}

// cells decodes a message, and gives each column's type and values by its name.
func cells(t *testing.T, l shape.Learner, spelled bool, message string) (byName map[string]string, unknown []string, err error) {
	t.Helper()
	w := format.Want{OnUnknown: func(name string) { unknown = append(unknown, name) }}
	columns := l.Describe().Columns
	out := make([]batch.Vector, len(columns))
	for i, c := range columns {
		if spelled {
			w.Spelled, out[i].Type = append(w.Spelled, i), batch.JSON
		} else {
			w.Columns, out[i].Type = append(w.Columns, i), c.Type
		}
	}
	rows, err := l.NewDecoder(w).Decode(t.Context(), []byte(message), out)
	if err != nil {
		return nil, nil, err
	}
	byName = map[string]string{}
	for i, c := range columns {
		byName[c.Name] = out[i].Type.String()
		for row := range rows {
			byName[c.Name] += " " + string(out[i].Value(row).AppendJSON(nil))
		}
	}
	return byName, unknown, nil
}

func randomElement(r *rand.Rand, name string, depth int) string {
	values := []string{"1", "1", "1", "2.5", "", "n/a", "true", "2026-01-31"}
	s := "<" + name
	if r.IntN(5) == 0 {
		s += fmt.Sprintf(" k%d=%q", r.IntN(2), values[r.IntN(len(values))])
	}
	s += ">"
	if depth == 0 || r.IntN(6) == 0 {
		s += values[r.IntN(len(values))]
	}
	for range r.IntN(3) * min(depth, 1) {
		s += randomElement(r, string("abcd"[r.IntN(4)]), r.IntN(depth))
	}
	return s + "</" + name + ">"
}

func TestLateMessagesGiveWhatOneSampleGives(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		messages := make([]string, 6)
		for i := range messages {
			messages[i] = fmt.Sprintf(`<log%s>%s</log>`, strings.Repeat(` site="7"`, r.IntN(5)/4), randomElement(r, "r", 3))
		}
		l := sampled(t, "r", watchAll, messages[0])
		// Only what a decoder refuses or tells of is learned from, and a lesson may need a second pass.
		for learned := true; learned; {
			learned = false
			for _, message := range messages {
				_, unknown, err := cells(t, l, seed%2 == 0, message)
				if err == nil && unknown == nil {
					continue
				}
				news := l.Shape().News(l.Study([]byte(message)))
				if len(news) == 0 || err != nil && !errors.Is(err, sqlerr.BadMessage) {
					t.Fatalf("seed %d: %s teaches nothing, yet gave %v and %v", seed, message, err, unknown)
				}
				if l, err = l.WithShape(l.Shape().With(news), watchAll); err != nil {
					t.Fatal(err)
				}
				learned = true
			}
		}
		all := sampled(t, "r", watchAll, messages...)
		for _, message := range messages {
			got, _, _ := cells(t, l, false, message)
			want, _, err := cells(t, all, false, message)
			if err != nil || !maps.Equal(got, want) {
				t.Fatalf("seed %d: of %q, %s gave\n%v, not\n%v (%v)", seed, messages, message, got, want, err)
			}
		}
	}
}

func TestDeclaredColumnsFindLateAttributes(t *testing.T) {
	l := sampled(t, "r", func(columns []schema.Column) []schema.Column {
		for _, name := range []string{"id", "log.site"} {
			columns = append(columns, schema.Column{Name: name, Type: batch.Bigint, Path: strings.Split(name, "."), Declared: true})
		}
		return columns
	}, `<log><r><n>1</n></r></log>`)
	got, unknown, err := cells(t, l, false, `<log site="08"><r id="007"><n>2</n></r></log>`)
	if want := map[string]string{"n": "BIGINT 2", "id": "BIGINT 7", "log.site": "BIGINT 8"}; !maps.Equal(got, want) || unknown != nil {
		t.Errorf("got %v, %v, %v", got, unknown, err)
	}
	if l.Study([]byte(`<log><r>`)) != nil {
		t.Error("a malformed message has a shape")
	}
}

func TestSpelledValuesAreWrittenBack(t *testing.T) {
	const message = `<o at="2026-01-31T10:00:00+02:00"><price cur="EUR">1.10</price><n>1.50</n><n>2</n></o>`
	l := sampled(t, "", watchAll, message)
	got, _, err := cells(t, l, true, message)
	want := map[string]string{"at": `JSON "2026-01-31T10:00:00+02:00"`, "price": "JSON 1.10", "price.cur": `JSON "EUR"`, "n": "JSON [1.50,2]"}
	if !maps.Equal(got, want) {
		t.Fatalf("got %v, %v", got, err)
	}
	columns := l.Describe().Columns
	var row []batch.Value
	for _, c := range columns {
		row = append(row, batch.Value{Type: batch.JSON, Bytes: []byte(strings.TrimPrefix(got[c.Name], "JSON "))})
	}
	encoder, err := l.NewEncoder(t.Context(), columns)
	if err != nil {
		t.Fatal(err)
	}
	if written, err := encoder.Encode(nil, row); string(written) != message {
		t.Errorf("wrote %s, %v", written, err)
	}
}
