// Package table makes tables of topics: it resolves names, keeps each topic's
// layout, and turns messages into rows and rows into records.
package table

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// Kind is the way a table looks at its topics.
type Kind uint8

// The kinds of table.
const (
	Decoded Kind = iota
	Raw          // one undecoded row a message
	Latest       // the last message of each key, which analytics picks
)

// Table is one or more topics as one statement sees them.
type Table struct {
	Name    string
	Kind    Kind
	Topics  []string
	Columns []schema.Column
	// Matches is set for a pattern, and lists the topics that match it now.
	Matches func(context.Context) ([]string, error)

	view    *View
	file    *schema.File
	pattern string
	layouts map[string]*layout
	fields  int // the first columns are the message's fields
	// spellings has the Spelled column of each that has one.
	spellings map[int]int
	// onLoss is as in AddExactTimes.
	onLoss func(column string)
}

// Config returns the properties that the table was opened with.
func (t *Table) Config() *config.Config { return t.view.cfg }

// Key tells apart the tables of a statement that may have different columns. It stays
// the same when a pattern comes to match more topics.
func (t *Table) Key() string {
	if t.pattern != "" {
		return fmt.Sprintf("%d %q %q %#v", t.Kind, t.Name, t.pattern, t.view.cfg.Format)
	}
	return fmt.Sprintf("%d %q %q %#v", t.Kind, t.Name, t.Topics, t.view.cfg.Format)
}

// Fields returns the columns that come from the message's value.
func (t *Table) Fields() []schema.Column { return t.Columns[:t.fields] }

// Blank reports that nothing is known of the table's fields: it has no schema
// and no message.
func (t *Table) Blank() bool {
	for _, l := range t.layouts {
		if !l.value.Provisional() {
			return false
		}
	}
	return t.Kind != Raw
}

// Learns reports that the table has columns which follow the data.
func (t *Table) Learns() bool {
	for _, l := range t.layouts {
		if l.value.Learns() || l.key.Learns() {
			return true
		}
	}
	return false
}

// JSONCodec returns nil unless the table is one topic of JSON that no schema governs.
func (t *Table) JSONCodec() *serialization.Codec {
	if t.Kind != Decoded || t.file != nil || len(t.Topics) != 1 || !t.layouts[t.Topics[0]].value.HoldsJSON() {
		return nil
	}
	return t.layouts[t.Topics[0]].value
}

// KeyColumns returns the columns that hold the decoded key: its fields if it has
// any, so that spacing and order within it do not matter, and else the whole.
// The key's bytes count as a field where a latest table has them.
func (t *Table) KeyColumns() []int {
	var fields []int
	for i := t.fields; i < len(t.Columns); i++ {
		if strings.HasPrefix(t.Columns[i].Name, t.keyName()+".") && !t.Columns[i].Whole {
			fields = append(fields, i)
		}
	}
	if fields == nil {
		fields = []int{t.index(t.keyName())}
	}
	return t.withExact(fields)
}

// Checked returns those of a statement's columns that must be decoded even if nothing is
// computed from them: the ones that can make a message bad, and the originals of exact copies.
// An inferred column takes any value under OnBadMessage = Fail, and is left out.
func (t *Table) Checked(used []int) (checked []int) {
	for _, column := range used {
		c := &t.Columns[column]
		isDecoded := column < t.fields || t.isOfKey(column)
		switch {
		case c.ExactOf != "":
			checked = append(checked, t.index(c.ExactOf))
		case isDecoded && (!c.Watched || t.view.cfg.OnBadMessage != "Fail"):
			checked = append(checked, column)
		}
	}
	return checked
}

// IsKey reports that a column is the whole key.
func (t *Table) IsKey(column int) bool { return t.Columns[column].Name == t.keyName() }

// isOfKey reports that a column is the whole key, or one of its fields.
func (t *Table) isOfKey(column int) bool {
	return t.IsKey(column) || strings.HasPrefix(t.Columns[column].Name, t.keyName()+".")
}

// Show makes a hidden column part of SELECT *.
func (t *Table) Show(name string) {
	t.Columns = slices.Clone(t.Columns)
	t.Columns[t.index(name)].Hidden = false
}

func (t *Table) keyName() string { return t.view.cfg.MessageKeyColumn }

// keyBytesName is the column by which a latest table tells the key "k1" from k1.
func (t *Table) keyBytesName() string { return t.keyName() + "._bytes" }

func (t *Table) index(name string) int { return indexOf(t.Columns, name) }

