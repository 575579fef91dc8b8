package schema

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/kafkasql/kafkasql/internal/sharedir"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Create writes the file of a new table, and sets its FileName. Of two processes
// that try at once, one gets an error that matches fs.ErrExist.
func Create(location string, f *File) error {
	f.Version, f.FileName = fileVersion, f.Table+extension
	if mistake := f.settle(); mistake != nil {
		return mistake
	}
	// Two files for one table would fail every statement.
	if declaring(location, f.Table) != "" {
		return sqlerr.File.New("a schema file declares the table %q: %w", f.Table, fs.ErrExist).WithHint("choose another name")
	}
	if err := sharedir.Create(location, f.FileName, f.write); err != nil {
		return cannotWrite(f.FileName, err)
	}
	if !f.ownsAvroSchema() {
		return nil
	}
	if err := sharedir.Create(location, f.Value.Schema, f.writeAvroSchema); err != nil {
		return cannotWrite(f.Value.Schema, errors.Join(err, sharedir.Remove(location, f.FileName)))
	}
	return nil
}

// Rewrite replaces what Create has written.
func Rewrite(location string, f *File) error {
	if f.ownsAvroSchema() {
		if err := sharedir.Replace(location, f.Value.Schema, f.writeAvroSchema); err != nil {
			return cannotWrite(f.Value.Schema, err)
		}
	}
	_, err := Save(location, f.FileName, f)
	return err
}

func cannotWrite(name string, err error) error {
	if errors.Is(err, fs.ErrExist) {
		return sqlerr.File.New("cannot write %q in Location: %w", name, fs.ErrExist).WithHint("rename that file, or choose another name")
	}
	return sqlerr.File.New("cannot write the schema file %q: %w", name, err)
}

// RemoveWithTopic removes what Create has written for a topic, if anything.
func RemoveWithTopic(location, topic string) error {
	name := topic + extension
	if location == "" || !filepath.IsLocal(name) {
		return nil
	}
	f, err := load(location, name)
	if err != nil || !f.DropWithTopic || f.Topic != topic {
		return nil //nolint:nilerr // a file that cannot be read is not known to be ours
	}
	names := []string{name}
	if f.ownsAvroSchema() {
		names = []string{f.Value.Schema, name}
	}
	for _, name := range names {
		if err := sharedir.Remove(location, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return sqlerr.File.New("cannot remove the schema file %q: %w", name, err)
		}
	}
	return nil
}
