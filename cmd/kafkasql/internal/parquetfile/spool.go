package parquetfile

import (
	"errors"
	"io"
	"os"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Spool is a temporary file that is written at its end, and read anywhere.
type Spool struct {
	file *os.File
	size int64
	// named is set where an open file cannot be removed, as on Windows.
	named bool
}

// NewSpool returns an empty Spool, which must be closed.
func NewSpool() (*Spool, error) {
	file, err := os.CreateTemp("", "kafkasql-")
	if err != nil {
		return nil, spoolError(err)
	}
	// Without a name it goes with the process, however that ends.
	return &Spool{file: file, named: os.Remove(file.Name()) != nil}, nil
}

func spoolError(err error) error {
	return sqlerr.File.New("cannot write a temporary file: %w", err).WithHint("set TMPDIR to a folder with room for it")
}

func (s *Spool) Write(data []byte) (int, error) {
	n, err := s.file.Write(data)
	s.size += int64(n)
	if err != nil {
		return n, spoolError(err)
	}
	return n, nil
}

// Since returns what has been written from an offset on.
func (s *Spool) Since(start int64) *io.SectionReader {
	return io.NewSectionReader(s.file, start, s.size-start)
}

// Close removes the file.
func (s *Spool) Close() error {
	err := s.file.Close()
	if s.named {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
