// Package xmlfmt reads and writes XML messages. Elements and attributes are
// known by their names without a prefix.
package xmlfmt

import (
	"bytes"
	"context"
	"strings"

	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

const (
	// attributeMark starts an attribute's step of a path.
	attributeMark = "@"
	// parentStep leads from a row to the element that holds it and its siblings.
	parentStep = ".."
	// textKey holds, in JSON, the text of an element that also has fields.
	textKey = "#text"
)

type layout struct {
	found format.Description
	set   charset.Charset
	path  []string
	// detected says that the path was not given.
	detected bool
	// row is the shape of the sample's rows.
	row *shape.Shape
	spelling
}

// Detect reports whether most texts are XML. A broken one counts too, provided
// that some are whole.
func Detect(_ format.Options, texts [][]byte) bool {
	var d document
	whole, broken, total := 0, 0, 0
	for _, text := range texts {
		if text = scalar.Trim(text); len(text) == 0 {
			continue
		}
		total++
		if text[0] != '<' {
			continue
		}
		// One that says it is XML, or is only too deep, deserves its error.
		if d.parse(text) == nil && len(d.nodes) > 0 || len(d.open) >= format.MaxDepth || bytes.HasPrefix(text, []byte("<?xml ")) {
			whole++
		} else if len(d.open) > 0 {
			broken++
		}
	}
	return whole > 0 && format.Most(whole+broken, total)
}

// Open returns the layout of XML messages, with the declared columns or else
// those of the sample.
func Open(_ context.Context, src format.Source) (format.Layout, error) {
	set, err := charset.Lookup(src.Charset)
	if err != nil {
		return nil, err
	}
	if src.Key {
		src.RowPath = ""
	}
	texts := set.Sample(src.Sample)
	seen := &shape.Row{}
	l := &layout{set: set, path: format.Steps(src.RowPath), row: &seen.Shape}
	for i, step := range l.path {
		l.path[i] = step[strings.IndexByte(step, ':')+1:]
	}
	record := l.survey(texts)
	if len(l.path) == 0 && record != "" && !within(src, record) {
		l.path, l.detected, src.RowPath = []string{record}, true, record
	}
	src.Format = "XML"
	l.found = format.Description{Options: src.Options, Columns: src.Columns, Declared: src.Columns != nil}

	in := inferrer{layout: l, seen: seen}
	for _, text := range texts {
		if in.parse(text) == nil {
			_ = l.eachRow(&in.document, nil, in.observeRow) // one without rows shows nothing
		}
	}
	if src.Columns == nil {
		if len(l.path) > 0 && len(texts) > 0 && in.rows == 0 && !in.pathEnds(texts) {
			return nil, format.NoRows(src.RowPath)
		}
		if l.found.Columns, err = in.columns(); err != nil {
			return nil, err
		}
	}
	return l, format.Settle(l.found.Columns, src.Key)
}

// within reports whether declared columns take the record as a field of the row.
func within(src format.Source, record string) bool {
	for _, c := range src.Columns {
		if len(c.Path) > 0 && c.Path[0] == record {
			return true
		}
	}
	return false
}

func (l *layout) Describe() format.Description { return l.found }

// eachRow visits the rows of a document, each with the element that holds it. What
// stands beside the records of a root that was taken for a list goes to beside.
func (l *layout) eachRow(d *document, beside func(n int), visit func(row, parent int) error) error {
	for root := range d.fields(top) {
		var err error
		if len(l.path) == 0 || len(l.path) == 1 && string(d.nameOf(root)) == l.path[0] && l.path[0] != l.root {
			// A record may also come without the list around it.
			err = visit(root, top)
		} else {
			var reached bool
			if reached, err = l.descend(d, root, l.path, beside, visit); err == nil && !reached {
				err = format.PathMissing(l.found.Options.RowPath)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// descend reports whether it reached a place for rows, even an empty one.
func (l *layout) descend(d *document, n int, path []string, beside func(int), visit func(row, parent int) error) (reached bool, err error) {
	others := false
	for child := range d.fields(n) {
		switch {
		case d.nodes[child].kind != element:
		case string(d.nameOf(child)) != path[0]:
			if others = true; beside != nil && l.detected {
				beside(child)
			}
		case len(path) == 1:
			reached, err = true, visit(child, n)
		default:
			var deeper bool
			deeper, err = l.descend(d, child, path[1:], beside, visit)
			reached = reached || deeper
		}
		if err != nil {
			return false, err
		}
	}
	// A root with only other elements is another kind of message, not an empty list.
	return reached || len(path) == 1 && (len(l.path) > 1 || !others), nil
}
