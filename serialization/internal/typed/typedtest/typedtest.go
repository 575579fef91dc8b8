// Package typedtest helps the tests of the formats that have a schema.
package typedtest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// Limit is the MaxMessageBytes of a Table.
const Limit = 1 << 20

// Table is a codec under test.
type Table struct {
	*serialization.Codec
	t testing.TB
}

// File writes a file into a new folder, and returns its path.
func File(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Refused checks an error's kind and text.
func Refused(t testing.TB, err error, kind *sqlerr.Kind, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

// Open infers a table.
func Open(t testing.TB, opts serialization.Options, sample ...[]byte) Table {
	t.Helper()
	return Declare(t, opts, nil, sample...)
}

// Declare makes a table of a schema file's columns.
func Declare(t testing.TB, opts serialization.Options, columns []schema.Column, sample ...[]byte) Table {
	t.Helper()
	opts.MaxMessageBytes = Limit
	codec, err := serialization.Declare(t.Context(), opts, columns, sample)
	Check(t, err)
	return Table{codec, t}
}

// Columns returns the columns without the hidden ones of whole objects, which come last.
func (c Table) Columns() []schema.Column { return schema.WithoutWholes(c.Codec.Columns()) }

// WantColumns checks the names and types of the columns.
func (c Table) WantColumns(want string) {
	c.t.Helper()
	var got []string
	for _, column := range c.Columns() {
		text := column.Name + " " + column.Type.String()
		if column.Precision > 0 {
			text += fmt.Sprintf("(%d,%d)", column.Precision, column.Scale)
		}
		got = append(got, text)
	}
	if text := strings.Join(got, ", "); text != want {
		c.t.Errorf("columns:\n got %s\nwant %s", text, want)
	}
}

// All wants every column.
func (c Table) All() (w serialization.Want) {
	for i := range c.Columns() {
		w.Columns = append(w.Columns, i)
	}
	return w
}

// Vectors returns empty vectors for a Want.
func (c Table) Vectors(w serialization.Want) (out []batch.Vector) {
	for _, i := range w.Columns {
		out = append(out, batch.Vector{Type: c.Columns()[i].Type})
	}
	if w.JSON {
		out = append(out, batch.Vector{Type: batch.JSON})
	}
	return out
}

// Decode reads messages with one decoder.
func (c Table) Decode(w serialization.Want, messages ...[]byte) (rows [][]batch.Value, err error) {
	decoder, out, total := c.NewDecoder(w), c.Vectors(w), 0
	for _, message := range messages {
		n, err := decoder.Decode(context.Background(), message, out)
		if err != nil {
			return nil, err
		}
		total += n
	}
	rows = make([][]batch.Value, total)
	for i := range out {
		if out[i].Len() != total {
			panic(fmt.Sprintf("vector %d has %d of %d rows", i, out[i].Len(), total))
		}
		for row := range rows {
			rows[row] = append(rows[row], out[i].Value(row))
		}
	}
	return rows, nil
}

// Text joins a row's values with bars.
func Text(row []batch.Value) string {
	parts := make([]string, len(row))
	for i, v := range row {
		parts[i] = string(v.AppendText(nil))
		if v.Null {
			parts[i] = "NULL"
		}
	}
	return strings.Join(parts, "|")
}

// WantRows checks the rows of messages, one a line.
func (c Table) WantRows(want string, messages ...[]byte) {
	c.t.Helper()
	rows, err := c.Decode(c.All(), messages...)
	Check(c.t, err)
	var got []string
	for _, row := range rows {
		got = append(got, Text(row))
	}
	if text := strings.Join(got, "\n"); text != want {
		c.t.Errorf("rows:\n got %s\nwant %s", text, want)
	}
}

// Encode writes one row, given as column names and values in turn.
func (c Table) Encode(namesAndValues ...any) ([]byte, error) {
	c.t.Helper()
	var columns []schema.Column
	var row []batch.Value
	for pair := range slices.Chunk(namesAndValues, 2) {
		i, err := schema.Find(c.Columns(), pair[0].(string), true)
		Check(c.t, err)
		v, err := batch.FromGo(pair[1])
		Check(c.t, err)
		v, err = batch.Convert(v, c.Columns()[i].Type)
		Check(c.t, err)
		columns, row = append(columns, c.Columns()[i]), append(row, v)
	}
	return c.EncodeRow(columns, row)
}

// MustEncode is Encode for a row that is valid.
func (c Table) MustEncode(namesAndValues ...any) []byte {
	c.t.Helper()
	message, err := c.Encode(namesAndValues...)
	Check(c.t, err)
	return message
}

// EncodeRow writes one row.
func (c Table) EncodeRow(columns []schema.Column, row []batch.Value) ([]byte, error) {
	encoder, err := c.NewEncoder(context.Background(), columns)
	if err != nil {
		return nil, err
	}
	return encoder.Encode(nil, row)
}

// RoundTrip checks that a row, written and read again, is the same, and returns
// its message.
func (c Table) RoundTrip(row []batch.Value) []byte {
	c.t.Helper()
	message, err := c.EncodeRow(c.Columns(), row)
	if err != nil {
		c.t.Fatalf("%s: %v", Text(row), err)
	}
	c.WantRows(Text(row), message)
	return message
}

// Whole returns a message's rows as JSON. It panics unless the message is either
// refused cleanly, or gives valid JSON and the same values column by column.
func (c Table) Whole(message []byte) (rows []string, err error) {
	w := c.All()
	w.JSON = true
	all, err := c.Decode(w, message)
	if err != nil {
		if !errors.Is(err, sqlerr.BadMessage) && !errors.Is(err, sqlerr.Limit) {
			panic(err)
		}
		return nil, err
	}
	for i := range c.Columns() {
		alone, err := c.Decode(serialization.Want{Columns: []int{i}}, message)
		if err != nil || !slices.EqualFunc(alone, all, func(a, b []batch.Value) bool { return Text(a) == Text(b[i:i+1]) }) {
			panic(fmt.Sprintf("%x: column %d alone gives %v, %v", message, i, alone, err))
		}
	}
	for _, row := range all {
		whole := row[len(row)-1]
		if !whole.Null && !json.Valid(whole.Bytes) {
			panic(fmt.Sprintf("%x gives %s", message, whole.Bytes))
		}
		rows = append(rows, string(whole.Bytes))
	}
	return rows, nil
}

// parseTree parses JSON with its numbers kept as text.
func parseTree(text []byte) (tree any) {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(&tree); err != nil {
		panic(err)
	}
	return tree
}

// Leaf is one value as a tree, with its numbers kept as text.
func Leaf(v batch.Value) any { return parseTree(v.AppendJSON(nil)) }

// WantTree checks a message of one row, whole and by column, against a library's
// reading of it.
func (c Table) WantTree(want any, message []byte) {
	c.t.Helper()
	w := c.All()
	w.JSON = true
	rows, err := c.Decode(w, message)
	Check(c.t, err)
	for i, column := range append(c.Columns(), schema.Column{}) {
		at := want
		for _, name := range column.Path {
			object, _ := at.(map[string]any)
			at = object[name]
		}
		if got := Leaf(rows[0][i]); !reflect.DeepEqual(got, at) {
			c.t.Fatalf("%x at %v:\n got %v\nwant %v", message, column.Path, got, at)
		}
	}
}

// Damage returns a message with a byte or two changed, added or cut off.
func Damage(random *rand.Rand, message []byte) []byte {
	message = slices.Clone(message)
	for range 1 + random.IntN(2) {
		at, b := random.IntN(len(message)+1), byte(random.Uint32()>>random.IntN(32))
		switch way := random.IntN(5); {
		case way == 0 || at == len(message):
			message = slices.Insert(message, at, b)
		case way == 1:
			message = message[:at]
		case way == 2:
			message = slices.Delete(message, at, at+1)
		default:
			message[at] = b
		}
	}
	return message
}

// Integer returns a number of any magnitude, extremes included.
func Integer(random *rand.Rand) int64 {
	if random.IntN(8) == 0 {
		edges := []int64{0, -1, 1<<63 - 1, -1 << 63}
		return edges[random.IntN(len(edges))]
	}
	return int64(random.Uint64()) >> random.IntN(64)
}

// String returns text with the characters that need care.
func String(random *rand.Rand) string {
	pieces := []string{"", "a", "é", "\"", "\\", "\n", "日本", "😀", "null", "12", strings.Repeat("long", 20)}
	return pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))]
}

// RefusedCheaply checks that a message is refused with a text, and that doing so
// allocates no more than a bound set by Limit. No other test may run beside it.
func (c Table) RefusedCheaply(text string, message []byte) {
	c.t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := c.Whole(message)
	runtime.ReadMemStats(&after)
	if err == nil || !strings.Contains(err.Error(), text) {
		c.t.Errorf("got %v, want %q", err, text)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > 100*Limit {
		c.t.Errorf("%s: allocated %d MiB", text, used>>20)
	}
}

// Benchmark times the decoding of a message into the named columns, or all.
func (c Table) Benchmark(b *testing.B, message []byte, names ...string) {
	w := c.All()
	if names != nil {
		w.Columns = slices.DeleteFunc(w.Columns, func(i int) bool { return !slices.Contains(names, c.Columns()[i].Name) })
	}
	decoder, out, ctx := c.NewDecoder(w), c.Vectors(w), b.Context()
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		for i := 0; n%1024 == 0 && i < len(out); i++ {
			out[i].Truncate(0)
		}
		if _, err := decoder.Decode(ctx, message, out); err != nil {
			b.Fatal(err)
		}
	}
}

// In returns the table with its failures going to another test.
func (c Table) In(t testing.TB) Table { return Table{c.Codec, t} }
