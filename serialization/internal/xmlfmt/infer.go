package xmlfmt

import (
	"slices"

	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// survey notes the spelling of the sample. It returns the name of the record, if
// nearly all roots hold nothing but records of one name, and some hold several.
func (s *spelling) survey(texts [][]byte) (record string) {
	s.bound = map[place]binding{}
	roots, lists, repeated := map[string]int{}, map[string]int{}, map[string]bool{}
	mixed := map[string]int{}
	var d document
	for _, text := range texts {
		if d.parse(text) != nil || len(d.nodes) == 0 {
			continue
		}
		s.note(&d, 0, "", nil)
		root := string(d.nameOf(0))
		roots[root]++
		if roots[root] > roots[s.root] {
			s.root = root
		}
		if name, n := d.records(); n > 0 {
			// <orders> with one <order> is a list too.
			repeated[name] = repeated[name] || n > 1 || root == name+"s"
			lists[name]++
			if lists[name] > lists[record] {
				record = name
			}
		} else if slices.ContainsFunc(d.nodes[1:], func(n node) bool { return n.kind == element }) {
			mixed[root]++
		}
	}
	if !repeated[record] || mixed[s.root]*10 > lists[record] {
		return ""
	}
	return record
}

// records returns the name and number of the first root's children, if all have the
// same name and some have fields.
func (d *document) records() (name string, n int) {
	structured := false
	for child := range d.fields(0) {
		if d.nodes[child].kind != element {
			continue
		}
		n++
		if n == 1 {
			name = string(d.nameOf(child))
		} else if name != string(d.nameOf(child)) {
			return "", 0
		}
		structured = structured || d.hasFields(child)
	}
	if !structured {
		return "", 0
	}
	return name, n
}

type inferrer struct {
	document
	mapping      *mapping
	seen         *shape.Row
	rows, visits int
}

// add notes the rows of a message.
func (in *inferrer) add(text []byte) error {
	if err := in.parse(text); err != nil {
		return err
	}
	return in.mapping.eachRow(&in.document, nil, in.observeRow)
}

func (in *inferrer) observeRow(row, parent int) error {
	in.rows++
	in.observe(&in.seen.Shape, row)
	for n := range in.attributes(parent) {
		holder := in.seen.Grow(&in.seen.Shape, []byte(parentStep))
		if holder == nil {
			break
		}
		holder.Objects = 1
		if f := in.seen.Grow(holder, []byte(in.key(n))); f != nil {
			in.observe(f, n)
		}
	}
	return nil
}

func (in *inferrer) observe(sh *shape.Shape, n int) {
	if text, ok := in.text(n); ok {
		sh.Guess.Cell(text)
		sh.Others++
	}
	in.visits++
	visit := in.visits
	for child := range in.fields(n) {
		sh.Objects = 1
		if f := in.seen.Grow(sh, []byte(in.key(child))); f != nil {
			f.Repeated, f.Parent = f.Repeated || f.Parent == visit, visit
			in.observe(f, child)
		}
	}
}

// pathEnds reports whether the RowPath leads to an element with nothing in it, in
// some message: a list without rows is not a wrong path.
func (in *inferrer) pathEnds(texts [][]byte) bool {
	path := in.mapping.path
	for _, text := range texts {
		if in.parse(text) != nil || len(in.nodes) == 0 {
			continue
		}
		n := 0
		for _, step := range path {
			next, empty := top, true
			for child := range in.fields(n) {
				empty = empty && in.nodes[child].kind != element
				if in.key(child) == step {
					next = child
				}
			}
			if empty {
				return true
			}
			n = next
			if n == top {
				break
			}
		}
	}
	return false
}
