// Package window reads and writes the keys of Kafka Streams' windowed tables. After a
// key in any format come, in milliseconds of eight bytes each, a session's end and
// the window's start.
package window

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// Kind is a kind of window, and the number of times that it has.
type Kind int

// The kinds of window.
const (
	None Kind = iota
	Time
	Session
)

const (
	timeSize = 8
	// bareKey is the field of a key that has none of its own.
	bareKey = "key"
	// lastTime is the end of the year 9999.
	lastTime = 253402300799999
)

// timeNames are the fields of the times, from the key's end.
var timeNames = []string{"window_start", "window_end"}

// Named returns the kind that a value of KeyWindow names, or None.
func Named(name string) Kind {
	switch strings.ToLower(name) {
	case "time":
		return Time
	case "session":
		return Session
	}
	return None
}

// Size returns the bytes that the window adds to a key.
func (k Kind) Size() int { return int(k) * timeSize }

// Declared returns the kind whose times are among a schema file's columns.
func Declared(columns []schema.Column) (kind Kind) {
	for _, name := range timeNames {
		if !slices.ContainsFunc(columns, func(c schema.Column) bool { return isField(c, name) }) {
			break
		}
		kind++
	}
	return kind
}

// KeyColumns returns those of a schema file's columns that are not the window's, as
// the key's format is to have them. own are the columns that the key has by itself.
func KeyColumns(declared, own []schema.Column) (columns []schema.Column) {
	for _, c := range declared {
		if slices.ContainsFunc(timeNames, func(name string) bool { return isField(c, freeName(name, own)) }) {
			continue
		}
		if isField(c, bareKey) && slices.ContainsFunc(own, isBare) {
			c.Name, c.Path = format.Message, nil
		}
		columns = append(columns, c)
	}
	return columns
}

func isField(c schema.Column, name string) bool { return len(c.Path) == 1 && c.Path[0] == name }

func isBare(c schema.Column) bool { return len(c.Path) == 0 && !c.Hidden }

// freeName puts underscores before a name while the key has such a field.
func freeName(name string, columns []schema.Column) string {
	for slices.ContainsFunc(columns, func(c schema.Column) bool { return len(c.Path) > 0 && strings.EqualFold(c.Path[0], name) }) {
		name = "_" + name
	}
	return name
}

// Key reads and writes a key without its window.
type Key interface {
	NewDecoder(w format.Want) format.Decoder
	NewEncoder(ctx context.Context, columns []schema.Column) (format.Encoder, error)
}

type mapping struct {
	key   Key
	kind  Kind
	found format.Description
	// own are the key's columns. In found the times stand among them, from firstTime on.
	own       []schema.Column
	firstTime int
	// bare is the field of a key that is one value, or "".
	bare string
}

// Open returns the mapping of keys that end in a window. found describes the rest of them.
func Open(found format.Description, key Key, kind Kind) (format.Mapping, error) {
	m := &mapping{key: key, kind: kind, found: found, own: found.Columns, firstTime: schema.Width(found.Columns)}
	columns := slices.Clone(m.own)
	if i := slices.IndexFunc(columns, isBare); i >= 0 {
		m.bare = freeName(bareKey, m.own)
		columns[i].Name, columns[i].Path = m.bare, []string{m.bare}
	}
	for i, name := range timeNames[:kind] {
		name = freeName(name, m.own)
		columns = slices.Insert(columns, m.firstTime+i, schema.Column{Name: name, Path: []string{name}, Type: batch.TimestampTZ})
	}
	m.found.Columns, m.found.DecodesEmpty, m.found.Spells = columns, false, false
	return m, format.AssignNames(columns, true)
}

func (m *mapping) Describe() format.Description { return m.found }

func (m *mapping) Basis() string { return fmt.Sprint(m.kind) }

