package table

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// Identity stands for all that shapes the rows which a read makes of one topic's messages.
//
// Messages are regular for a read if each gave rows, and none was bad or had anything to
// teach. Those that were regular for some columns are so for any choice of these, and
// give the same values whatever is done with bad messages. Others give the same rows
// again only to a read with the same Irregular.
type Identity struct {
	// Rows stands for the way that a message becomes rows.
	Rows digest.ID
	// Columns has one for each wanted column.
	Columns []ColumnID
	// Complete is set for a read that looks out for new fields, and stands for the known ones.
	Complete  digest.ID
	Irregular digest.ID
	// MarksTombstones says that those too are irregular for this read.
	MarksTombstones bool
	// Batch stands for all of this, with the columns in their order.
	Batch digest.ID
}

// ColumnID stands for a column's values. It is zero for one that FillPlace makes.
type ColumnID struct {
	digest.ID
	// Sure says that no message can be irregular for the column's sake.
	Sure bool
}

// TimestampID is the ID of _timestamp.
var TimestampID = digest.IDOf(schema.Timestamp)

// Identity returns nil for a topic of whose messages nothing is known yet.
func (t *Table) Identity(topic string, want *Want) *Identity {
	return t.identity(t.layouts[topic], want)
}

func (t *Table) identity(l *layout, want *Want) *Identity {
	id := &Identity{Columns: make([]ColumnID, len(want.Columns)), MarksTombstones: want.RowForEmpty}
	var codecs [2]serialization.Identity
	switch {
	case t.Kind == Raw:
	case l == nil || l.value.Provisional():
		return nil
	default:
		codecs = l.identities()
		id.Rows = codecs[valueSide].Rows
		if t.tellsNewFields(l, want) {
			id.Complete = codecs[valueSide].All
		}
	}
	uncut := func(column int) ColumnID { return t.columnID(codecs, column) }
	var inOrder, unsure []digest.ID
	for i, column := range want.Columns {
		id.Columns[i] = t.timeID(uncut, column, want)
		inOrder = append(inOrder, id.Columns[i].ID, digest.IDOfBytes([]byte(t.Columns[column].Name)))
		if !id.Columns[i].Sure {
			unsure = append(unsure, id.Columns[i].ID)
		}
	}
	slices.Sort(unsure)
	rules := digest.IDOf(t.view.cfg.OnBadMessage, want.RowForEmpty, want.TakesNewFields)
	id.Irregular = id.Rows.With(rules, id.Complete).With(unsure...)
	id.Batch = id.Irregular.With(inOrder...)
	return id
}

func (t *Table) columnID(codecs [2]serialization.Identity, column int) ColumnID {
	c, value, key := &t.Columns[column], codecs[valueSide], codecs[keySide]
	own := digest.IDOfBytes(append([]byte(c.Name), byte(c.Type)))
	switch field, known := value.Columns[c.Name]; {
	case column < t.fields && known:
		return ColumnID{ID: own.With(field)}
	case column < t.fields, c.Spelled, c.Name == schema.JSON:
		return ColumnID{ID: own.With(value.All)}
	case t.Kind != Raw && t.isOfKey(column):
		return ColumnID{ID: own.With(key.All)}
	case isPlace(c.Name):
		return ColumnID{Sure: true}
	case c.Name == schema.Timestamp:
		return ColumnID{TimestampID, true}
	}
	return ColumnID{own, true}
}

func (l *layout) identities() [2]serialization.Identity {
	if l.identified.Load() == nil {
		l.identified.Store(&[2]serialization.Identity{l.value.Identity(), l.key.Identity()})
	}
	return *l.identified.Load()
}

// SameSettings reports that the columns of two tables of a topic mostly have the same identities.
func (t *Table) SameSettings(other *Table) bool {
	return t.Kind == other.Kind && t.Name == other.Name && t.view.cfg.Format == other.view.cfg.Format &&
		t.view.cfg.Microseconds == other.view.cfg.Microseconds && (t.onLoss == nil) == (other.onLoss == nil)
}
