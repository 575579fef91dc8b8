package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

const module = "github.com/kafkasql/kafkasql/"

func TestUsersCanNameEveryTypeInTheAPI(t *testing.T) {
	for _, leak := range leaks(t, ".", "gateway", "analytics", "kerberos", "awsmskiam", "kafkasqltest") {
		t.Errorf("%s, which a user cannot name", leak)
	}
	// This package is not for users, and shows that the search finds something.
	if found := leaks(t, "procedures"); !slices.Contains(found, "procedures.Param mentions internal/batch.Type") {
		t.Errorf("in procedures, found only %q", found)
	}
}

// typeName is a type of this module, by its package's folder.
type typeName struct{ dir, name string }

func (n typeName) String() string { return n.dir + "." + n.name }

func (n typeName) isHidden() bool {
	return !token.IsExported(n.name) || slices.Contains(strings.Split(n.dir, "/"), "internal")
}

// api is what the exported declarations of some packages refer to. A method counts for its type.
type api struct {
	mentions map[typeName][]typeName
	aliased  []typeName
}

// leaks lists the hidden types that the packages show, directly or through an alias.
func leaks(t *testing.T, dirs ...string) (found []string) {
	a := api{mentions: map[typeName][]typeName{}}
	for _, dir := range dirs {
		a.read(t, dir)
	}
	aliased := a.aliased
	for _, target := range aliased {
		a.read(t, target.dir)
	}
	for owner, mentioned := range a.mentions {
		if !slices.Contains(dirs, owner.dir) && !slices.Contains(aliased, owner) {
			continue
		}
		for _, n := range mentioned {
			if n.isHidden() && !slices.Contains(aliased, n) {
				found = append(found, owner.String()+" mentions "+n.String())
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (a *api) read(t *testing.T, dir string) {
	paths, _ := filepath.Glob(filepath.Join(testkit.Root(), dir, "*.go"))
	if len(paths) == 0 {
		t.Fatalf("%s has no Go files", dir)
	}
	for _, p := range paths {
		if strings.HasSuffix(p, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), p, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		a.readFile(dir, file)
	}
}

func (a *api) readFile(dir string, file *ast.File) {
	s := fileScope{dir: dir, imports: map[string]string{}}
	for _, spec := range file.Imports {
		imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
		if ours && spec.Name != nil {
			s.imports[spec.Name.Name] = imported
		} else if ours {
			s.imports[path.Base(imported)] = imported
		}
	}
	add := func(name string, node ast.Node) {
		if token.IsExported(name) {
			owner := typeName{dir, name}
			a.mentions[owner] = append(a.mentions[owner], s.namesIn(node)...)
		}
	}
	ast.FileExports(file)
	ast.Inspect(file, func(node ast.Node) bool {
		switch d := node.(type) {
		case *ast.FuncDecl:
			if d.Recv == nil {
				add(d.Name.Name, d.Type)
			} else {
				add(s.namesIn(d.Recv)[0].name, d.Type)
			}
		case *ast.TypeSpec:
			if d.Assign.IsValid() {
				a.aliased = append(a.aliased, s.namesIn(d.Type)...)
			}
			add(d.Name.Name, d.Type)
		case *ast.ValueSpec:
			if d.Type != nil {
				add(d.Names[0].Name, d.Type)
			} else if len(d.Values) > 0 {
				add(d.Names[0].Name, d.Values[0]) // which gives it its type
			}
		default:
			return true
		}
		return false
	})
}

// fileScope resolves the names in one file.
type fileScope struct {
	dir     string
	imports map[string]string // folders of this module, by the file's name for each
}

func (s fileScope) namesIn(node ast.Node) (names []typeName) {
	ast.Inspect(node, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.Field:
			names = append(names, s.namesIn(n.Type)...)
		case *ast.SelectorExpr:
			if dir, ours := s.imports[types.ExprString(n.X)]; ours {
				names = append(names, typeName{dir, n.Sel.Name})
			}
		case *ast.Ident:
			if types.Universe.Lookup(n.Name) == nil {
				names = append(names, typeName{s.dir, n.Name})
			}
		default:
			return true
		}
		return false
	})
	return names
}
