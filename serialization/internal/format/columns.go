package format

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// AssignNames gives columns their final names, in place. A column without a name
// takes its dotted path, or "message" when it has none. Of names that collide,
// in any case, one that is much rarer gets a suffix, or else the later in byte order. The names of
// the metadata columns are taken first, except among a key's columns, which get a
// prefix, and those of Whole columns last.
func AssignNames(columns []schema.Column, key bool) error {
	if schema.Width(columns) > schema.MaxColumns {
		return TooWide()
	}
	taken := make(map[string]bool, len(columns))
	if !key {
		for _, name := range schema.MetaNames {
			taken[name] = true
		}
	}
	order := make([]*schema.Column, len(columns))
	for i := range columns {
		c := &columns[i]
		order[i] = c
		if c.Name == "" {
			c.Name = NameOf(c.Path)
		}
	}
	rarity := rarities(columns)
	slices.SortStableFunc(order, func(a, b *schema.Column) int {
		return cmp.Or(rarity[a]-rarity[b], strings.Compare(a.Name, b.Name), slices.Compare(a.Path, b.Path))
	})
	wholes := slices.DeleteFunc(slices.Clone(order), func(c *schema.Column) bool { return !c.Whole })
	claimAll(taken, slices.DeleteFunc(order, func(c *schema.Column) bool { return c.Whole }))
	claimAll(taken, wholes)
	return nil
}

// muchRarer is wide, so that two fields in daily use do not swap names from sample to sample.
const muchRarer = 4

// rarities gives 1 to each column that has far fewer values than another of its name.
func rarities(columns []schema.Column) map[*schema.Column]int {
	most, rarity := make(map[string]int, len(columns)), map[*schema.Column]int{}
	for i := range columns {
		name := strings.ToLower(columns[i].Name)
		most[name] = max(most[name], columns[i].Count)
	}
	for i := range columns {
		if c := &columns[i]; c.Count > 0 && c.Count*muchRarer <= most[strings.ToLower(c.Name)] {
			rarity[c] = 1
		}
	}
	return rarity
}

func claimAll(taken map[string]bool, order []*schema.Column) {
	// A name that is free is claimed before any suffix is made up, so that a
	// real a_2 keeps its name.
	var losers []*schema.Column
	winners := map[string]*schema.Column{}
	for _, c := range order {
		if claim(taken, c.Name) {
			winners[strings.ToLower(c.Name)] = c
		} else {
			losers = append(losers, c)
		}
	}
	for _, c := range losers {
		n := 2
		for !claim(taken, c.Name+"_"+strconv.Itoa(n)) {
			n++
		}
		winner := winners[strings.ToLower(c.Name)]
		c.Name += "_" + strconv.Itoa(n)
		if winner != nil && winner.Count > c.Count && !c.Whole {
			winner.Notice = fmt.Sprintf("some messages spell %q in another way, and those values are in the column %q", winner.Name, c.Name)
		}
	}
}

// WithWholes adds a column, with no name yet, for each object that has fields among
// the columns and is not one itself.
func WithWholes(columns []schema.Column) []schema.Column {
	return appendWholes(slices.Clip(columns), Nest(columns), nil)
}

func appendWholes(columns []schema.Column, t *Tree, path []string) []schema.Column {
	for _, child := range t.Children {
		path := append(slices.Clip(path), child.Name)
		if child.Column < 0 {
			columns = append(columns, schema.Column{Type: batch.JSON, Path: path, Hidden: true, Whole: true})
		}
		columns = appendWholes(columns, child, path)
	}
	return columns
}

func claim(taken map[string]bool, name string) bool {
	name = strings.ToLower(name)
	free := !taken[name]
	taken[name] = true
	return free
}

// NameOf returns the name of the column at a path, before collisions are settled.
func NameOf(path []string) string {
	if len(path) == 0 {
		return Message
	}
	// SQL cannot spell an empty name, nor one with a zero byte.
	return cmp.Or(strings.ReplaceAll(strings.Join(path, "."), "\x00", "_"), "_")
}

// TooWide is the error for a table past schema.MaxColumns.
func TooWide() error {
	return sqlerr.Limit.New("the messages have more than %d fields, the most that a table may have", schema.MaxColumns).
		WithHint("list the columns that you need in a schema file, or set TypeDetectionScheme=MessageOnly")
}

// Tree is a set of columns arranged by their paths.
type Tree struct {
	Name string
	Key  []byte // the name in JSON, with its colon
	// Column is the index of the column at this path, or -1.
	Column   int
	Children []*Tree

	byName map[string]*Tree
}

