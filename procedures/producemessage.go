package procedures

import (
	"context"
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

var produceMessage = &Procedure{
	Name:        "ProduceMessage",
	Description: "Writes one message exactly as given. With a key and no message it writes a tombstone.",
	Effect:      Writes,
	Params: []Param{
		{Name: topicParam, Type: batch.Text, Required: true, Description: "The topic."},
		{Name: "MessageText", Type: batch.Text, Description: "The value, as text."},
		{Name: "KeyText", Type: batch.Text, Description: "The key, as text."},
		{Name: "Partition", Type: batch.Bigint, highest: math.MaxInt32, Description: "The partition; chosen by the key when left out."},
		{Name: "Headers", Type: batch.Text, Description: "A JSON object, or an array as in _headers."},
		{Name: "MessageBytes", Type: batch.Bytea, Description: "The value, as bytes."},
		{Name: "KeyBytes", Type: batch.Bytea, Description: "The key, as bytes."},
	},
	Columns: slices.Concat(offsetColumns, []batch.Column{{Name: "Timestamp", Type: batch.TimestampTZ}}),
	run: func(ctx context.Context, e Engine, a arguments, out *batch.Batch) error {
		r, err := recordOf(a)
		if err != nil {
			return err
		}
		r, err = e.Produce(ctx, r)
		if err != nil {
			return err
		}
		offset := batch.Value{Type: batch.Bigint, Int: r.Offset, Null: r.Offset < 0}
		stamp := batch.OfTime(r.Timestamp)
		stamp.Null = r.Timestamp.IsZero()
		out.AppendRow(batch.OfText(r.Topic), batch.OfInt(int64(r.Partition)), offset, stamp)
		return nil
	},
}

func recordOf(a arguments) (r produce.Record, err error) {
	r.Topic, r.Partition = a.topic(), int32(a.number("Partition"))
	r.Value, err = textOrBytes(a, "Message")
	if err != nil {
		return r, err
	}
	r.Key, err = textOrBytes(a, "Key")
	if err != nil {
		return r, err
	}
	if r.Key == nil && r.Value == nil {
		return r, sqlerr.InvalidArgument.New("ProduceMessage has neither a message nor a key").
			WithHint("give MessageText or MessageBytes")
	}
	if a.has("Headers") {
		r.Headers, err = table.ParseHeaders([]byte(a.text("Headers")))
	}
	return r, err
}

// textOrBytes returns nil only if neither form is given: an empty message is no tombstone.
func textOrBytes(a arguments, part string) ([]byte, error) {
	text, bytes := part+"Text", part+"Bytes"
	switch {
	case a.has(text) && a.has(bytes):
		return nil, sqlerr.InvalidArgument.New("both %s and %s are given", text, bytes).WithHint("give one of them")
	case a.has(text):
		return []byte(a.text(text)), nil
	case a.has(bytes):
		return []byte(a.text(bytes)), nil
	default:
		return nil, nil
	}
}
