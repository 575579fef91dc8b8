package table

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// part is the value's or the key's share of the wanted columns.
type part struct {
	side    side
	want    serialization.Want
	decoder serialization.Decoder // nil when there is nothing to decode
	vectors []batch.Vector
	targets []int // where each vector goes in the batch, or nowhere
	// lacked has the wanted fields that no message of this topic has had yet.
	lacked []string
	// newFields has those that the current message is the first to have.
	newFields []string

	// lenient reads the messages that cannot be learned from. It is made when first needed.
	lenient serialization.Decoder
	// studied knows the lessons that have been passed over too, so that each is judged once.
	studied *serialization.Codec
}

// nowhere is the target of a column that is decoded only to learn from it.
const nowhere = -1

func (p *part) add(target int, t batch.Type) {
	p.vectors = append(p.vectors, batch.Vector{Type: t})
	p.targets = append(p.targets, target)
}

func (p *part) truncate(rows int) {
	for i := range p.vectors {
		p.vectors[i].Truncate(rows)
	}
}

func (p *part) appendNulls() {
	for i := range p.vectors {
		p.vectors[i].AppendNull()
	}
}

// forChunk returns the decoder of the open chunk's topic.
func (d *Decoder) forChunk(ctx context.Context, stale bool) (*topicDecoder, error) {
	topic, id := d.chunk.Topic, d.chunk.Origin.TopicID
	t, td := d.table, d.topics[topic]
	if td != nil && td.layout != nil && td.layout.value.Provisional() {
		stale = stale || slices.ContainsFunc(d.messages, func(m records.Message) bool { return len(m.Value) > 0 })
	}
	if td != nil && !stale && !td.topicID.Differs(id) {
		return td, nil
	}
	l := t.layouts[topic]
	if t.Kind == Raw || !stale && l != nil && !l.value.Provisional() && !l.topicID.Differs(id) {
		return d.bind(l), nil
	}
	// The topic, its first message or a field came after the sample.
	r, err := t.recipe(topic)
	if err != nil {
		return nil, err
	}
	if l, err = t.view.layout(ctx, r, time.Now(), false); err != nil {
		return nil, err
	}
	if err := d.checkLate(l); err != nil {
		return nil, err
	}
	td = d.bind(l)
	if td.tellsNewFields() && !d.want.TakesNewFields {
		for _, c := range l.value.Columns() {
			if indexOf(t.Fields(), c.Name) < 0 && !c.Hidden {
				td.noteNewField(&td.value, c.Name)
			}
		}
	}
	return td, nil
}

// bind makes the decoder of the open chunk's topic.
func (d *Decoder) bind(l *layout) *topicDecoder {
	td := &topicDecoder{parent: d, layout: l, topicID: d.chunk.Origin.TopicID, problems: map[int64]string{}, key: part{side: keySide}}
	if d.want.Identified {
		td.identity = d.table.identity(l, &d.want)
	}
	td.bindColumns()
	d.topics[d.chunk.Topic] = td
	return td
}

// bindColumns finds where each wanted column comes from.
func (d *topicDecoder) bindColumns() {
	t, l := d.parent.table, d.layout
	var spelled []int
	wholeValue, wholeKey := -1, -1
	for target, column := range d.parent.want.Columns {
		name := t.Columns[column].Name
		keyField, inKey := strings.CutPrefix(name, t.keyName()+".")
		switch {
		case t.Columns[column].ExactOf != "":
			d.exact = append(d.exact, target)
		case l == nil:
			d.envelope = append(d.envelope, target)
		case column < t.fields:
			d.bindField(&d.value, name, target)
		case t.Columns[column].Spelled && t.Columns[column].Type == batch.JSON:
			spelled = append(spelled, target)
		case name == schema.JSON:
			wholeValue = target
		case name == t.keyName() && l.structuredKey():
			wholeKey = target
		case name == t.keyName():
			d.bindField(&d.key, l.key.Columns()[0].Name, target)
		case inKey && l.structuredKey():
			d.bindField(&d.key, keyField, target)
		default:
			d.envelope = append(d.envelope, target)
		}
		d.repeatsValue = d.repeatsValue || name == schema.Value
		d.repeatsRest = d.repeatsRest || name == schema.Headers || strings.TrimPrefix(name, spelledPrefix) == t.keyName() || inKey
	}
	if l == nil {
		return
	}
	d.watch(&d.value, "")
	d.watch(&d.key, t.keyName()+".")
	d.bindSpelled(spelled)
	d.value.want.Spill = d.spill
	d.open(&d.value, wholeValue, d.tellsNewFields())
	if len(d.key.vectors) > 0 || wholeKey >= 0 || d.key.lacked != nil {
		d.open(&d.key, wholeKey, d.parent.want.Searches)
	}
}

