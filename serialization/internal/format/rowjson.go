package format

import (
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

// WithJSON serves a Want from decoders that know nothing of Want.JSON. If that is
// set, it decodes every column and nests them by their paths.
func WithJSON(columns []schema.Column, w Want, newDecoder func(Want) Decoder) Decoder {
	if !w.JSON {
		return newDecoder(w)
	}
	d := &jsonAdder{columns: columns, wanted: slices.Clone(w.Columns), tree: Nest(columns), all: make([]batch.Vector, len(columns))}
	for range w.Spelled {
		d.wanted, d.all = append(d.wanted, len(d.all)), append(d.all, batch.Vector{})
	}
	every := make([]int, len(columns))
	for i := range every {
		every[i] = i
	}
	d.inner = newDecoder(Want{Columns: every, Spelled: w.Spelled, OnUnknown: w.OnUnknown})
	return d
}

type jsonAdder struct {
	inner   Decoder
	columns []schema.Column
	wanted  []int
	tree    *Tree
	all     []batch.Vector
}

func (d *jsonAdder) Decode(ctx context.Context, message []byte, out []batch.Vector) (int, error) {
	for i := range d.columns {
		d.all[i].Reset(d.columns[i].Type)
	}
	for i := len(d.columns); i < len(d.all); i++ {
		d.all[i].Reset(batch.JSON)
	}
	rows, err := d.inner.Decode(ctx, message, d.all)
	if err != nil {
		return 0, err
	}
	last := &out[len(d.wanted)]
	for row := range rows {
		for i, c := range d.wanted {
			out[i].Append(d.all[c].Value(row))
		}
		last.Data = d.render(last.Data, d.tree, row)
		last.EndBytes()
	}
	return rows, nil
}

func (d *jsonAdder) render(dst []byte, t *Tree, row int) []byte {
	if t.Column >= 0 {
		return d.all[t.Column].Value(row).AppendJSON(dst)
	}
	dst = append(dst, '{')
	for i, child := range t.Children {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = d.render(append(dst, child.Key...), child, row)
	}
	return append(dst, '}')
}

// AppendKey appends the name of a JSON object's member, with its colon.
func AppendKey(dst, name []byte) []byte { return append(batch.AppendJSONString(dst, name), ':') }
