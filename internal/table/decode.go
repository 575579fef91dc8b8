package table

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization"
)

// topicDecoder decodes with one topic's layout, which is nil for a raw table.
type topicDecoder struct {
	parent     *Decoder
	layout     *layout
	topicID    kafka.TopicID // of the chunk that it was made for
	value, key part
	envelope   []int // the columns that need no decoding, or that this topic lacks
	exact      []int // the exact copies of times
	// These are set when a column has a message's own bytes on each of its rows.
	repeatsValue, repeatsRest bool

	// identity is nil unless the read is Identified. A decoder tells of a new field only
	// once, so from then on it is nil too.
	identity *Identity
	// These say that the batch has such messages. An unsettled one is bad only for now.
	irregular, tombstones, unsettled bool

	// current is the message being decoded.
	current *records.Message

	// One entry for each message that gave rows.
	kept     []*records.Message
	problems map[int64]string
	// owners has the index in kept of each row's message.
	owners []int32
}

func (d *topicDecoder) header(name string) []byte { return d.current.Header(name) }

func (d *topicDecoder) fingerprint() string {
	if d.layout == nil {
		return ""
	}
	return d.layout.value.Fingerprint()
}

func (d *topicDecoder) identify(out *Rows) {
	if d.identity == nil || d.unsettled {
		return
	}
	out.Identity, out.Irregular, out.Tombstones = d.identity, d.irregular, d.tombstones
	for _, m := range d.kept {
		out.Times.add(m.Timestamp)
	}
}

func (d *topicDecoder) capacity() int64 {
	return batch.Capacity(d.value.vectors) + batch.Capacity(d.key.vectors) + memory.SizeOf(d.owners) + memory.SizeOf(d.kept)
}

// shrink lets go of the memory that would serve the next batch.
func (d *topicDecoder) shrink() {
	batch.Shrink(d.value.vectors)
	batch.Shrink(d.key.vectors)
	d.kept, d.owners = nil, nil
}

func (d *topicDecoder) startBatch() {
	d.kept, d.owners = d.kept[:0], d.owners[:0]
	d.irregular, d.tombstones, d.unsettled = false, false, false
	d.value.truncate(0)
	d.key.truncate(0)
}

// rowBytes is about what a row of the message takes in a batch, besides the text
// of its fields.
func (d *topicDecoder) rowBytes(m *records.Message) int {
	const placeBytes = 16
	size := placeBytes + batch.CellBytes*len(d.parent.want.Columns)
	if d.repeatsValue {
		size += len(m.Value)
	}
	if d.repeatsRest {
		size += m.Size() - len(m.Value)
	}
	return size
}

// addRow notes a row of the message that is about to be kept.
func (d *topicDecoder) addRow(out *Rows, m *records.Message, index int32) {
	d.owners = append(d.owners, int32(len(d.kept)))
	out.Offsets = append(out.Offsets, m.Offset)
	out.Indexes = append(out.Indexes, index)
}

// decodeMessages decodes until the batch is full, and returns how many messages it used.
func (d *topicDecoder) decodeMessages(ctx context.Context, messages []records.Message, out *Rows) (used int, err error) {
	d.startBatch()
	clear(d.problems)
	for size := 0; used < len(messages) && size < d.parent.batchBytes; used++ {
		m := &messages[used]
		rows, first, err := d.decodeChecked(ctx, m, out)
		if err != nil || rows == 0 {
			d.parent.bulk.reset()
			d.value.truncate(len(d.owners))
			d.key.truncate(len(d.kept))
			if err != nil {
				return used, err
			}
			out.Next = m.Offset + 1
			continue
		}
		rowsBytes := rows * d.rowBytes(m)
		if rows > 1 || d.parent.bulk.rows > 0 {
			if from := d.resumeRow(m, rows); from > 0 || d.parent.bulk.rows > 0 || rowsBytes > 2*d.parent.batchBytes {
				d.startBulk(m, rows, from)
				size = d.takeBulk(out, size)
				continue
			}
		}
		for row := range int32(rows) {
			d.addRow(out, m, first+row)
		}
		d.kept = append(d.kept, m)
		out.Next = m.Offset + 1
		size += rowsBytes + len(m.Value)
		if serialization.Compressed(m.Value) {
			size = max(size, batch.Size(d.value.vectors))
		}
	}
	return used, nil
}

// continueBulk makes a batch of the message that the batch before left unfinished.
func (d *topicDecoder) continueBulk(ctx context.Context, out *Rows) {
	d.startBatch()
	_ = d.decodeKey(ctx, d.parent.bulk.message) // the first batch dealt with a bad key
	d.takeBulk(out, 0)
}

// resumeRow returns how many of the message's rows an earlier read has had. A
// message that no longer has the next row, or is split another way, comes whole.
func (d *topicDecoder) resumeRow(m *records.Message, rows int) int {
	resume := d.parent.chunk.Resume
	if m.Offset != d.parent.chunk.From || resume.Row >= int64(rows) || resume.Fingerprint != d.fingerprint() {
		return 0
	}
	return int(resume.Row)
}

