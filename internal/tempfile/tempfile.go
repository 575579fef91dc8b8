// Package tempfile makes temporary files that have no name, so that nobody else can open
// them and they go with the process, however that ends.
package tempfile

import (
	"errors"
	"os"
)

// File is a temporary file, open for reading and writing.
type File struct {
	*os.File
	// named is set where an open file cannot be removed, as on Windows.
	named bool
}

// New returns an empty File, which must be closed. Errors show a name that starts with prefix.
func New(prefix string) (*File, error) {
	file, err := os.CreateTemp("", prefix)
	if err != nil {
		return nil, err
	}
	return &File{File: file, named: os.Remove(file.Name()) != nil}, nil
}

// Close removes the file.
func (f *File) Close() error {
	err := f.File.Close()
	if f.named {
		err = errors.Join(err, os.Remove(f.Name()))
	}
	return err
}