func indexOf(cols []schema.Column, name string) int {
	return slices.IndexFunc(cols, func(c schema.Column) bool { return c.Name == name })
}

// setColumns spares a lone topic the merge, which a one-row INSERT would feel.
func (t *Table) setColumns() error {
	if len(t.Topics) != 1 || t.Kind != Decoded || t.keyName() != schema.Key {
		return t.mergeColumns()
	}
	l := t.layouts[t.Topics[0]]
	if known := l.columns.Load(); known != nil {
		t.Columns, t.fields = slices.Clone(*known), indexOf(*known, schema.Partition)
		return nil
	}
	if err := t.mergeColumns(); err != nil {
		return err
	}
	l.columns.Store(new(slices.Clone(t.Columns)))
	return nil
}

// mergeColumns merges the layouts by name and adds the metadata.
func (t *Table) mergeColumns() error {
	var fields, keyFields merger
	keyType := batch.Unknown
	for _, topic := range t.Topics {
		l := t.layouts[topic]
		if l == nil {
			continue
		}
		fields.add("", l.value.Columns())
		if l.structuredKey() {
			keyFields.add(t.keyName()+".", l.key.Columns())
		}
		if t.Kind == Latest && l.key.Unquotes() {
			keyFields.add("", []schema.Column{{Name: t.keyBytesName(), Type: batch.Bytea}})
		}
		if !l.noKeys {
			keyType = batch.Widen(keyType, l.keyType())
		}
	}
	if t.Kind == Raw {
		keyType = batch.Bytea
	} else if keyType == batch.Unknown {
		keyType = batch.Text
	}
	for i := range keyFields.cols {
		keyFields.cols[i].Hidden = true
	}
	fields.cols = slices.DeleteFunc(fields.cols, func(c schema.Column) bool { return c.Whole && strings.EqualFold(c.Name, t.keyName()) })
	t.fields = len(fields.cols)
	t.Columns = slices.Concat(fields.cols, metaColumns(t.Kind, t.keyName(), keyType), keyFields.cols)
	return t.checkColumns()
}

func (t *Table) checkColumns() error {
	if schema.Width(t.Columns) > schema.MaxColumns+len(schema.MetaNames) {
		return sqlerr.Limit.New("table %q has over %d columns", t.Name, schema.MaxColumns).
			WithHint("read fewer topics at once, or declare the columns in a schema file")
	}
	key := t.keyName()
	taken := slices.ContainsFunc(t.Fields(), func(c schema.Column) bool { return strings.EqualFold(c.Name, key) })
	if taken || key != schema.Key && slices.Contains(schema.MetaNames, key) {
		return sqlerr.InvalidArgument.New("MessageKeyColumn is %q, and table %q has such a column already", key, t.Name).
			WithHint("choose another name")
	}
	return nil
}

func metaColumns(kind Kind, keyName string, keyType batch.Type) []schema.Column {
	value := schema.Column{Name: schema.Value, Type: batch.Bytea, Hidden: kind != Raw}
	cols := []schema.Column{
		{Name: schema.Partition, Type: batch.Bigint, NotNull: true},
		{Name: schema.Offset, Type: batch.Bigint, NotNull: true},
		{Name: schema.Timestamp, Type: batch.TimestampTZ},
		{Name: keyName, Type: keyType},
		{Name: schema.Topic, Type: batch.Text, Hidden: true, NotNull: true},
		{Name: schema.Headers, Type: batch.JSON, Hidden: true, NotNull: true},
		{Name: schema.DeliveryCount, Type: batch.Bigint, Hidden: true},
	}
	if kind == Raw {
		return append([]schema.Column{value}, cols...)
	}
	return append(cols, value,
		schema.Column{Name: schema.JSON, Type: batch.JSON, Hidden: true},
		schema.Column{Name: schema.Row, Type: batch.Bigint, Hidden: true, NotNull: true},
		schema.Column{Name: schema.Error, Type: batch.Text, Hidden: true},
	)
}

// merger joins the columns of several topics by name.
type merger struct {
	cols  []schema.Column
	index map[string]int
}

func (m *merger) add(prefix string, cols []schema.Column) {
	if m.index == nil {
		m.index = make(map[string]int, len(cols))
	}
	for _, c := range cols {
		c.Name = prefix + c.Name
		// A tombstone leaves every field NULL, whatever its schema says.
		c.NotNull = false
		i, seen := m.index[c.Name]
		if !seen {
			m.index[c.Name] = len(m.cols)
			m.cols = append(m.cols, c)
			continue
		}
		m.cols[i].Widen(c)
	}
}
