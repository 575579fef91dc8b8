package importer

import (
	"context"
	"io"

	"github.com/kafkasql/kafkasql/serialization"
)

// partsAtOnce is how many parts of about a MiB are read ahead, and written together.
// The producer then compresses one batch while the broker takes another.
const partsAtOnce = 4

// parts is a file that is read while its earlier rows are written.
type parts struct {
	ready chan *serialization.Rows
	err   error // set before ready is closed
}

// readAhead reads until the file or ctx ends, and tells how many bytes it has come.
func (im *Import) readAhead(ctx context.Context, r io.Reader, to *target, progress func(int64)) *parts {
	p := &parts{ready: make(chan *serialization.Rows, partsAtOnce)}
	go func() {
		defer close(p.ready)
		file, err := im.open(r, to, progress)
		if err != nil {
			p.err = err
			return
		}
		defer file.Close()
		p.err = p.read(ctx, file)
	}()
	return p
}

func (p *parts) read(ctx context.Context, file source) error {
	for {
		rows, err := file.Next()
		if err != nil {
			return err
		}
		select {
		case p.ready <- rows:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// take waits for a part, and adds those that are ready. The error, which is io.EOF at
// the file's end, comes after them.
func (p *parts) take(ctx context.Context, most int) (taken []*serialization.Rows, err error) {
	for len(taken) == 0 || len(taken) < most && len(p.ready) > 0 {
		select {
		case rows, more := <-p.ready:
			if !more {
				return taken, p.err
			}
			taken = append(taken, rows)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return taken, nil
}
