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
	err := sharedir.Create(location, f.FileName, f.write)
	switch {
	case errors.Is(err, fs.ErrExist):
		return sqlerr.File.New("cannot write %q in Location: %w", f.FileName, fs.ErrExist).WithHint("rename that file, or choose another name")
	case err != nil:
		return sqlerr.File.New("cannot write the schema file %q: %w", f.FileName, err)
	}
	return nil
}

// RemoveWithTopic removes the file that was created together with a topic, if there is one.
func RemoveWithTopic(location, topic string) error {
	name := topic + extension
	if location == "" || !filepath.IsLocal(name) {
		return nil
	}
	if f, err := load(location, name); err != nil || !f.DropWithTopic || f.Topic != topic {
		return nil //nolint:nilerr // a file that cannot be read is not known to be ours
	}
	if err := sharedir.Remove(location, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return sqlerr.File.New("cannot remove the schema file %q: %w", name, err)
	}
	return nil
}
