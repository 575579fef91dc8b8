package render

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// jsonWriter writes an object for each row, each on a line of its own.
type jsonWriter struct {
	*bufio.Writer
	Options
	keys    [][]byte // each with its colon
	line    []byte
	compact bytes.Buffer
	started bool
}

func newJSON(out *bufio.Writer, columns []batch.Column, o Options) *jsonWriter {
	return &jsonWriter{Writer: out, Options: o, keys: keysOf(columns)}
}

func keysOf(columns []batch.Column) (keys [][]byte) {
	for _, c := range distinct(columns) {
		keys = append(keys, append(batch.AppendJSONString(nil, []byte(c.Name)), ':'))
	}
	return keys
}

func (w *jsonWriter) SetColumns(columns []batch.Column) error {
	w.keys = keysOf(columns)
	return nil
}

func (w *jsonWriter) Write(b *batch.Batch, row int) error {
	line := w.line[:0]
	switch {
	case w.Format == JSONLines:
	case w.started:
		line = append(line, ",\n"...)
	default:
		line = append(line, "[\n"...)
		w.started = true
	}
	line = append(line, '{')
	for i, key := range w.keys {
		if i > 0 {
			line = append(line, ',')
		}
		v := b.Cols[i].Value(row)
		if v.Type == batch.JSON && bytes.ContainsAny(v.Bytes, "\n\r\t") {
			w.compact.Reset()
			if err := json.Compact(&w.compact, v.Bytes); err != nil {
				return fmt.Errorf("write %s %w", key, err)
			}
			v.Bytes = w.compact.Bytes()
		}
		line = v.AppendJSON(append(line, key...))
	}
	line = append(line, '}')
	if w.Format == JSONLines {
		line = append(line, '\n')
	}
	w.line = line
	if w.Width > 0 {
		line = escapeJSON(line)
	}
	_, err := w.Writer.Write(line)
	return err
}

func (w *jsonWriter) Close() error {
	switch {
	case w.Format == JSONLines:
	case w.started:
		_, _ = w.WriteString("\n]\n")
	default:
		_, _ = w.WriteString("[]\n")
	}
	return w.Flush()
}

// escapeJSON escapes the control characters that JSON lets stand in a string.
func escapeJSON(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r > ' ' && isControl(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = append(out, string(r)...)
		}
	}
	return out
}
