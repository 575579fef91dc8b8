package table

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
	"github.com/kafkasql/kafkasql/serialization/registry"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Writer turns rows into records. It serves one goroutine.
type Writer struct {
	table      *Table
	layout     *layout // nil for a raw table
	names      []string
	types      []batch.Type
	value, key encoder
	// Where the metadata stands in a row, or -1.
	partition, timestamp, headers, rawValue, wholeKey int
	// unwritable has the other metadata. Some clients name every column, so it may be NULL.
	unwritable []placed

	// spelledKey says that the whole key is given as its bytes.
	spelledKey bool
	borrows    bool

	// The registry's rules are checked before the first value, and the first key.
	valueAllowed, keyAllowed bool

	// recordHeaders are those of the record being made, where a schema's id may go.
	recordHeaders []records.Header
	headerText    []byte

	// buffer holds the keys and values of the records not yet sent.
	buffer []byte
	filled int // the bytes of those records in earlier buffers
}

// placed is a column and where it stands in a row.
type placed struct {
	name  string
	place int
}

// NewWriter returns a writer of rows that have the named columns.
func (t *Table) NewWriter(names []sqlparse.Name) (*Writer, error) {
	if t.Kind == Latest || t.Matches != nil || len(t.Topics) != 1 {
		return nil, sqlerr.Unsupported.New("table %q is not a single topic, so it cannot be written", t.Name).
			WithHint("insert into the topic itself")
	}
	w := &Writer{table: t, layout: t.layouts[t.Topics[0]], partition: -1, timestamp: -1, headers: -1, rawValue: -1, wholeKey: -1}
	if w.layout != nil {
		w.value.codec, w.key.codec = w.layout.value, w.layout.key
	}
	seen := make(map[string]bool, len(names))
	for place, name := range names {
		column, err := w.bind(name, place)
		if err == nil && seen[column.Name] {
			err = sqlerr.Syntax.New("column %q is given twice", column.Name).WithCode("42701")
		}
		if err != nil {
			return nil, sqlerr.From(err, sqlerr.Internal).At(name.Pos)
		}
		seen[column.Name] = true
		w.names, w.types = append(w.names, column.Name), append(w.types, column.Type)
	}
	switch {
	case w.rawValue >= 0 && len(w.value.columns) > 0:
		return nil, sqlerr.Syntax.New("_value is the whole message, so it cannot be given beside %q", w.value.columns[0].Name)
	case w.wholeKey >= 0 && len(w.key.columns) > 0:
		return nil, sqlerr.Syntax.New("%s is the whole key, so it cannot be given beside its fields", t.keyName())
	case w.layout == nil && w.rawValue < 0:
		return nil, sqlerr.Syntax.New("a raw table needs _value").WithHint("NULL there writes a tombstone")
	}
	return w, nil
}

// Types returns the type of each column, which is Unknown for a new one.
func (w *Writer) Types() []batch.Type { return w.types }

// Columns returns the columns by the table's names for them.
func (w *Writer) Columns() []batch.Column {
	columns := make([]batch.Column, len(w.names))
	for i, name := range w.names {
		columns[i] = batch.Column{Name: name, Type: w.types[i]}
	}
	return columns
}

// Loosen lets an inferred column widen for any value, and not only for a number.
func (w *Writer) Loosen() { w.value.loose = true }

// Current reports whether the writer would be the same if it were made for t.
func (w *Writer) Current(t *Table) bool {
	return t.Kind == w.table.Kind && slices.Equal(t.Topics, w.table.Topics) && t.Matches == nil &&
		t.layouts[t.Topics[0]] == w.layout && t.keyName() == w.table.keyName()
}

// TableWith returns t as it will be once the records are in it.
func (w *Writer) TableWith(ctx context.Context, t *Table, records []produce.Record) (*Table, error) {
	if w.layout == nil || len(records) == 0 || !w.value.changed && !t.Blank() {
		return t, nil
	}
	var values [][]byte
	for i := range records {
		if v := records[i].Value; v != nil {
			values = append(values, v)
		}
	}
	topic := t.Topics[0]
	r, err := t.recipe(topic)
	if err != nil {
		return nil, err
	}
	l, err := t.view.catalog.watchedLayout(ctx, r, w.layout.entry, values)
	if err == nil {
		l, err = t.view.withColumnsProperty(l)
	}
	if err != nil {
		return nil, err
	}
	after := *t
	after.layouts = map[string]*layout{topic: l}
	return &after, after.setColumns()
}