// decodeChecked is decodeMessage with the rules for empty messages, bad ones and
// new fields. first is the _row of the first row.
func (d *topicDecoder) decodeChecked(ctx context.Context, m *records.Message, out *Rows) (rows int, first int32, err error) {
	rows, err = d.decodeMessage(ctx, m)
	if err != nil {
		rows, err = d.onBadMessage(err, d.parent.chunk.TP, m, rows, out)
	}
	d.tombstones = d.tombstones || m.Value == nil
	standsIn := (rows == 0 || m.Value == nil) && err == nil && d.parent.want.RowForEmpty
	d.irregular = d.irregular || standsIn || rows == 0 && err == nil
	if standsIn {
		d.parent.bulk.reset()
		d.value.truncate(len(d.owners))
		d.value.appendNulls()
		rows, first = 1, -1
	}
	if err == nil && d.value.newFields != nil {
		err = d.reportNewFields(m)
	}
	return rows, first, err
}

// decodeMessage appends the message's rows and its key, with NULLs for
// whichever cannot be decoded.
func (d *topicDecoder) decodeMessage(ctx context.Context, m *records.Message) (rows int, err error) {
	d.current = m
	if m.Value != nil && d.value.decoder != nil {
		rows, err = d.decodePart(ctx, &d.value, m.Value)
	}
	if endsBatch(err) {
		return 0, err
	}
	if m.Value == nil || d.value.decoder == nil || err != nil {
		rows = 1
		d.parent.bulk.reset()
		d.value.appendNulls()
	}
	if d.key.decoder == nil {
		return rows, err
	}
	if keyErr := d.decodeKey(ctx, m); keyErr != nil && (err == nil || !errors.Is(keyErr, sqlerr.BadMessage)) {
		err = d.inKey(keyErr)
	}
	return rows, err
}

func (d *topicDecoder) decodeKey(ctx context.Context, m *records.Message) (err error) {
	d.current = m
	if m.Key != nil && d.key.decoder != nil {
		_, err = d.decodePart(ctx, &d.key, m.Key)
		d.key.newFields = nil
	}
	if m.Key == nil || err != nil {
		d.key.appendNulls()
	}
	return err
}

func (d *topicDecoder) inKey(err error) error {
	if !errors.Is(err, sqlerr.BadMessage) {
		return err
	}
	e := sqlerr.From(err, sqlerr.BadMessage)
	name := d.parent.table.keyName()
	if d.layout.structuredKey() && e.Column != "" {
		name += "." + e.Column
	}
	return e.OnColumn(name).WithHint("set MessageKeyType (Binary reads any key)")
}

func (d *topicDecoder) onBadMessage(err error, tp kafka.TP, m *records.Message, rows int, out *Rows) (int, error) {
	if _, ours := errors.AsType[*sqlerr.Error](err); !ours {
		return 0, err
	}
	e := sqlerr.From(err, sqlerr.Internal)
	if !errors.Is(e, sqlerr.BadMessage) {
		return 0, e.In(tp.Topic, tp.Partition, m.Offset)
	}
	// A fresh sample may give the column a type that holds the value.
	if e.Column != "" && !d.layout.value.Declared() && !d.layout.value.Learns() {
		d.layout.entry.outdate(nil)
	}
	if d.parent.want.Searches {
		d.parent.want.Survey.bad.CompareAndSwap(nil, e.In(tp.Topic, tp.Partition, m.Offset))
		return 0, nil
	}
	switch d.parent.table.view.cfg.OnBadMessage {
	case "Skip":
		out.Skipped++
		return 0, nil
	case "Null":
		d.problems[m.Offset] = strings.ToValidUTF8(e.Detail(), "\uFFFD")
		return rows, nil
	}
	// The messages may have changed since the sample.
	d.layout.entry.outdate(nil)
	way := "to read past it add WITH (OnBadMessage = Skip) or Null; " + d.wayToSee(tp.Topic, m)
	if e.Hint != "" {
		way = e.Hint + "; " + way
	}
	return 0, e.In(tp.Topic, tp.Partition, m.Offset).WithHint("%s", way)
}

// wayToSee says how to look at a bad message. The format String fails at any message that is
// not text, so it is named together with OnBadMessage.
func (d *topicDecoder) wayToSee(topic string, m *records.Message) string {
	const asText = "SerializationFormat = String"
	raw := "read raw." + topic
	switch {
	case d.parent.table.file != nil:
		return "to see it " + raw + ", since the table's schema file overrules " + asText
	case !utf8.Valid(m.Value):
		return "to see it " + raw + ", since " + asText + " shows only text"
	}
	return "to see it add WITH (" + asText + ", OnBadMessage = Null), or " + raw
}
