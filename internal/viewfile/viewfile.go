// Package viewfile keeps each view in a file of Location: a comment with the version,
// and the CREATE VIEW as it was written.
package viewfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sharedir"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

const (
	// extension leaves other SQL in Location alone.
	extension = ".view.sql"
	version   = 1
	header    = "-- kafkasql view, version "
	maxBytes  = 1 << 20
)

var (
	headerLine = regexp.MustCompile(`(?im)(?:^|\r)\s*--\s*kafkasql\s+view,\s*version\s+(\d{1,9})\b`)
	legalName  = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_ .-]*$`)
)

// CheckName refuses a name that is not fit for a file on every system.
func CheckName(name string) error {
	const mostBytes = 200
	if len(name) > mostBytes || !legalName.MatchString(name) {
		return sqlerr.InvalidArgument.New("%.250q cannot be the name of a view", name).
			WithHint("use up to %d letters, digits and underscores, with spaces, dots or hyphens after the first", mostBytes)
	}
	return nil
}

// Names lists the views of a folder. An empty location has none.
func Names(location string) ([]string, error) {
	if location == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(location)
	if err != nil {
		return nil, sqlerr.File.New("cannot read Location: %w", err).WithHint("create the folder, or correct Location")
	}
	var names []string
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), extension); ok && !e.IsDir() && CheckName(name) == nil {
			names = append(names, name)
		}
	}
	return names, nil
}

// Format returns the file of a view.
func Format(name string, view *sqlparse.CreateView) string {
	return fmt.Sprintf("%s%d\nCREATE VIEW %s %s;\n", header, version, sqlparse.QuoteName(name), view.Text)
}

// Read returns a view's file as it is. For none, its error matches fs.ErrNotExist.
func Read(location, name string) (string, error) {
	path := filepath.Join(location, name+extension)
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxBytes) {
		return "", inFile(name, sqlerr.File.New("it is not a regular file of at most 1 MiB"))
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", sqlerr.File.New("cannot read the file of a view: %w", err)
	}
	return string(data), nil
}

// Parse reads a view's file, and has parse read the SQL in it.
func Parse(name, file string, parse func(sql string) (*sqlparse.Statement, error)) (*sqlparse.Statement, error) {
	data, err := charset.File([]byte(file))
	if err != nil {
		return nil, inFile(name, sqlerr.File.New("%w", err))
	}
	sql := string(data)
	stated := headerLine.FindStringSubmatch(sql)
	if stated == nil {
		return nil, inFile(name, sqlerr.File.New("it has no version").WithHint("start it with the line %s%d", header, version))
	}
	if n, _ := strconv.Atoi(stated[1]); n < 1 || n > version {
		return nil, inFile(name, sqlerr.File.New("it has version %d, and this release reads up to %d", n, version).WithHint("upgrade kafkasql"))
	}
	parsed, err := parse(sql)
	if err != nil {
		e := sqlerr.From(err, sqlerr.File)
		before := []rune(sql)
		before = before[:min(max(e.Position-1, 0), len(before))]
		return nil, inFile(name, sqlerr.File.New("line %d: %s", 1+strings.Count(string(before), "\n"), e.Message).WithHint("%s", e.Hint))
	}
	view, ok := parsed.Body.(*sqlparse.CreateView)
	if !ok || view.Temporary {
		return nil, inFile(name, sqlerr.File.New("it holds no CREATE VIEW").WithHint("write CREATE VIEW %s AS SELECT ...", sqlparse.QuoteName(name)))
	}
	var parts []string
	for _, part := range view.Table.Parts {
		parts = append(parts, part.Text)
	}
	if stated := strings.Join(parts, "."); !strings.EqualFold(stated, name) && !strings.EqualFold(stated, "public."+name) {
		return nil, inFile(name, sqlerr.File.New("it creates the view %q", stated).WithHint("give the file and the view the same name"))
	}
	return parsed, nil
}

func inFile(name string, err *sqlerr.Error) error {
	return err.Prefix(`view file "%s%s": `, name, extension)
}

// Write puts a view's file in place. Unless it replaces, its error for a name
// that is taken matches fs.ErrExist.
func Write(location, name, file string, replaces bool) error {
	if len(file) > maxBytes {
		return sqlerr.Limit.New("a view may have at most 1 MiB of SQL").WithHint("split it into several")
	}
	put := sharedir.Create
	if replaces {
		put = sharedir.Replace
	}
	err := put(location, name+extension, func(w io.Writer) error {
		_, err := io.WriteString(w, file)
		return err
	})
	if err != nil {
		return inFile(name, sqlerr.File.New("cannot write it: %w", err))
	}
	return nil
}

// Remove removes a view's file, if there is one.
func Remove(location, name string) error {
	if err := sharedir.Remove(location, name+extension); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return inFile(name, sqlerr.File.New("cannot remove it: %w", err))
	}
	return nil
}
