package serialization_test

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

type options = serialization.Options

// example is a topic, and the table that it should be.
type example struct {
	name     string
	opts     options
	declared []schema.Column
	// sample is inferred from and read, and later only read.
	sample, later []string
	// want is the format and columns, then each row or "bad: " and part of an error.
	want []string
}

func list(items ...string) []string { return items }

func run(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			codec, err := serialization.Declare(t.Context(), e.opts, e.declared, toBytes(e.sample))
			if err != nil {
				t.Fatal(err)
			}
			expect(t, append(list(describe(codec)), read(t, codec, append(e.sample, e.later...)...)...), e.want)
		})
	}
}

func expect(t testing.TB, got, want []string) {
	t.Helper()
	same := len(got) == len(want)
	for i := 0; same && i < len(got); i++ {
		part, bad := strings.CutPrefix(want[i], "bad: ")
		same = got[i] == want[i] || bad && strings.HasPrefix(got[i], "bad: ") && strings.Contains(got[i], part)
	}
	if !same {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func toBytes(messages []string) [][]byte {
	all := make([][]byte, len(messages))
	for i, m := range messages {
		all[i] = []byte(m)
	}
	return all
}

func infer(t testing.TB, opts options, sample ...string) *serialization.Codec {
	t.Helper()
	codec, err := serialization.Infer(t.Context(), opts, toBytes(sample))
	if err != nil {
		t.Fatal(err)
	}
	return codec
}

func describe(codec *serialization.Codec) string {
	return codec.Format() + ":" + describeColumns(schema.WithoutWholes(codec.Columns()))
}

func describeColumns(columns []schema.Column) string {
	var s string
	for _, c := range columns {
		s += " " + c.Name + "=" + c.Type.String()
	}
	return s
}

// wanting returns a Want of the named columns, or of all, and its vectors.
func wanting(t testing.TB, codec *serialization.Codec, names ...string) (serialization.Want, []batch.Vector) {
	t.Helper()
	var w serialization.Want
	var out []batch.Vector
	if names == nil {
		for _, c := range schema.WithoutWholes(codec.Columns()) {
			names = append(names, c.Name)
		}
	}
	for _, name := range names {
		if name == schema.JSON {
			w.JSON, out = true, append(out, batch.Vector{Type: batch.JSON})
			continue
		}
		i, err := schema.Find(codec.Columns(), name, true)
		if err != nil {
			t.Fatal(err)
		}
		w.Columns, out = append(w.Columns, i), append(out, batch.Vector{Type: codec.Columns()[i].Type})
	}
	return w, out
}

func read(t testing.TB, codec *serialization.Codec, messages ...string) []string {
	t.Helper()
	return project(t, codec, nil, messages...)
}

// project decodes some columns, and checks that the vectors stay level.
func project(t testing.TB, codec *serialization.Codec, names []string, messages ...string) (rows []string) {
	t.Helper()
	w, out := wanting(t, codec, names...)
	decoder, total := codec.NewDecoder(w), 0
	for _, message := range messages {
		n, err := decoder.Decode(t.Context(), []byte(message), out)
		if errors.Is(err, sqlerr.BadMessage) {
			rows = append(rows, "bad: "+err.Error())
		} else if err != nil {
			t.Fatal(err)
		}
		for i := range out {
			if out[i].Len() != total+n {
				t.Fatalf("after %q vector %d has %d rows, not %d", message, i, out[i].Len(), total+n)
			}
		}
		for ; n > 0; n, total = n-1, total+1 {
			rows = append(rows, showRow(out, total))
		}
	}
	return rows
}

func showRow(vectors []batch.Vector, row int) string {
	values := make([]batch.Value, len(vectors))
	for i := range vectors {
		values[i] = vectors[i].Value(row)
	}
	return show(values)
}

func show(row []batch.Value) string {
	cells := make([]string, len(row))
	for i, v := range row {
		if cells[i] = "NULL"; !v.Null {
			cells[i] = string(v.AppendText(nil))
		}
	}
	return strings.Join(cells, "|")
}

// write encodes one row, given as names and Go values in turn.
func write(t testing.TB, codec *serialization.Codec, pairs ...any) (string, error) {
	t.Helper()
	var columns []schema.Column
	var row []batch.Value
	for i := 0; i < len(pairs); i += 2 {
		v, err := batch.FromGo(pairs[i+1])
		column := schema.Column{Name: pairs[i].(string), Type: v.Type}
		if at, missing := schema.Find(codec.Columns(), column.Name, true); missing == nil && err == nil {
			column = codec.Columns()[at]
			v, err = batch.Convert(v, column.Type)
		}
		if err != nil {
			t.Fatal(err)
		}
		columns, row = append(columns, column), append(row, v)
	}
	encoder, err := codec.NewEncoder(t.Context(), columns)
	if err != nil {
		return "", err
	}
	message, err := encoder.Encode([]byte("kept"), row)
	if err == nil && !strings.HasPrefix(string(message), "kept") {
		t.Fatalf("Encode overwrote its buffer: %q", message)
	}
	return strings.TrimPrefix(string(message), "kept"), err
}

// writes checks a message, or with "bad: " an error.
func writes(t testing.TB, want string, codec *serialization.Codec, pairs ...any) string {
	t.Helper()
	message, err := write(t, codec, pairs...)
	if err != nil {
		message = "bad: " + err.Error()
	}
	expect(t, list(message), list(want))
	return message
}

func unknowns(t testing.TB, codec *serialization.Codec, messages ...string) (names []string) {
	t.Helper()
	w, out := wanting(t, codec)
	w.OnUnknown = func(name string) { names = append(names, name) }
	decoder := codec.NewDecoder(w)
	for _, message := range messages {
		if _, err := decoder.Decode(t.Context(), []byte(message), out); err != nil {
			t.Fatal(err)
		}
	}
	return names
}

func column(name string, typ batch.Type) schema.Column {
	return schema.Column{Name: name, Type: typ, Path: strings.Split(name, ".")}
}

func inUTF16(s string, bigEndian bool) string {
	var b []byte
	for _, u := range utf16.Encode([]rune(s)) {
		if bigEndian {
			u = u<<8 | u>>8
		}
		b = append(b, byte(u), byte(u>>8))
	}
	return string(b)
}
