package table

import (
	"cmp"
	"context"
	"sync/atomic"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

const autoFormat = "Auto"

// layout is how one topic's keys and values are read and written.
type layout struct {
	value, key *serialization.Codec
	// noKeys is set when the key's format is a guess, since none was seen.
	noKeys bool
	// topicID is that of the sampled topic. If the topic was replaced meanwhile it is
	// the older id, so that the layout counts as outdated.
	topicID kafka.TopicID
	entry   *entry
	// columns are those of a table of this topic alone, once worked out.
	columns atomic.Pointer[[]schema.Column]
}

func (l *layout) structuredKey() bool {
	cols := l.key.Columns()
	return len(cols) != 1 || len(cols[0].Path) > 0
}

func (l *layout) keyType() batch.Type {
	if l.structuredKey() {
		return batch.JSON
	}
	return l.key.Columns()[0].Type
}

// recipe is all that a layout is made from, besides the messages.
type recipe struct {
	topic  string
	format config.Format
	file   *schema.File
}

// build samples the topic. The witnesses are values that an earlier sample lacked.
func (c *Catalog) build(ctx context.Context, r recipe, witnesses [][]byte) (*layout, error) {
	id := c.client.KnownID(r.topic)
	messages, err := fetch.Sample(ctx, c.client, r.topic, r.format.RowScanDepth)
	if err != nil {
		return nil, err
	}
	if sampled := c.client.KnownID(r.topic); !id.Differs(sampled) {
		id = sampled
	}
	var keys, values [][]byte
	for i := range messages {
		m := &messages[i]
		if m.Key != nil {
			keys = append(keys, m.Key)
		}
		if m.Value != nil {
			values = append(values, m.Value)
		}
	}
	var valuePart, keyPart schema.Part
	if r.file != nil {
		valuePart, keyPart = r.file.Value, r.file.Key
	}
	valueOptions, keyOptions := c.options(r)
	l := &layout{topicID: id}
	if l.value, err = c.codec(ctx, valueOptions, valuePart, append(values, witnesses...)); err != nil {
		return nil, inTopic(err, r.topic)
	}
	if l.key, err = c.codec(ctx, keyOptions, keyPart, keys); err != nil {
		return nil, inTopic(err, r.topic)
	}
	if l.key.Provisional() && cmp.Or(keyPart.Format, keyOptions.Format) == autoFormat {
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
		Registry: c.registry, Subject: r.topic + "-value", MaxMessageBytes: c.cfg.MaxMessageBytes, Location: c.cfg.Location,
	}
	key = value
	key.Key, key.Format, key.Subject = true, f.MessageKeyType, r.topic+"-key"
	key.MessageOnly, key.RowPath = false, ""
	return value, key
}

// codec lets what a schema file's part says override the properties.
func (c *Catalog) codec(ctx context.Context, o serialization.Options, p schema.Part, sample [][]byte) (*serialization.Codec, error) {
	o.Format, o.RowPath = cmp.Or(p.Format, o.Format), cmp.Or(p.RowPath, o.RowPath)
	o.CsvHeader, o.Charset = cmp.Or(p.CsvHeader, o.CsvHeader), cmp.Or(p.Charset, o.Charset)
	o.CsvDelimiter, o.CsvQuote = cmp.Or(firstRune(p.CsvDelimiter), o.CsvDelimiter), cmp.Or(firstRune(p.CsvQuote), o.CsvQuote)
	o.MessageType = p.MessageType
	if p.Schema != "" {
		var err error
		if o.SchemaPath, err = p.SchemaPath(c.cfg.Location); err != nil {
			return nil, err
		}
	}
	if len(p.Columns) > 0 {
		return serialization.Declare(ctx, o, p.Columns, sample)
	}
	return serialization.Infer(ctx, o, sample)
}

func firstRune(s string) rune {
	if s == "" {
		return 0
	}
	r, _ := utf8.DecodeRuneInString(s)
	return r
}

// File returns the table's schema, as a schema file would declare it.
func (t *Table) File() *schema.File {
	f := &schema.File{Table: t.Name, Topic: t.Topics[0]}
	if t.file != nil {
		*f = *t.file
	}
	l := t.layouts[t.Topics[0]]
	describe(&f.Value, l.value)
	f.Value.Columns = t.Fields()
	if !l.noKeys {
		describe(&f.Key, l.key)
	}
	return f
}

func describe(p *schema.Part, c *serialization.Codec) {
	o := c.Options()
	p.Format, p.RowPath, p.Charset, p.Columns = c.Format(), o.RowPath, o.Charset, c.Columns()
	if p.Format != "CSV" {
		return
	}
	p.CsvHeader = o.CsvHeader
	if o.CsvDelimiter != 0 {
		p.CsvDelimiter = string(o.CsvDelimiter)
	}
	if o.CsvQuote != 0 {
		p.CsvQuote = string(o.CsvQuote)
	}
}
