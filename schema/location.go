package schema

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sharedir"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	extension   = ".json"
	maxFileSize = 16 << 20
)

// LoadDir reads the schema files of a folder, in order of name: every file
// whose name ends in .json and does not start with a dot. An empty location
// has none.
func LoadDir(location string) ([]*File, error) {
	if location == "" {
		return nil, nil
	}
	names, err := fileNames(location)
	if err != nil {
		return nil, err
	}
	var files []*File
	declaredBy := map[string]string{}
	for _, name := range names {
		f, err := load(location, name)
		if wasRemoved(location, name, err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if other, taken := declaredBy[f.Table]; taken {
			return nil, sqlerr.File.New("the schema files %q and %q both declare the table %q", other, name, f.Table).
				WithHint(`remove one, or change its "table"`)
		}
		declaredBy[f.Table] = name
		files = append(files, f)
	}
	return files, nil
}

// wasRemoved reports that a file has gone since it was listed. A broken link has not.
func wasRemoved(location, name string, err error) bool {
	if !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	info, err := os.Lstat(filepath.Join(location, name))
	return err != nil || info.Mode().IsRegular()
}

func fileNames(location string) ([]string, error) {
	entries, err := os.ReadDir(location)
	if err != nil {
		return nil, sqlerr.File.New("cannot read Location: %w", err).WithHint("create the folder, or correct Location")
	}
	var names []string
	for _, e := range entries {
		if name := e.Name(); !e.IsDir() && name[0] != '.' && strings.EqualFold(filepath.Ext(name), extension) {
			names = append(names, name)
		}
	}
	return names, nil
}

func load(location, name string) (*File, error) {
	path := filepath.Join(location, name)
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileSize) {
		return nil, sqlerr.File.New("schema file %q is not a regular file of at most 16 MiB", name)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, sqlerr.File.New("cannot read a schema file: %w", err)
	}
	f, mistake := parseFile(data, name[:len(name)-len(extension)])
	if mistake != nil {
		return nil, inFile(name, mistake)
	}
	f.FileName = name
	return f, nil
}

func inFile(name string, err *sqlerr.Error) error {
	return err.Prefix(`schema file "%s": `, name)
}

// Save writes f into location, which it creates if need be, and returns the
// file's path. fileName is a name without a folder; when empty it is that of
// the table's file, or the table's own. An earlier file for the same table is replaced atomically.
func Save(location, fileName string, f *File) (path string, err error) {
	if location == "" {
		return "", sqlerr.InvalidArgument.New("there is no folder for schema files").WithHint("set Location")
	}
	if fileName == "" {
		fileName = cmp.Or(declaring(location, f.Table), f.Table)
	}
	if !filepath.IsLocal(fileName) || strings.ContainsAny(fileName, "/\\\x00") || fileName[0] == '.' {
		return "", sqlerr.InvalidArgument.New("%q is not the name of a file directly inside Location", fileName).
			WithHint("give a plain name with no folder and no leading dot, such as orders.json")
	}
	if !strings.EqualFold(filepath.Ext(fileName), extension) {
		fileName += extension
	}
	saved := *f
	saved.Version = fileVersion
	if mistake := saved.settle(); mistake != nil {
		return "", inFile(fileName, mistake)
	}
	if err := os.MkdirAll(location, 0o755); err != nil {
		return "", sqlerr.File.New("cannot create Location: %w", err)
	}
	if err := checkVacant(location, fileName, saved.Table); err != nil {
		return "", err
	}
	if err := sharedir.Replace(location, fileName, saved.write); err != nil {
		return "", sqlerr.File.New("cannot write the schema file %q: %w", fileName, err)
	}
	return filepath.Join(location, fileName), nil
}

// checkVacant refuses a write that would destroy something else, or leave two
// files for one table.
func checkVacant(location, fileName, table string) error {
	existing := declaring(location, table)
	info, err := os.Lstat(filepath.Join(location, fileName))
	switch {
	case err == nil && !info.Mode().IsRegular():
		return sqlerr.File.New("%q in Location is a link or a folder", fileName).WithHint("choose another FileName")
	case existing != "" && existing != fileName:
		return sqlerr.File.New("the schema file %q already declares the table %q", existing, table).
			WithHint("leave FileName out to replace it")
	case err == nil && existing == "":
		return sqlerr.File.New("%q exists and does not declare the table %q", fileName, table).
			WithHint("choose another FileName, or remove the file")
	}
	return nil
}

// declaring returns the name of the readable file that declares a table, or "".
func declaring(location, table string) string {
	names, _ := fileNames(location)
	for _, name := range names {
		if f, err := load(location, name); err == nil && f.Table == table {
			return name
		}
	}
	return ""
}

// SchemaPath returns the path of the part's .avsc or .proto file, or "" if it
// has none. The file must be inside location, also once links are followed.
func (p Part) SchemaPath(location string) (string, error) {
	if p.Schema == "" {
		return "", nil
	}
	root, err := os.OpenRoot(location)
	if err != nil {
		return "", sqlerr.File.New("cannot read Location: %w", err)
	}
	defer root.Close()
	name := filepath.FromSlash(p.Schema)
	if _, err := root.Stat(name); errors.Is(err, fs.ErrNotExist) {
		return "", sqlerr.File.New("the schema %q is not in Location", p.Schema).WithHint("its path starts from %s", location)
	} else if err != nil {
		return "", sqlerr.File.New("cannot open the schema: %w", err).WithHint("give the relative path of a file inside Location")
	}
	return filepath.Join(location, name), nil
}
