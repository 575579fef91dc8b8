// Package xmlfmt reads and writes XML messages. Elements and attributes are
// known by their names without a prefix.
package xmlfmt

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/schema"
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
	// defaultRoot names the root in a topic without messages.
	defaultRoot = "row"
)

type mapping struct {
	found format.Description
	set   charset.Charset
	path  []string
	// detected says that the path was not given.
	detected bool
	// seen is the shape of the rows, with the attributes of their holder at parentStep.
	seen *shape.Row
	spelling
}

// Detect reports whether most texts are XML. A broken one counts too, provided
// that some are whole.
func Detect(_ format.Options, texts [][]byte) bool {
	var d document
	whole, broken, total := 0, 0, 0
	for _, text := range texts {
		text = scalar.Trim(text)
		if len(text) == 0 {
			continue
		}
		total++
		if text[0] != '<' {
			continue
		}
		// One that declares itself XML or is only too deep counts, so that reading it gives the error.
		if d.parse(text) == nil && len(d.nodes) > 0 || len(d.open) >= format.MaxDepth || bytes.HasPrefix(text, []byte("<?xml ")) {
			whole++
		} else if len(d.open) > 0 {
			broken++
		}
	}
	return whole > 0 && format.AtLeastHalf(whole+broken, total)
}

// Open returns the mapping of XML messages, with the declared columns or else
// those of the sample.
func Open(_ context.Context, src format.Source) (format.Mapping, error) {
	if src.Key {
		src.RowPath = ""
	}
	texts := src.Encoding.Sample(src.Sample)
	m := &mapping{set: src.Encoding, path: format.SplitRowPath(src.RowPath), seen: &shape.Row{}}
	for i, step := range m.path {
		m.path[i] = step[strings.IndexByte(step, ':')+1:]
	}
	record := m.survey(texts)
	// Declared columns may take the record as a field of the row.
	isField := slices.ContainsFunc(src.Columns, func(c schema.Column) bool { return len(c.Path) > 0 && c.Path[0] == record })
	if len(m.path) == 0 && record != "" && !isField {
		m.path, m.detected, src.RowPath = []string{record}, true, record
	}
	src.Format = "XML"
	m.found = format.Description{Options: src.Options, Columns: src.Columns, Declared: src.Columns != nil, Spells: true}

	in := inferrer{mapping: m, seen: m.seen}
	for _, text := range texts {
		_ = in.add(text) // a bad message adds no column
	}
	if src.Columns != nil {
		return m, format.AssignNames(m.found.Columns, src.Key)
	}
	if len(m.path) > 0 && len(texts) > 0 && in.rows == 0 && !in.pathEnds(texts) {
		return nil, format.NoRows(src.RowPath)
	}
	var err error
	m.found.Columns, err = m.columns()
	return m, err
}

func (m *mapping) Describe() format.Description { return m.found }

func (m *mapping) Basis() string {
	return string(appendOutline(fmt.Appendf(nil, "%q %q %t", m.root, m.path, m.detected), &m.seen.Shape))
}

// appendOutline appends what a shape decides of an element's JSON.
func appendOutline(dst []byte, s *shape.Shape) []byte {
	dst = fmt.Appendf(dst, "(%t %t %t %t", s.Repeated, s.TooWide, unquoted(&s.Guess), s.Guess.Empty())
	for _, key := range slices.Sorted(slices.Values(s.Keys)) {
		dst = appendOutline(strconv.AppendQuote(dst, key), s.Field(key))
	}
	return append(dst, ')')
}

// eachRow visits the rows of a document, each with the element that holds it. What
// stands beside the records of a root that was taken for a list goes to beside.
func (m *mapping) eachRow(d *document, beside func(n int), visit func(row, parent int) error) error {
	for root := range d.fields(top) {
		var err error
		if len(m.path) == 0 || len(m.path) == 1 && string(d.nameOf(root)) == m.path[0] && m.path[0] != m.root {
			// A record may also come without the list around it.
			err = visit(root, top)
		} else {
			var reached bool
			if reached, err = m.descend(d, root, m.path, beside, visit); err == nil && !reached {
				err = format.PathMissing(m.found.Options.RowPath)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// descend reports whether it reached a place for rows, even an empty one.
func (m *mapping) descend(d *document, n int, path []string, beside func(int), visit func(row, parent int) error) (reached bool, err error) {
	others := false
	for child := range d.fields(n) {
		switch {
		case d.nodes[child].kind != element:
		case string(d.nameOf(child)) != path[0]:
			others = true
			if beside != nil && m.detected {
				beside(child)
			}
		case len(path) == 1:
			reached, err = true, visit(child, n)
		default:
			var deeper bool
			deeper, err = m.descend(d, child, path[1:], beside, visit)
			reached = reached || deeper
		}
		if err != nil {
			return false, err
		}
	}
	// A root with only other elements is another kind of message, not an empty list.
	return reached || len(path) == 1 && (len(m.path) > 1 || !others), nil
}