// origin returns a column's index among the times, or else among the key's own.
func (m *mapping) origin(column int) (index int, isTime bool) {
	switch {
	case column < m.firstTime:
		return column, false
	case column < m.firstTime+int(m.kind):
		return column - m.firstTime, true
	}
	return column - int(m.kind), false
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder {
	d := &decoder{mapping: m, want: w}
	ofKey := format.Want{JSON: w.JSON, Header: w.Header, OnUnknown: w.OnUnknown}
	for _, column := range w.Columns {
		if i, isTime := m.origin(column); !isTime {
			ofKey.Columns = append(ofKey.Columns, i)
			d.fields = append(d.fields, batch.Vector{Type: m.own[i].Type})
		}
	}
	if w.JSON {
		d.fields = append(d.fields, batch.Vector{Type: batch.JSON})
	}
	d.inner = m.key.NewDecoder(ofKey)
	return d
}

type decoder struct {
	*mapping
	want   format.Want
	inner  format.Decoder
	fields []batch.Vector // what is wanted of the key itself
	times  [Session]batch.Value
}

func (d *decoder) Decode(ctx context.Context, message []byte, out []batch.Vector) (int, error) {
	size := len(message) - d.kind.Size()
	if size < 0 {
		return 0, sqlerr.BadMessage.New("the key is too short to end in a window (KeyWindow=None reads it as it is)")
	}
	for i := range int(d.kind) {
		millis := binary.BigEndian.Uint64(message[len(message)-(i+1)*timeSize:])
		if millis > lastTime {
			return 0, sqlerr.BadMessage.New("the key does not end in the times of a window (check KeyWindow)")
		}
		d.times[i] = batch.OfTime(time.UnixMilli(int64(millis)))
	}
	format.Truncate(d.fields, 0)
	if _, err := d.inner.Decode(ctx, message[:size], d.fields); err != nil {
		return 0, err
	}
	fields := d.fields
	for place, column := range d.want.Columns {
		if i, isTime := d.origin(column); isTime {
			out[place].Append(d.times[i])
		} else {
			out[place].Append(fields[0].Value(0))
			fields = fields[1:]
		}
	}
	if d.want.JSON {
		whole := &out[len(out)-1]
		whole.Data = d.appendJSON(whole.Data, fields[0].Value(0))
		whole.EndBytes()
	}
	return 1, nil
}

// appendJSON writes the key's fields and the times as one object.
func (d *decoder) appendJSON(dst []byte, key batch.Value) []byte {
	dst = append(dst, '{')
	if d.bare != "" {
		dst = append(key.AppendJSON(format.AppendKey(dst, []byte(d.bare))), ',')
	} else {
		for name, value := range jsonwalk.Members(key.Bytes, '{') {
			dst = append(append(dst, name...), ':')
			dst = append(append(dst, value...), ',')
		}
	}
	for i := range int(d.kind) {
		dst = format.AppendKey(dst, []byte(d.found.Columns[d.firstTime+i].Path[0]))
		dst = append(d.times[i].AppendJSON(dst), ',')
	}
	dst[len(dst)-1] = '}'
	return dst
}

func (m *mapping) NewEncoder(ctx context.Context, columns []schema.Column) (_ format.Encoder, err error) {
	if err := format.RefuseNewColumns(m.found.Columns, columns, "its keys have a window"); err != nil {
		return nil, err
	}
	e := &encoder{mapping: m, timePlaces: slices.Repeat([]int{-1}, int(m.kind))}
	var ofKey []schema.Column
	for place, c := range columns {
		i, isTime := m.origin(slices.IndexFunc(m.found.Columns, func(known schema.Column) bool { return known.Name == c.Name }))
		if isTime {
			e.timePlaces[i] = place
			continue
		}
		c.Name, c.Path = m.own[i].Name, m.own[i].Path
		ofKey, e.keyPlaces = append(ofKey, c), append(e.keyPlaces, place)
	}
	e.inner, err = m.key.NewEncoder(ctx, ofKey)
	return e, err
}

type encoder struct {
	*mapping
	inner format.Encoder
	// Where the key's fields and the times stand in a row. -1 is nowhere.
	keyPlaces, timePlaces []int
	fields                []batch.Value
}

func (e *encoder) Encode(dst []byte, row []batch.Value) ([]byte, error) {
	e.fields = e.fields[:0]
	for _, place := range e.keyPlaces {
		e.fields = append(e.fields, row[place])
	}
	dst, err := e.inner.Encode(dst, e.fields)
	if err != nil {
		return nil, err
	}
	for i, place := range slices.Backward(e.timePlaces) {
		name := e.found.Columns[e.firstTime+i].Name
		if place < 0 || row[place].Null {
			return nil, sqlerr.InvalidValue.New("a key with a window needs its field %s", name)
		}
		v, err := batch.Convert(row[place], batch.TimestampTZ)
		if err != nil {
			return nil, err
		}
		if v.Int < 0 || v.Int > lastTime/1000 || v.Time().Nanosecond()%int(time.Millisecond) != 0 {
			return nil, sqlerr.OutOfRange.New("the key's %s must be whole milliseconds, from 1970 to 9999", name)
		}
		dst = binary.BigEndian.AppendUint64(dst, uint64(v.Time().UnixMilli()))
	}
	return dst, nil
}

func (e *encoder) Label(headers []records.Header) []records.Header {
	return format.Label(e.inner, headers)
}
