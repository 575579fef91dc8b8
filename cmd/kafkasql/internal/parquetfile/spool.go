package parquetfile

import (
	"errors"
	"io"
	"os"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// spool is a temporary file that is written at its end, and read anywhere.
type spool struct {
	file *os.File
	size int64
	// named is set where an open file cannot be removed, as on Windows.
	named bool
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "kafkasql-*.parquet")
	if err != nil {
		return nil, spoolError(err)
	}
	// Without a name it goes with the process, however that ends.
	return &spool{file: file, named: os.Remove(file.Name()) != nil}, nil
}

func spoolError(err error) error {
	return sqlerr.File.New("Parquet needs a temporary file: %w", err).WithHint("set TMPDIR to a folder with room for it")
}

func (s *spool) Write(data []byte) (int, error) {
	n, err := s.file.Write(data)
	s.size += int64(n)
	if err != nil {
		return n, spoolError(err)
	}
	return n, nil
}

// since returns what has been written from an offset on.
func (s *spool) since(start int64) *io.SectionReader {
	return io.NewSectionReader(s.file, start, s.size-start)
}

func (s *spool) Close() error {
	err := s.file.Close()
	if s.named {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
