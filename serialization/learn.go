package serialization

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// Lesson is what a message had at one path, and the sample did not.
type Lesson = shape.Lesson

// Effect is what a lesson does to the columns.
type Effect uint8

// The effects, from the mildest.
const (
	// Widens keeps what every value means: it adds a column, gives one its first type,
	// or makes room for more numbers.
	Widens Effect = iota
	// Doubts keeps the types, but mixes numbers into a TEXT column or parts one in two.
	Doubts
	// Falls takes a column's type away, mostly for TEXT.
	Falls
)

// Learns reports that the columns follow the data.
func (c *Codec) Learns() bool { return c.learner() != nil }

func (c *Codec) learner() shape.Learner {
	if l, ok := c.mapping.(shape.Learner); ok && !c.found.Declared && l.Shape() != nil {
		return l
	}
	return nil
}

// Spells reports that decoders fill Want.Spelled.
func (c *Codec) Spells() bool { return c.found.Spells && !c.found.Options.MessageOnly }

// ShapesJSON reports that the text in a JSON column depends on what other messages have,
// as when an XML element is an array only because it is repeated elsewhere.
func (c *Codec) ShapesJSON() bool { return c.Format() == "XML" }

// TakesSpelled reports that encoders write any JSON value in any column as it is.
func (c *Codec) TakesSpelled() bool { return c.Format() == "JSON" && c.Learns() && !c.found.Wrapped }

// Study returns what a message would add to the sample.
func (c *Codec) Study(message []byte) []Lesson {
	l := c.learner()
	if l == nil {
		return nil
	}
	message, err := c.opened(message)
	if err != nil || len(message) == 0 {
		return nil
	}
	found := l.Study(message)
	if found == nil {
		return nil
	}
	return l.Shape().News(found)
}

// Taught returns the codec for a sample that had the lessons too, which is c if they
// tell nothing new.
func (c *Codec) Taught(lessons []Lesson) (*Codec, error) {
	l := c.learner()
	if l == nil || !slices.ContainsFunc(lessons, func(lesson Lesson) bool { return !l.Shape().Knows(&lesson) }) {
		return c, nil
	}
	return c.remade(l.Shape().With(lessons), c.declaredColumns(), true)
}

// Watching returns a codec whose decoders refuse, with an error that names the column,
// any value that would change an inferred column. The declared columns are not inferred.
func (c *Codec) Watching(declared []schema.Column) (*Codec, error) {
	if !c.Learns() {
		return c, nil
	}
	return c.remade(c.learner().Shape(), declared, true)
}

// Lenient returns a codec whose decoders take every value that a column can hold.
func (c *Codec) Lenient() *Codec {
	if !c.Learns() {
		return c
	}
	lenient, err := c.remade(c.learner().Shape(), c.declaredColumns(), false)
	if err != nil {
		return c // the same shape has given c's columns
	}
	return lenient
}

func (c *Codec) declaredColumns() []schema.Column {
	return slices.DeleteFunc(slices.Clone(c.Columns()), func(column schema.Column) bool { return !column.Declared })
}

func (c *Codec) remade(seen *shape.Row, declared []schema.Column, watched bool) (*Codec, error) {
	mapping, err := c.learner().WithShape(seen, func(columns []schema.Column) []schema.Column {
		for i := range columns {
			columns[i].Watched = watched
		}
		for _, d := range declared {
			columns = declare(columns, d)
		}
		return columns
	})
	if err != nil {
		return nil, err
	}
	remade := *c
	remade.mapping, remade.found.Columns = mapping, mapping.Describe().Columns
	return &remade, nil
}

// declare gives a column its declared type, and adds it if no message has had it. Seen
// then stays empty.
func declare(columns []schema.Column, d schema.Column) []schema.Column {
	d.Declared, d.Seen = true, 0
	i := slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == d.Name })
	if i < 0 {
		i = slices.IndexFunc(columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, d.Name) })
	}
	if i < 0 {
		i = slices.IndexFunc(columns, func(c schema.Column) bool { return !c.Declared && slices.Equal(c.Path, d.Path) })
	}
	if i < 0 {
		return append(columns, d)
	}
	found := columns[i]
	if !strings.EqualFold(found.Name, d.Name) {
		found.Name = d.Name
	}
	found.Type, found.Precision, found.Scale = d.Type, d.Precision, d.Scale
	found.Declared, found.Watched, found.Untyped, found.Hidden, found.Whole = true, false, false, d.Hidden, false
	found.Doubt, found.Unsorted, found.Notice, found.NotNull = "", false, "", d.NotNull
	columns[i] = found
	return columns
}

// Effects returns what each of a message's lessons does. It fails if they make too many columns.
func (c *Codec) Effects(lessons []Lesson) ([]Effect, error) {
	taught, err := c.Taught(lessons)
	if err != nil {
		return nil, err
	}
	after := map[string]*schema.Column{}
	for _, column := range taught.Columns() {
		after[strings.Join(column.Path, ".")] = &column
	}
	effects := make([]Effect, len(lessons))
	for _, before := range c.Columns() {
		path := strings.Join(before.Path, ".")
		effect := effectOn(&before, after[path])
		for i := 0; effect != Widens && i < len(lessons); i++ {
			// The fields of an object come with it.
			if path == "" || strings.HasPrefix(strings.Join(lessons[i].Path, ".")+".", path+".") {
				effects[i] = max(effects[i], effect)
			}
		}
	}
	return effects, nil
}

func effectOn(before, after *schema.Column) Effect {
	switch {
	case after == nil:
		return Falls
	case after.Seen&^before.Seen&schema.Apart != 0:
		return Doubts
	case before.Untyped && after.Doubt == "", before.Type.IsNumber() && after.Type.IsNumber():
		return Widens
	case before.Type == batch.Text && before.Seen&^(schema.Blank|schema.NotFiniteWord) == 0 && after.Doubt == "":
		return Widens
	case before.Type != after.Type, before.Whole && !after.Whole:
		return Falls
	case before.Doubt == "" && after.Doubt != "":
		return Doubts
	}
	return Widens
}
