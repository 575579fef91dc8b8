package importer

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/parquetfile"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// Parquet is the one format of a file that is not one of messages too.
const Parquet = "Parquet"

// source is an open file of any format.
type source interface {
	// Next returns io.EOF after the last rows.
	Next() (*serialization.Rows, error)
	Close() error
}

func (im *Import) open(r io.Reader, to *target, progress func(int64)) (source, error) {
	var head []byte
	if file := parquetfile.SectionOf(r); file != nil {
		r, head = file, make([]byte, parquetfile.HeadBytes)
		n, _ := file.ReadAt(head, 0) // the file's reader meets a failure again
		head = head[:n]
	} else {
		buffered := bufio.NewReader(r)
		var err error
		if head, err = buffered.Peek(parquetfile.HeadBytes); err != nil && !errors.Is(err, io.EOF) {
			return nil, sqlerr.File.New("cannot read the file: %w", err)
		}
		r = buffered
	}
	if format := im.File.Format; format == Parquet || (format == "" || format == "Auto") && parquetfile.Detect(head) {
		return im.openParquet(r, to, progress)
	}
	options := im.File
	options.OnlyJSON, options.KeptColumn = to.json != nil || to.Raw, im.Key
	options.KeepsText = func(name string, header []string) bool {
		field := folded(name)
		return to.hasText(name) || to.isMetadata(field) && field != schema.Timestamp && im.takesMetadata(header, to)
	}
	file, err := serialization.OpenFile(&countingReader{Reader: r, progress: progress}, options)
	if errors.Is(err, sqlerr.Unsupported) {
		return nil, sqlerr.From(err, sqlerr.Unsupported).WithHint("save it as CSV, JSON, JSON Lines or Parquet; if it is one of them, give --format")
	}
	return textSource{file}, err
}

type textSource struct{ *serialization.File }

func (textSource) Close() error { return nil }

type countingReader struct {
	io.Reader
	count    int64
	progress func(int64)
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count += int64(n)
	r.progress(r.count)
	return n, err
}

type parquetSource struct {
	*parquetfile.Reader
	progress func(int64)
}

func (im *Import) openParquet(r io.Reader, to *target, progress func(int64)) (source, error) {
	if im.File.RowPath != "" {
		return nil, sqlerr.InvalidArgument.New("--row-path picks rows in JSON, and the file is Parquet").WithHint("leave it out")
	}
	file, err := parquetfile.Open(r, parquetfile.Options{Flatten: to.flattens, MaxRowBytes: im.File.MaxMessageBytes})
	if err != nil {
		return nil, err
	}
	columns := file.Columns()
	if err := serialization.AssignNames(columns); err != nil {
		return nil, errors.Join(sqlerr.From(err, sqlerr.Limit).WithHint("write a file with fewer columns"), file.Close())
	}
	takes := im.takesMetadata(fieldsOf(columns), to)
	for i := range columns {
		c := &columns[i]
		if isRepeated(columns, i) {
			c.Notice = fmt.Sprintf("the file has the name %q more than once, so one of those columns is written as %q", fieldOf(*c), c.Name)
		}
		switch field := fieldOf(*c); {
		case takes && field == schema.Headers:
			if err := file.ReadAsHeaders(i); err != nil {
				return nil, errors.Join(err, file.Close())
			}
		case !to.isMetadata(field) && to.typeOf(c.Name) == batch.JSON:
			file.ReadAsJSON(i)
		}
	}
	return parquetSource{file, progress}, nil
}

func (s parquetSource) Next() (*serialization.Rows, error) {
	rows, err := s.Reader.Next()
	s.progress(s.Progress())
	return rows, err
}
