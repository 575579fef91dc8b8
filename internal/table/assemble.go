package table

import (
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// assemble puts the decoded vectors and the metadata into out. On an error out
// has no rows.
func (d *topicDecoder) assemble(tp kafka.TP, out *Rows) error {
	for i, target := range d.value.targets {
		if err := d.move(tp, out, target, &d.value.vectors[i], false); err != nil {
			return err
		}
	}
	for i, target := range d.key.targets {
		if err := d.move(tp, out, target, &d.key.vectors[i], len(d.kept) != len(d.owners)); err != nil {
			return err
		}
	}
	for _, target := range d.envelope {
		d.fill(tp, out, target)
	}
	d.cutTimes(out)
	out.Len = len(d.owners)
	return nil
}

// move puts a decoded vector in its place. One that has a row for each message
// is spread over the rows of bulk messages.
func (d *topicDecoder) move(tp kafka.TP, out *Rows, target int, from *batch.Vector, spread bool) error {
	if target == nowhere {
		return nil
	}
	to := &out.Cols[target]
	if from.Type == to.Type && !spread {
		*to, *from = *from, *to
		return nil
	}
	for row, owner := range d.owners {
		i := row
		if spread {
			i = int(owner)
		}
		v, err := batch.Convert(from.Value(i), to.Type)
		if err != nil {
			return sqlerr.From(err, sqlerr.TypeMismatch).In(tp.Topic, tp.Partition, out.Offsets[row]).
				OnColumn(d.columnName(target)).WithHint("its type differs between the topics; read them apart")
		}
		to.Append(v)
	}
	return nil
}

func (d *topicDecoder) columnName(target int) string {
	return d.parent.table.Columns[d.parent.want.Columns[target]].Name
}

// fill makes a column from the messages' envelopes.
func (d *topicDecoder) fill(tp kafka.TP, out *Rows, target int) {
	name := d.columnName(target)
	if isPlace(name) {
		d.parent.FillPlace(tp, out, target)
		return
	}
	appendTo := d.appender(name)
	for _, owner := range d.owners {
		appendTo(&out.Cols[target], d.kept[owner])
	}
}

func isPlace(name string) bool {
	return name == schema.Offset || name == schema.Row || name == schema.Partition || name == schema.Topic
}

// FillPlace makes a column that follows from the rows' Offsets and Indexes.
func (d *Decoder) FillPlace(tp kafka.TP, out *Rows, target int) {
	v := &out.Cols[target]
	switch d.table.Columns[d.want.Columns[target]].Name {
	case schema.Offset:
		v.Ints, v.Nulls = append(v.Ints, out.Offsets...), append(v.Nulls, make([]bool, len(out.Offsets))...)
	case schema.Row:
		for _, index := range out.Indexes {
			v.AppendInt(int64(index))
		}
	case schema.Partition:
		for range out.Offsets {
			v.AppendInt(int64(tp.Partition))
		}
	case schema.Topic:
		for range out.Offsets {
			v.AppendString(tp.Topic)
		}
	}
}

func (d *topicDecoder) appender(name string) func(*batch.Vector, *records.Message) {
	switch name {
	case schema.Timestamp:
		return appendTimestamp
	case schema.Value:
		return func(v *batch.Vector, m *records.Message) { v.Append(batch.OfBytes(m.Value)) }
	case spelledPrefix + d.parent.table.keyName(), d.parent.table.keyName(), d.parent.table.keyBytesName():
		return func(v *batch.Vector, m *records.Message) { v.Append(batch.OfBytes(m.Key)) }
	case schema.Headers:
		return func(v *batch.Vector, m *records.Message) {
			v.Data = appendHeaders(v.Data, m.Headers())
			v.EndBytes()
		}
	case schema.DeliveryCount:
		return func(v *batch.Vector, m *records.Message) {
			v.Append(batch.Value{Int: int64(m.DeliveryCount), Null: m.DeliveryCount == 0})
		}
	case schema.Error:
		return func(v *batch.Vector, m *records.Message) {
			problem, bad := d.problems[m.Offset]
			v.Append(batch.Value{Bytes: []byte(problem), Null: !bad})
		}
	default:
		return func(v *batch.Vector, _ *records.Message) { v.AppendNull() }
	}
}

// noTime is Kafka's mark for a message without a time.
const noTime = -1

func appendTimestamp(v *batch.Vector, m *records.Message) {
	if m.Timestamp == noTime {
		v.AppendNull()
		return
	}
	t := time.UnixMilli(m.Timestamp)
	v.AppendTime(t.Unix(), int32(t.Nanosecond()))
}
