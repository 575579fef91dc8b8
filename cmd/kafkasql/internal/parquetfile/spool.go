package parquetfile

import (
	"io"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/tempfile"
)

// Spool is a temporary file that is written at its end, and read anywhere.
type Spool struct {
	file *tempfile.File
	size int64
}

// NewSpool returns an empty Spool, which must be closed.
func NewSpool() (*Spool, error) {
	file, err := tempfile.New("kafkasql-")
	if err != nil {
		return nil, spoolError(err)
	}
	return &Spool{file: file}, nil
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
func (s *Spool) Close() error { return s.file.Close() }
