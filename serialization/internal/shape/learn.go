package shape

import (
	"slices"

	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// Learner is a Mapping whose columns follow from a shape, and so can follow the data.
//
// Its decoders must not pass a message that would change a wanted column which is
// Watched. They fail with a BadMessage that names the column, as scalar.Append does.
// The message is then studied, and decoded again by the mapping of the larger shape.
type Learner interface {
	format.Mapping
	// Shape returns what the columns were made from, or nil if a schema declares them.
	// Nobody may change it.
	Shape() *Row
	// Study returns the shape of one message, or nil if it is malformed.
	Study(message []byte) *Row
	// WithShape returns the mapping that a sample of that shape would have given, with
	// this one's settings. adjust gets the columns with their names, and has the last word.
	WithShape(seen *Row, adjust Adjust) (Learner, error)
}

// Adjust may change columns in place, give them other types, and add some at the end.
type Adjust func([]schema.Column) []schema.Column

// Lesson is what a message had at one path, its fields aside.
type Lesson struct {
	Path  []string
	Found Shape
}

// News returns what another shape has and r lacks, each parent before its fields.
func (r *Row) News(other *Row) []Lesson { return appendNews(nil, &r.Shape, &other.Shape, nil) }

func appendNews(news []Lesson, known, found *Shape, path []string) []Lesson {
	if !known.covers(found) {
		lesson := Lesson{Path: slices.Clone(path)}
		lesson.Found.merge(found)
		lesson.Found.TooWide = found.TooWide
		news = append(news, lesson)
	}
	if known != nil && known.TooWide {
		return news
	}
	for _, key := range found.Keys {
		news = appendNews(news, known.Field(key), found.fields[key], append(path, key))
	}
	return news
}

func (s *Shape) covers(other *Shape) bool {
	return s != nil && s.Guess.Covers(other.Guess) &&
		(s.Objects > 0 || other.Objects == 0) && (s.Others > 0 || other.Others == 0) &&
		(s.Repeated || !other.Repeated) && (s.Apart || !other.Apart) && (s.TooWide || !other.TooWide)
}

func (s *Shape) merge(other *Shape) {
	s.Guess.Merge(other.Guess)
	// Whole rows are decided by a vote, which a late message must not turn.
	s.Objects, s.Others = max(s.Objects, min(other.Objects, 1)), max(s.Others, min(other.Others, 1))
	s.Repeated, s.Apart = s.Repeated || other.Repeated, s.Apart || other.Apart
}

// Knows reports that a lesson would not change r.
func (r *Row) Knows(l *Lesson) bool {
	at := &r.Shape
	for _, key := range l.Path {
		if at != nil && at.TooWide {
			return true
		}
		at = at.Field(key)
	}
	return at.covers(&l.Found)
}

// At returns the shape at a path, or nil.
func (r *Row) At(path []string) *Shape {
	at := &r.Shape
	for _, key := range path {
		at = at.Field(key)
	}
	return at
}

// With returns a shape of its own that has the lessons too.
func (r *Row) With(lessons []Lesson) *Row {
	taught := &Row{Shape: *r.clone(), size: r.size}
	for i := range lessons {
		taught.learn(&lessons[i])
	}
	return taught
}

func (r *Row) learn(l *Lesson) {
	at := &r.Shape
	for _, key := range l.Path {
		at.Objects = max(at.Objects, 1)
		if at = r.Grow(at, []byte(key)); at == nil {
			return
		}
	}
	at.merge(&l.Found)
	if l.Found.TooWide {
		r.giveUpFields(at)
	}
}

func (s *Shape) clone() *Shape {
	own := *s
	own.Keys, own.fields = slices.Clone(s.Keys), nil
	if s.fields != nil {
		own.fields = make(map[string]*Shape, len(s.fields))
	}
	for key, field := range s.fields {
		own.fields[key] = field.clone()
	}
	return &own
}
