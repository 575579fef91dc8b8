package table

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// ErrChanged says that a message has changed a column which a statement was planned with.
var ErrChanged = errors.New("the table's columns have changed")

// Change is the ErrChanged that ends a read in order. The rows before its message have
// been given.
type Change struct {
	kafka.TP
	Offset int64
	// Column is the first wanted one that has changed, and NewField the first new one
	// that the read takes. Either may be "".
	Column, NewField string
	// WasNull says that Column has had its first value, and Renames that the name of a
	// wanted column now stands for another field.
	WasNull, Renames bool

	// layout is nil in a Survey, whose lessons the view has already.
	layout *layout
	view   *View
}

func (c *Change) Error() string { return ErrChanged.Error() }
func (c *Change) Unwrap() error { return ErrChanged }

// Accept makes the tables that the statement opens from now on have the change.
func (c *Change) Accept() {
	if c.layout != nil {
		c.view.keep(c.layout)
	}
}

// Survey is shared by the decoders of a read whose result is of use only at its end. After
// a change they give no more rows, and read on to learn all that they can in one pass.
type Survey struct {
	// Learned, if set, is signalled at each change, without waiting.
	Learned chan struct{}

	first atomic.Pointer[Change]
	bad   atomic.Pointer[sqlerr.Error]
}

// BadMessage returns the error of the first bad message that a search passed over, or nil.
func (s *Survey) BadMessage() *sqlerr.Error { return s.bad.Load() }

// Change returns the first change, or nil. A nil Survey has none.
func (s *Survey) Change() *Change {
	if s == nil {
		return nil
	}
	return s.first.Load()
}

func (s *Survey) note(c *Change) {
	c.layout = nil
	s.first.CompareAndSwap(nil, c)
	select {
	case s.Learned <- struct{}{}:
	default:
	}
}

func sameType(a, b *schema.Column) bool {
	return a.Type == b.Type && a.Untyped == b.Untyped && (a.Doubt == "") == (b.Doubt == "") && a.Unsorted == b.Unsorted
}

// changedBy returns what another layout of one topic would change for a read.
func (t *Table) changedBy(topic string, l *layout, want *Want) (change Change, err error) {
	after := *t
	after.layouts, after.Topics = maps.Clone(t.layouts), kafka.Union(t.Topics, []string{topic})
	after.layouts[topic] = l
	if len(after.Topics) == len(t.Topics) {
		after.Topics = t.Topics
	}
	if err := after.mergeColumns(); err != nil {
		return change, err
	}
	now := make(map[string]*schema.Column, len(after.Columns))
	for i := range after.Columns {
		now[after.Columns[i].Name] = &after.Columns[i]
	}
	for _, index := range want.Columns {
		before := &t.Columns[index]
		if !before.Watched {
			continue
		}
		c := now[before.Name]
		parted := c != nil && (before.Seen^c.Seen)&schema.Apart != 0
		if c == nil || !samePath(before, c) || parted && !slices.Equal(before.Path, c.Path) {
			change.Column, change.WasNull, change.Renames = before.Name, false, true
			break
		}
		if change.Column == "" && (!sameType(before, c) || c.Scale != before.Scale || parted) {
			change.Column, change.WasNull = before.Name, before.Untyped
		}
	}
	if !want.TakesNewFields {
		return change, nil
	}
	for _, c := range t.Fields() {
		if other := now[c.Name]; other != nil && (other.Hidden || !c.Hidden) {
			delete(now, c.Name)
		}
	}
	for _, c := range after.Fields() {
		if now[c.Name] != nil && !c.Hidden && !unseen(c) {
			change.NewField = c.Name
			break
		}
	}
	return change, nil
}

func samePath(a, b *schema.Column) bool {
	return unseen(*a) || strings.Join(a.Path, ".") == strings.Join(b.Path, ".")
}

// KeepShape makes * stand for what it did in an earlier state of the table.
func (t *Table) KeepShape(earlier *Table) error {
	fields := slices.Clone(t.Fields())
	var kept []schema.Column
	for _, before := range earlier.Fields() {
		i := indexOf(fields, before.Name)
		if i >= 0 && samePath(&before, &fields[i]) {
			fields[i].Hidden = before.Hidden
			kept, fields = append(kept, fields[i]), slices.Delete(fields, i, i+1)
		} else if !before.Hidden {
			return sqlerr.UnknownColumn.New("the field %q no longer has a column of that name", before.Name)
		}
	}
	for i := range fields {
		fields[i].Hidden = true
	}
	t.Columns, t.fields = slices.Concat(kept, fields, t.Columns[t.fields:]), len(kept)+len(fields)
	if i := earlier.index(schema.JSON); i >= 0 && !earlier.Columns[i].Hidden {
		t.Show(schema.JSON)
	}
	return nil
}
