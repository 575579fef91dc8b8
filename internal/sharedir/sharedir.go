// Package sharedir changes the files of a folder that several processes share. A reader
// sees a file whole or not at all, and no name leads out of the folder.
package sharedir

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
)

// Replace writes a file, in place of any of that name.
func Replace(dir, name string, write func(io.Writer) error) error {
	return publish(dir, name, write, (*os.Root).Rename)
}

// Create writes a file, and fails with fs.ErrExist if the name is taken.
func Create(dir, name string, write func(io.Writer) error) error {
	return publish(dir, name, write, (*os.Root).Link)
}

func publish(dir, name string, write func(io.Writer) error, put func(root *os.Root, from, to string) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	temporary := "." + rand.Text() + ".tmp"
	out, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if err = errors.Join(write(out), out.Sync(), out.Close()); err == nil {
		err = put(root, temporary, name)
	}
	if leftOver := root.Remove(temporary); err != nil && !errors.Is(leftOver, fs.ErrNotExist) {
		return errors.Join(err, leftOver)
	}
	return err
}

// Remove removes a file.
func Remove(dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Remove(name)
}