func (w *Writer) bind(name sqlparse.Name, place int) (schema.Column, error) {
	t := w.table
	i, err := schema.Find(t.Columns, name.Text, name.Quoted)
	if errors.Is(err, sqlerr.UnknownColumn) && w.takesNewColumn(name.Text) {
		column := schema.Column{Name: name.Text}
		w.value.add(column, place)
		w.value.changed = true
		return column, nil
	}
	if err != nil {
		return schema.Column{}, err
	}
	column := t.Columns[i]
	switch keyField, inKey := strings.CutPrefix(column.Name, t.keyName()+"."); {
	case i < t.fields:
		w.value.add(w.layout.value.Columns()[indexOf(w.layout.value.Columns(), column.Name)], place)
	case inKey:
		w.key.add(w.layout.key.Columns()[indexOf(w.layout.key.Columns(), keyField)], place)
	case column.Name == t.keyName():
		w.wholeKey = place
	case column.Name == schema.Partition:
		w.partition = place
	case column.Name == schema.Timestamp:
		w.timestamp = place
	case column.Name == schema.Headers:
		w.headers = place
	case column.Name == schema.Value:
		w.rawValue = place
	default:
		w.unwritable = append(w.unwritable, placed{column.Name, place})
	}
	return column, nil
}

func (w *Writer) takesNewColumn(name string) bool {
	if w.layout == nil || w.layout.value.Declared() || strings.HasPrefix(name, w.table.keyName()+".") ||
		slices.Contains(schema.MetaNames, strings.ToLower(name)) {
		return false
	}
	format := w.layout.value.Format()
	return w.layout.value.Provisional() || format == "JSON" || format == "XML"
}

// Record encodes one row. With tombstone the value is left out. The record is
// good until its memory is given back to Swap.
func (w *Writer) Record(ctx context.Context, row []batch.Value, tombstone bool) (r produce.Record, err error) {
	// A buffer that grew would leave its old arrays held by the earlier records.
	if len(w.buffer) >= fullBuffer {
		w.filled += len(w.buffer)
		w.buffer = make([]byte, 0, fullBuffer+fullBuffer/8)
	}
	r = produce.Record{Topic: w.table.Topics[0], Partition: -1}
	if w.layout != nil {
		r.TopicID = w.layout.topicID
	}
	if err := w.setEnvelope(&r, row); err != nil {
		return r, err
	}
	w.recordHeaders = r.Headers
	if r.Key, err = w.encodeKey(ctx, row); err != nil {
		return r, err
	}
	switch {
	case tombstone:
	case w.rawValue >= 0:
		r.Value = w.rawBytes(row[w.rawValue])
	case w.layout.value.Primitive() && (len(w.value.places) == 0 || row[w.value.places[0]].Null):
		// A primitive format has no way to write NULL but a tombstone.
	default:
		r.Value, err = w.encodeValue(ctx, row)
	}
	r.Headers = w.recordHeaders
	return r, err
}

func (w *Writer) encodeValue(ctx context.Context, row []batch.Value) ([]byte, error) {
	if !w.valueAllowed {
		if err := w.table.CheckValueRules(ctx); err != nil {
			return nil, err
		}
		if err := w.checkRequired(); err != nil {
			return nil, err
		}
		w.valueAllowed = true
	}
	return w.encode(ctx, &w.value, row)
}

func (w *Writer) setEnvelope(r *produce.Record, row []batch.Value) error {
	for _, c := range w.unwritable {
		if given(row, c.place) {
			return sqlerr.Unsupported.New("column %s cannot be written", c.name).
				WithHint("leave it out, or give NULL; of the metadata, INSERT sets %s, _partition, _timestamp, _headers and _value", w.table.keyName())
		}
	}
	if given(row, w.partition) {
		v, err := batch.Convert(row[w.partition], batch.Bigint)
		if err == nil && (v.Int < 0 || v.Int > math.MaxInt32) {
			err = sqlerr.OutOfRange.New("there is no partition %d", v.Int)
		}
		if err != nil {
			return onColumn(err, schema.Partition)
		}
		r.Partition = int32(v.Int)
	}
	if given(row, w.timestamp) {
		v, err := batch.Convert(row[w.timestamp], batch.TimestampTZ)
		if err == nil && v.Int < 0 {
			err = sqlerr.OutOfRange.New("Kafka takes no timestamp before 1970")
		}
		if err != nil {
			return onColumn(err, schema.Timestamp)
		}
		r.Timestamp = v.Time()
	}
	if given(row, w.headers) {
		var err error
		w.headerText = row[w.headers].AppendText(w.headerText[:0])
		if r.Headers, err = ParseHeaders(w.headerText); err != nil {
			return onColumn(err, schema.Headers)
		}
	}
	return nil
}

func given(row []batch.Value, place int) bool { return place >= 0 && !row[place].Null }

func onColumn(err error, name string) error {
	return sqlerr.From(err, sqlerr.InvalidValue).OnColumn(name)
}

