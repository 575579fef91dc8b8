package serialization

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// whole applies MessageOnly to a format that is not text: its one column has
// each row as JSON.
func whole(mapping format.Mapping, src format.Source) format.Mapping {
	if mapping == nil || !src.MessageOnly {
		return mapping
	}
	return wholeMapping{mapping}
}

type wholeMapping struct{ inner format.Mapping }

func (m wholeMapping) Describe() format.Description {
	d := m.inner.Describe()
	d.Columns = []schema.Column{{Name: format.Message, Type: batch.Text}}
	return d
}

func (m wholeMapping) Basis() string {
	return m.inner.Basis() + describeAll(m.inner.Describe().Columns)
}

func (m wholeMapping) NewDecoder(w Want) Decoder {
	return &wholeDecoder{inner: m.inner.NewDecoder(Want{JSON: true, Header: w.Header})}
}

func (m wholeMapping) NewEncoder(context.Context, []schema.Column) (Encoder, error) {
	return nil, sqlerr.Unsupported.New("%s cannot be written from one column", m.Describe().Options.Format).
		WithHint("set TypeDetectionScheme=RowScan, or write the bytes to _value")
}

type wholeDecoder struct {
	inner Decoder
	rows  [1]batch.Vector
}

func (d *wholeDecoder) Decode(ctx context.Context, message []byte, out []batch.Vector) (int, error) {
	d.rows[0].Reset(batch.JSON)
	n, err := d.inner.Decode(ctx, message, d.rows[:])
	if err != nil {
		return 0, err
	}
	for i := range out {
		for row := range n {
			out[i].Append(d.rows[0].Value(row))
		}
	}
	return n, nil
}
