package table

import (
	"cmp"
	"context"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// build samples the topic. The witnesses are values that an earlier sample lacked.
func (c *Catalog) build(ctx context.Context, r recipe, witnesses [][]byte) (*layout, error) {
	id := c.client.KnownID(r.topic)
	messages, err := fetch.Sample(ctx, c.client, r.topic, r.format.RowScanDepth)
	if err == nil && len(messages) == 0 && r.uncommitted {
		messages, err = fetch.SampleUncommitted(ctx, c.client, r.topic, r.format.RowScanDepth)
	}
	if err != nil {
		return nil, err
	}
	if sampled := c.client.KnownID(r.topic); !id.Differs(sampled) {
		id = sampled
	}
	var keys, values serialization.Sample
	for i := range messages {
		m := &messages[i]
		if m.Key != nil {
			keys.Messages, keys.Headers = append(keys.Messages, m.Key), append(keys.Headers, m.Header)
		}
		if m.Value != nil {
			values.Messages, values.Headers = append(values.Messages, m.Value), append(values.Headers, m.Header)
		}
	}
	values.Messages = append(values.Messages, witnesses...)
	var valuePart, keyPart schema.Part
	if r.file != nil {
		valuePart, keyPart = r.file.Value, r.file.Key
	}
	valueOptions, keyOptions := c.options(r)
	l := &layout{topicID: id}
	if l.value, err = c.codec(ctx, valueOptions, valuePart, values); err != nil {
		return nil, inTopic(err, r.topic)
	}
	if l.key, err = c.codec(ctx, keyOptions, keyPart, keys); err != nil {
		return nil, inTopic(err, r.topic)
	}
	if l.key.Provisional() && !l.key.Windowed() && cmp.Or(keyPart.Format, keyOptions.Format) == autoFormat {
		keyOptions.Format, l.noKeys = "String", true
		l.key, err = serialization.Infer(ctx, keyOptions, nil)
	}
	return l, err
}

func (c *Catalog) options(r recipe) (value, key serialization.Options) {
	f := r.format
	value = serialization.Options{
		Format: f.SerializationFormat, MessageOnly: f.MessageOnly, RowPath: f.RowPath,
		CsvHeader: f.CsvHeader, CsvDelimiter: f.CsvDelimiter, CsvQuote: f.CsvQuote, Charset: f.Charset,
		CsvDecimal: f.CsvDecimal, CsvDateOrder: f.CsvDateOrder,
		Registry: c.registry, Subject: r.topic + "-value", MaxMessageBytes: c.cfg.MaxMessageBytes, Location: c.cfg.Location,
	}
	key = value
	key.Key, key.Format, key.Subject = true, f.MessageKeyType, r.topic+"-key"
	key.MessageOnly, key.RowPath, key.KeyWindow = false, "", f.KeyWindow
	return value, key
}

// codec lets what a schema file's part says override the properties.
func (c *Catalog) codec(ctx context.Context, o serialization.Options, p schema.Part, sample serialization.Sample) (*serialization.Codec, error) {
	o.Format, o.RowPath = cmp.Or(p.Format, o.Format), cmp.Or(p.RowPath, o.RowPath)
	o.CsvHeader, o.Charset = cmp.Or(p.CsvHeader, o.CsvHeader), cmp.Or(p.Charset, o.Charset)
	o.CsvDelimiter, o.CsvQuote = cmp.Or(firstRune(p.CsvDelimiter), o.CsvDelimiter), cmp.Or(firstRune(p.CsvQuote), o.CsvQuote)
	o.CsvDecimal, o.CsvDateOrder = cmp.Or(p.CsvDecimal, o.CsvDecimal), cmp.Or(p.CsvDateOrder, o.CsvDateOrder)
	o.MessageType = p.MessageType
	if p.Schema != "" {
		var err error
		if o.SchemaPath, err = p.SchemaPath(c.cfg.Location); err != nil {
			return nil, err
		}
	}
	return serialization.Open(ctx, o, p.Columns, sample)
}

func firstRune(s string) rune {
	if s == "" {
		return 0
	}
	r, _ := utf8.DecodeRuneInString(s)
	return r
}
