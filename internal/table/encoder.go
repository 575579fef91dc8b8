package table

import (
	"bytes"
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// encoder writes the value or the key of a record.
type encoder struct {
	codec   *serialization.Codec
	columns []schema.Column
	places  []int // where each column stands in a row
	// changed is set once a column is new or has been widened.
	changed bool
	loose   bool

	inner    serialization.Encoder
	values   []batch.Value
	fromJSON serialization.Decoder
	unknown  string // a field that fromJSON met and the key lacks
}

func (e *encoder) add(column schema.Column, place int) {
	e.columns = append(e.columns, column)
	e.places = append(e.places, place)
}

func (e *encoder) encode(ctx context.Context, dst []byte, row []batch.Value) (_ []byte, err error) {
	e.values = e.values[:0]
	for i, place := range e.places {
		e.values = append(e.values, row[place])
		if column := &e.columns[i]; row[place].Type != column.Type || column.Untyped {
			if e.values[i], err = e.fit(column, row[place]); err != nil {
				return nil, onColumn(err, column.Name)
			}
		}
		if column := &e.columns[i]; column.Precision > 0 {
			e.values[i] = padded(e.values[i], column.Scale)
		}
	}
	if e.inner == nil {
		if e.inner, err = e.codec.NewEncoder(ctx, e.columns); err != nil {
			return nil, err
		}
	}
	return e.inner.Encode(dst, e.values)
}

// padded gives a DECIMAL at least the digits that its column declares after the point.
func padded(v batch.Value, scale int) batch.Value {
	if v.Null || v.Type != batch.Decimal || scale == 0 {
		return v
	}
	if _, fraction, _ := bytes.Cut(v.Bytes, []byte(".")); len(fraction) < scale {
		v.Bytes = decimal.Parse(v.Bytes).Round(scale, decimal.Down).Append(nil)
	}
	return v
}

// fit converts a value to its column's type. An inferred number column widens,
// as it would have if the value had been in the sample.
func (e *encoder) fit(column *schema.Column, v batch.Value) (batch.Value, error) {
	if column.Untyped && !e.codec.Declared() {
		// As in a new column, the value keeps its type: 5 must not become "5".
		e.changed = e.changed || !v.Null
		return v, nil
	}
	if v.Type == column.Type || column.Type == batch.Unknown {
		return v, nil
	}
	if e.loose && v.Type == batch.JSON && !column.Declared && e.codec.TakesSpelled() {
		e.changed = true
		return v, nil
	}
	fitted, err := batch.Convert(v, column.Type)
	if err == nil || e.codec.Declared() || column.Declared || len(column.Path) == 0 {
		return fitted, err
	}
	wider := batch.Decimal
	if e.loose {
		wider = batch.Widen(column.Type, v.Type)
	} else if !column.Type.IsNumber() {
		return v, err
	}
	wide, wideErr := batch.Convert(v, wider)
	if wideErr != nil {
		return v, err
	}
	column.Type, e.inner, e.changed = wider, nil, true
	return wide, nil
}

// split turns a whole key into a row of all the key's columns. A structured
// key is given as JSON.
func (e *encoder) split(ctx context.Context, key batch.Value, structured bool) ([]batch.Value, error) {
	if e.columns == nil {
		for i, column := range schema.WithoutWholes(e.codec.Columns()) {
			e.add(column, i)
		}
	}
	if !structured {
		return []batch.Value{key}, nil
	}
	if e.fromJSON == nil {
		options := serialization.Options{Format: "JSON", Key: true, MaxMessageBytes: e.codec.Options().MaxMessageBytes}
		codec, err := serialization.Declare(ctx, options, schema.WithoutWholes(e.codec.Columns()), nil)
		if err != nil {
			return nil, err
		}
		e.fromJSON = codec.NewDecoder(serialization.Want{Columns: e.places, OnUnknown: func(name string) { e.unknown = name }})
	}
	vectors := make([]batch.Vector, len(e.columns))
	for i, column := range schema.WithoutWholes(e.codec.Columns()) {
		vectors[i].Type = column.Type
	}
	if _, err := e.fromJSON.Decode(ctx, key.AppendText(nil), vectors); err != nil {
		return nil, sqlerr.InvalidValue.New("%s", sqlerr.From(err, sqlerr.InvalidValue).Detail()).
			WithHint("this key has fields: give it as a JSON object, or set them one by one")
	}
	if unknown := e.unknown; unknown != "" {
		e.fromJSON, e.unknown = nil, "" // it reports each field only once
		return nil, sqlerr.UnknownColumn.New("the key has no field %q", unknown)
	}
	row := make([]batch.Value, len(vectors))
	for i := range vectors {
		row[i] = vectors[i].Value(0)
	}
	return row, nil
}