// open makes a part's decoder. whole is the target of the part as JSON, or -1.
func (d *topicDecoder) open(p *part, whole int, tellsNewFields bool) {
	if whole >= 0 {
		p.want.JSON = true
		p.add(whole, batch.JSON)
	}
	if tellsNewFields || p.lacked != nil {
		p.want.OnUnknown = func(name string) { d.noteNewField(p, name) }
	}
	p.want.Header, p.studied = d.header, d.layout.codec(p.side)
	codec := p.studied
	if !d.parent.want.Follows {
		codec = codec.Lenient()
	}
	p.decoder = codec.NewDecoder(p.want)
}

func (d *topicDecoder) noteNewField(p *part, name string) {
	p.newFields, d.identity = append(p.newFields, name), nil
}

func (d *topicDecoder) tellsNewFields() bool {
	return d.parent.table.tellsNewFields(d.layout, &d.parent.want)
}

// tellsNewFields is false where a schema file leaves fields out on purpose.
func (t *Table) tellsNewFields(l *layout, want *Want) bool {
	return want.OnNewField != nil && (t.file == nil || l.value.Learns())
}

// bindField makes the column NULL if the topic has no such field.
func (d *topicDecoder) bindField(p *part, name string, target int) {
	columns := d.layout.codec(p.side).Columns()
	i := indexOf(columns, name)
	if i < 0 || unseen(columns[i]) {
		p.lacked = append(p.lacked, name)
	}
	if i < 0 {
		d.envelope = append(d.envelope, target)
		return
	}
	p.want.Columns = append(p.want.Columns, i)
	p.add(target, columns[i].Type)
}

// watch decodes some columns only to learn from them: those that must turn into objects
// before a lacked field can appear, and those that a survey has found.
func (d *topicDecoder) watch(p *part, prefix string) {
	want, t := &d.parent.want, d.parent.table
	surveys := want.Survey != nil && want.TakesNewFields && d.layout.codec(p.side).Learns() && (p.side == valueSide || want.Searches)
	if p.lacked == nil && !surveys {
		return
	}
	known := make(map[string]bool, len(t.Columns))
	for _, c := range t.Columns {
		known[c.Name] = !c.Whole
	}
	for i, c := range d.layout.codec(p.side).Columns() {
		if c.Watched && !c.Whole && (p.lacksWithin(c.Name) || surveys && !known[prefix+c.Name]) && !slices.Contains(p.want.Columns, i) {
			p.want.Columns = append(p.want.Columns, i)
			p.add(nowhere, c.Type)
		}
	}
}

// lacksWithin reports that a lacked field has this name, or lies within an object of this name.
func (p *part) lacksWithin(name string) bool {
	return slices.ContainsFunc(p.lacked, func(lacked string) bool {
		return len(lacked) >= len(name) && strings.EqualFold(lacked[:len(name)], name) && (len(lacked) == len(name) || lacked[len(name)] == '.')
	})
}

func (d *topicDecoder) bindSpelled(targets []int) {
	for _, target := range targets {
		i := indexOf(d.layout.value.Columns(), strings.TrimPrefix(d.columnName(target), spelledPrefix))
		if i < 0 {
			d.envelope = append(d.envelope, target)
			continue
		}
		d.value.want.Spelled = append(d.value.want.Spelled, i)
		d.value.add(target, batch.JSON)
	}
}