func (w *Writer) encodeKey(ctx context.Context, row []batch.Value) ([]byte, error) {
	byFields := w.wholeKey < 0 && slices.ContainsFunc(w.key.places, func(place int) bool { return given(row, place) })
	if !byFields && !given(row, w.wholeKey) {
		return nil, nil
	}
	if !byFields && w.isRawKey(row[w.wholeKey]) {
		return w.rawBytes(row[w.wholeKey]), nil
	}
	if !w.keyAllowed {
		if err := w.table.checkKeyRules(ctx); err != nil {
			return nil, err
		}
		w.keyAllowed = true
	}
	if byFields {
		return w.encode(ctx, &w.key, row)
	}
	return w.encodeWholeKey(ctx, row[w.wholeKey])
}

// isRawKey reports that a value is the key's bytes. BYTEA is, unless the key's
// own type is BYTEA, which a schema may frame.
func (w *Writer) isRawKey(key batch.Value) bool {
	return w.layout == nil || w.spelledKey || key.Type == batch.Bytea && (w.layout.keyType() != batch.Bytea || w.layout.key.Primitive())
}

func (w *Writer) encodeWholeKey(ctx context.Context, key batch.Value) ([]byte, error) {
	// A key that is text already keeps its bytes, which its partition depends on.
	if w.layout.noKeys {
		return w.rawBytes(key), nil
	}
	if w.layout.key.HoldsJSON() && w.layout.structuredKey() {
		text := w.rawBytes(key)
		if !json.Valid(text) {
			return nil, sqlerr.InvalidValue.New("the topic's keys are JSON, and %.80q is not", text).OnColumn(w.table.keyName()).
				WithHint("give it as a JSON object, or add WITH (MessageKeyType = String)")
		}
		return w.layout.key.Quote(text), nil
	}
	fields, err := w.key.split(ctx, key, w.layout.structuredKey())
	if err != nil {
		return nil, onColumn(err, w.table.keyName())
	}
	encoded, err := w.encode(ctx, &w.key, fields)
	if err != nil {
		return nil, onColumn(err, w.table.keyName())
	}
	return encoded, nil
}

// rawBytes gives BYTEA as it is, and any other value as text.
func (w *Writer) rawBytes(v batch.Value) []byte {
	start := len(w.buffer)
	switch {
	case v.Null:
		return nil
	case v.Type == batch.Bytea && w.borrows && len(v.Bytes) > 0:
		return v.Bytes
	case v.Type == batch.Bytea:
		w.buffer = append(w.buffer, v.Bytes...)
	default:
		w.buffer = v.AppendText(w.buffer)
	}
	return w.since(start)
}

func (w *Writer) encode(ctx context.Context, e *encoder, row []batch.Value) ([]byte, error) {
	start := len(w.buffer)
	grown, err := e.encode(ctx, w.buffer, row)
	if err != nil {
		return nil, err
	}
	w.buffer = grown
	w.recordHeaders = serialization.Label(e.inner, w.recordHeaders)
	return w.since(start), nil
}

// since never returns nil, which would be a tombstone.
func (w *Writer) since(start int) []byte {
	if len(w.buffer) == start {
		return []byte{}
	}
	return slices.Clip(w.buffer[start:])
}

// fullBuffer is the size at which the writer starts another.
const fullBuffer = 4 << 20

// Pending returns the bytes encoded since the last call of Swap.
func (w *Writer) Pending() int { return w.filled + len(w.buffer) }

// Swap returns the memory of the records made so far, and takes other memory, or
// nil, for the next ones.
func (w *Writer) Swap(free []byte) (used []byte) {
	used = w.buffer
	w.buffer, w.filled = free[:0], 0
	return used
}

// Borrow lets records point into the BYTEA values of their rows, which must then never change.
func (w *Writer) Borrow() { w.borrows = true }

// Sent tells the writer that its records have gone to the producer, so that the
// next statement sees what they changed about the table.
func (w *Writer) Sent() {
	if w.value.changed || w.key.changed {
		w.layout.entry.outdate(nil)
	}
}

// CheckValueRules refuses values for a decoded table of one topic if the registry
// has a rule that a writer must run on them.
func (t *Table) CheckValueRules(ctx context.Context) error {
	value := t.layouts[t.Topics[0]].value
	guessed := value.Provisional() && t.file == nil && t.view.cfg.SerializationFormat == autoFormat
	return checkRules(ctx, value, guessed)
}

func (t *Table) checkKeyRules(ctx context.Context) error {
	l := t.layouts[t.Topics[0]]
	return checkRules(ctx, l.key, l.noKeys)
}

// checkRules lets a subject that may not be read pass, unless the format is only
// a guess: some registries forbid every subject that does not exist.
func checkRules(ctx context.Context, codec *serialization.Codec, guessed bool) error {
	err := codec.CheckRules(ctx)
	if registry.Forbidden(err) && !guessed {
		return nil
	}
	return err
}