// Nest arranges columns by path, in the order first seen. The root holds the
// column with an empty path. Of columns with the same path the first counts.
func Nest(columns []schema.Column) *Tree {
	root := &Tree{Column: -1}
	for i := range columns {
		at := root
		for _, name := range columns[i].Path {
			next := at.byName[name]
			if next == nil {
				if at.byName == nil {
					at.byName = map[string]*Tree{}
				}
				next = &Tree{Name: name, Key: AppendKey(nil, []byte(name)), Column: -1}
				at.byName[name] = next
				at.Children = append(at.Children, next)
			}
			at = next
		}
		if at.Column < 0 {
			at.Column = i
		}
	}
	return root
}

// Child returns the child of that name, or nil.
func (t *Tree) Child(name string) *Tree { return t.byName[name] }

// Above reports that a column stands above a path of the tree, at an object that leads to it.
func (t *Tree) Above(path []string) bool {
	for _, name := range path {
		if t.Column >= 0 {
			return true
		}
		t = t.Child(name)
	}
	return false
}

// Unknowns tells a Want's OnUnknown of each name once. Its memory is bounded.
type Unknowns struct {
	Tell func(name string)
	told map[string]bool
}

// Report takes the dotted name of a field that has no column.
func (u *Unknowns) Report(name []byte) {
	if u.Tell == nil || u.told[string(name)] || len(u.told) >= schema.MaxColumns {
		return
	}
	if u.told == nil {
		u.told = map[string]bool{}
	}
	u.told[string(name)] = true
	u.Tell(string(name))
}

// AssignPaths returns the columns of an INSERT with a path for each. A new column
// nests at the dots of its name, unless that would put it where a table has no
// room for it: then its whole name is one key.
func AssignPaths(table, columns []schema.Column) ([]schema.Column, error) {
	placed := slices.Clone(columns)
	// A field that has only been null may yet be an object, and an object may get more fields.
	all := slices.DeleteFunc(slices.Clone(table), func(c schema.Column) bool { return c.Untyped || c.Whole })
	var fresh []int
	for i, c := range placed {
		if len(c.Path) == 0 && !slices.ContainsFunc(table, func(t schema.Column) bool { return t.Name == c.Name }) {
			fresh = append(fresh, i)
			placed[i].Path = strings.Split(c.Name, ".")
			all = append(all, placed[i])
		}
	}
	if len(all) > schema.MaxColumns {
		return nil, sqlerr.Limit.New("a table may have at most %d columns", schema.MaxColumns)
	}
	tree := Nest(all)
	for _, i := range fresh {
		if tree.Column >= 0 {
			return nil, noNewColumn(table, placed[i].Name, "its messages are bare values")
		}
		at, path := tree, placed[i].Path
		for _, step := range path {
			if at.Column >= 0 && all[at.Column].Seen&schema.Object == 0 || step == "" || step != strings.TrimSpace(step) || len(path) >= MaxDepth {
				placed[i].Path = []string{placed[i].Name}
				break
			}
			at = at.Child(step)
		}
	}
	return placed, nil
}

// RefuseNewColumns returns an error if any of the columns is not one of the table's.
func RefuseNewColumns(table, columns []schema.Column, why string) error {
	for _, c := range columns {
		if !slices.ContainsFunc(table, func(t schema.Column) bool { return t.Name == c.Name }) {
			return noNewColumn(table, c.Name, why)
		}
	}
	return nil
}

// noNewColumn is the error for writing a column that a table cannot gain.
func noNewColumn(table []schema.Column, name, why string) error {
	names := make([]string, len(table))
	for i := range table {
		names[i] = table[i].Name
	}
	return sqlerr.UnknownColumn.New("column %q does not exist, and the table takes no new one: %s", name, why).
		Suggest(name, names)
}

// SplitRowPath splits a RowPath.
func SplitRowPath(rowPath string) []string {
	return strings.FieldsFunc(strings.TrimPrefix(rowPath, "$."), func(r rune) bool { return r == '/' })
}

// NoRows is the error for a RowPath that leads nowhere in any sampled message.
func NoRows(rowPath string) error {
	return sqlerr.InvalidArgument.New("no sampled message has anything at RowPath %q", rowPath).
		WithHint("the path starts below the root, and has / between its names")
}

// PathMissing is the error for one message that lacks the RowPath.
func PathMissing(rowPath string) error {
	return sqlerr.BadMessage.New("the message has nothing at RowPath %q", rowPath)
}
