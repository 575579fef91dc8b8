package table

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// errTaught ends a batch before a message that the topic's next decoder is to read.
var errTaught = errors.New("the layout has grown")

// errStale stops a batch whose layout lacks a wanted field that a message has.
var errStale = errors.New("the layout is out of date")

func endsBatch(err error) bool {
	return err != nil && (errors.Is(err, errTaught) || errors.Is(err, ErrChanged))
}

// decodePart decodes the current message's value or key, and learns from it if it has
// something new.
func (d *topicDecoder) decodePart(ctx context.Context, p *part, bytes []byte) (rows int, err error) {
	rows, err = p.decoder.Decode(ctx, bytes, p.vectors)
	if err != nil {
		d.irregular, d.unsettled = true, d.unsettled || p.studied.MayReconsider(err)
	}
	if err == nil && p.newFields == nil || !d.parent.want.Follows || !p.studied.Learns() {
		return rows, err
	}
	if err != nil && p.newFields != nil {
		// A decoder tells of a field once, and this message may teach nothing.
		p.newFields, p.decoder = nil, d.layout.codec(p.side).NewDecoder(p.want)
	}
	misfit := ""
	if errors.Is(err, sqlerr.BadMessage) {
		misfit = sqlerr.From(err, sqlerr.BadMessage).Column
	}
	if err != nil && misfit == "" {
		return rows, err
	}
	if stop := d.learn(p, bytes, misfit); stop != nil {
		p.newFields = nil
		return rows, stop
	}
	if err == nil {
		return rows, nil
	}
	if p.lenient == nil {
		p.lenient = d.layout.codec(p.side).Lenient().NewDecoder(p.want)
	}
	if p.side == valueSide {
		d.parent.bulk.reset()
	}
	rows, err = p.lenient.Decode(ctx, bytes, p.vectors)
	if err != nil && p.newFields != nil {
		p.newFields, p.lenient = nil, nil
	}
	return rows, err
}

// learn returns nil if the topic's decoder stays as it is. misfit names the column that
// has refused the message, if any.
func (d *topicDecoder) learn(p *part, bytes []byte, misfit string) error {
	if len(p.studied.Study(bytes)) == 0 {
		return nil
	}
	codec, view := d.layout.codec(p.side), d.parent.table.view
	lessons := codec.Study(bytes)
	d.layout.entry.remember(d.layout, p.side, lessons, d.parent.chunk.Partition, d.current.Offset)
	effects, err := codec.Effects(lessons)
	if err != nil {
		return nil //nolint:nilerr // with too many fields, the columns stay as they are
	}
	if studied, err := p.studied.Taught(lessons); err == nil {
		p.studied = studied
	}
	if misfit == "" && !d.parent.want.TakesNewFields && !slices.ContainsFunc(p.newFields, p.lacksWithin) {
		return nil
	}
	lessons = upTo(view.harshestEffect(), lessons, effects)
	teach := (*layout).taught
	if d.parent.want.Survey != nil {
		teach = view.teach
	}
	taught, err := teach(d.layout, p.side, lessons)
	if err != nil || taught == d.layout {
		return err
	}
	if i := indexOf(codec.Columns(), misfit); i >= 0 && codec.ShapesJSON() && codec.Columns()[i].Type == batch.JSON {
		err = d.parent.tell(Change{Column: misfit}, taught, d.current.Offset)
	} else {
		err = d.parent.check(taught, d.current.Offset)
	}
	if err != nil {
		return err
	}
	d.parent.bind(taught)
	return errTaught
}

// check returns a *Change if the read must end for another layout of the open chunk's topic.
func (d *Decoder) check(l *layout, offset int64) error {
	change, err := d.table.changedBy(d.chunk.Topic, l, &d.want)
	if change.Column == "" && change.NewField == "" {
		return err
	}
	return d.tell(change, l, offset)
}

// tell returns nil in a Survey, which reads on.
func (d *Decoder) tell(change Change, l *layout, offset int64) error {
	change.TP, change.Offset, change.layout, change.view = d.chunk.TP, offset, l, d.table.view
	if d.want.Survey == nil {
		return &change
	}
	d.want.Survey.note(&change)
	return nil
}

// checkLate is check for a layout from a sample that was taken during the read.
func (d *Decoder) checkLate(l *layout) error {
	if !d.want.Follows || l.value.Provisional() {
		return nil
	}
	if d.want.Survey != nil {
		d.table.view.keepLate(l)
	}
	if d.want.AssumesBlank {
		return d.tell(Change{}, l, d.messages[0].Offset)
	}
	return d.check(l, d.messages[0].Offset)
}

// reportNewFields deals with the fields of a message that have not become columns.
func (d *topicDecoder) reportNewFields(m *records.Message) (err error) {
	fields, topic, want := d.value.newFields, d.parent.chunk.Topic, &d.parent.want
	d.value.newFields = nil
	// Only a new sample finds the fields of a newer schema.
	resamples := !d.layout.value.Learns()
	for _, name := range fields {
		needed := d.value.lacksWithin(name) || want.TakesNewFields && d.tellsNewFields()
		if key := (topicField{topic, name}); resamples && needed && !d.parent.sought[key] {
			d.parent.sought[key] = true
			d.layout.entry.outdate(m.Value)
			return errStale
		}
	}
	if !d.tellsNewFields() {
		return nil
	}
	if resamples {
		d.layout.entry.outdate(m.Value)
	}
	for _, name := range fields {
		if i := indexOf(d.parent.table.Fields(), name); i < 0 || resamples {
			err = cmp.Or(err, want.OnNewField(topic, name))
		}
	}
	return err
}
