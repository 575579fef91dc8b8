package importer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// arranged is a part of the file as the columns of an INSERT.
type arranged struct {
	names []string
	batch.Batch
}

func (a *arranged) add(name string, v batch.Vector) {
	a.names, a.Cols = append(a.names, name), append(a.Cols, v)
}

// keysByColumn reports that --key names a field, and not the metadata's own column.
func (im *Import) keysByColumn(to *target) bool {
	return im.Key != "" && (im.Key != to.keyName || !to.takes)
}

// arrange returns the columns to insert. It may fail with an *engine.RowError.
func (im *Import) arrange(ctx context.Context, rows *serialization.Rows, to *target) (*arranged, error) {
	if err := to.checkColumns(rows.Columns); err != nil {
		return nil, err
	}
	out, e := &arranged{Batch: batch.Batch{Len: rows.Batch.Len}}, &envelope{}
	var err error
	if to.takes {
		if e, err = to.envelopeOf(rows); err != nil {
			return nil, err
		}
	} else if rows.JSON != nil {
		e.rest = *rows.JSON
	}
	if err := to.addPayload(ctx, out, rows, e); err != nil {
		return nil, err
	}
	switch {
	case im.keysByColumn(to):
		i, err := schema.Find(rows.Columns, im.Key, false)
		if err != nil {
			return nil, fmt.Errorf("--key: %w", err)
		}
		e.key = to.values(to.keyName, rows, i)
	case im.Key != "" && !hasField(rows.Columns, im.Key):
		return nil, sqlerr.UnknownColumn.New("--key: column %q does not exist", im.Key)
	}
	if im.Key != "" || to.takes {
		out.add(to.keyName, e.key)
	}
	if !to.takes {
		return out, nil
	}
	return out, im.addEnvelope(out, e, to)
}

// addPayload lets JSON go verbatim where it can, which keeps nulls, zones and the order of fields.
func (t *target) addPayload(ctx context.Context, out *arranged, rows *serialization.Rows, e *envelope) (err error) {
	payload, _ := t.split(rows.Columns)
	switch {
	case t.Raw:
	case !t.takesWhole(rows):
		for _, i := range payload {
			out.add(rows.Columns[i].Name, t.field(rows, i))
		}
		return nil
	case rows.JSON != nil:
		e.value, err = t.json.WrapAll(e.rest)
		e.value.Type = batch.Bytea
	default:
		e.value, err = t.encode(ctx, rows, payload)
	}
	out.add(schema.Value, e.value)
	return err
}

func (im *Import) addEnvelope(out *arranged, e *envelope, to *target) error {
	timestamps := batch.Vector{Type: batch.TimestampTZ}
	for row := range out.Len {
		at, err := batch.Convert(e.timestamp.Value(row), batch.TimestampTZ)
		if err != nil {
			return &engine.RowError{Row: row, Err: sqlerr.From(err, sqlerr.InvalidValue).OnColumn(schema.Timestamp).
				WithHint("write it as in 2026-01-31T10:00:00Z")}
		}
		timestamps.Append(at)
	}
	to.noteOldest(&timestamps)
	partitions, err := im.place(&e.partition, &e.key, to)
	out.add(schema.Timestamp, timestamps)
	out.add(schema.Headers, e.headers)
	out.add(schema.Partition, partitions)
	return err
}

// encode makes JSON messages of typed rows. Through INSERT, what the topic's columns had been
// inferred to be would change later values, such as text that looks like a time.
func (t *target) encode(ctx context.Context, rows *serialization.Rows, payload []int) (batch.Vector, error) {
	messages := batch.Vector{Type: batch.Bytea}
	if t.encoder == nil {
		var err error
		if t.encoder, err = t.json.NewEncoder(ctx, t.nest(rows.Columns, payload)); err != nil {
			return messages, err
		}
	}
	values := make([]batch.Value, len(payload))
	for row := range rows.Batch.Len {
		for i, column := range payload {
			values[i] = rows.Batch.Cols[column].Value(row)
		}
		var err error
		if messages.Data, err = t.encoder.Encode(messages.Data, values); err != nil {
			return messages, &engine.RowError{Row: row, Err: err}
		}
		messages.EndBytes()
	}
	return messages, nil
}

// nest gives typed columns their places in a JSON object. A name with dots nests as in an
// INSERT, unless another column stands in the way.
func (t *target) nest(columns []schema.Column, payload []int) []schema.Column {
	nested := make([]schema.Column, len(payload))
	for place, i := range payload {
		name := columns[i].Path[0]
		if isRepeated(columns, i) {
			name = columns[i].Name
		}
		c := schema.Column{Name: name, Type: columns[i].Type, Path: []string{name}}
		inTheWay := func(other schema.Column) bool { return strings.HasPrefix(name, other.Path[0]+".") }
		known := slices.IndexFunc(t.columns, func(other schema.Column) bool { return other.Name == name })
		switch {
		case !strings.Contains(name, ".") || slices.ContainsFunc(columns, inTheWay):
		case known < 0:
			c.Path = nil // the encoder finds its place
		case strings.Join(t.columns[known].Path, ".") == name:
			c.Path = t.columns[known].Path
		}
		nested[place] = c
	}
	return nested
}

// isRepeated reports a column that has the very name of one before it, which Parquet allows.
func isRepeated(columns []schema.Column, i int) bool {
	return slices.ContainsFunc(columns[:i], func(c schema.Column) bool { return slices.Equal(c.Path, columns[i].Path) })
}
