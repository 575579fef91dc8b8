package storage

import (
	"fmt"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// Shape is the result of a function that gives several values in one call: for each row a
// record, or a list of them. A record is a STRUCT of the fields f0, f1 and so on.
type Shape struct {
	Type   batch.Type
	Fields int
	List   bool
}

// MaxTexts is the most fields of a record in a list.
const MaxTexts = 8

// Limbs is the shape of a DECIMAL's scale and six runs of its digits.
var Limbs = Shape{Type: batch.Bigint, Fields: 7}

// Texts returns the shape of a list of records of texts.
func Texts(fields int) Shape { return Shape{Type: batch.Text, Fields: fields, List: true} }

// Shapes returns all that DuckDB has a function for.
func Shapes() []Shape {
	shapes := []Shape{Limbs}
	for n := range MaxTexts {
		shapes = append(shapes, Texts(n+1))
	}
	return shapes
}

// FunctionName returns the function inside DuckDB through which it calls those of ours of this shape.
func (s Shape) FunctionName() string { return fmt.Sprint(FunctionName(s.Type, false), "_", s.Fields) }

// FieldName returns the name of field i.
func FieldName(i int) string { return fmt.Sprint("f", i) }

// Records takes the result of a function of a Shape.
type Records interface {
	// Fields returns the vectors to which a record's values are appended.
	Fields() []batch.Vector
	// EndRecord follows each record, and EndList each row of a list.
	EndRecord() error
	EndList()
}
