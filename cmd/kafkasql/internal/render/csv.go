package render

import (
	"bufio"
	"bytes"
	"unicode"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// csvWriter does not use encoding/csv, which writes NULL and empty text alike.
type csvWriter struct {
	*bufio.Writer
	Options
	columns    []batch.Column
	line, cell []byte
}

func newCSV(out *bufio.Writer, columns []batch.Column, o Options) *csvWriter {
	w := &csvWriter{Writer: out, Options: o, columns: columns}
	for i, c := range columns {
		w.appendCell(i, batch.OfText(c.Name))
	}
	header := string(w.line) + "\n"
	if o.LastHeader != nil {
		if *o.LastHeader == header {
			return w
		}
		*o.LastHeader = header
	}
	_, _ = out.WriteString(header) // the buffer keeps an error for Flush
	return w
}

func (w *csvWriter) Write(b *batch.Batch, row int) error {
	w.line = w.line[:0]
	for i := range w.columns {
		w.appendCell(i, b.Cols[i].Value(row))
	}
	w.line = append(w.line, '\n')
	_, err := w.Writer.Write(w.line)
	return err
}

func (w *csvWriter) Close() error { return w.Flush() }

func (w *csvWriter) appendCell(column int, v batch.Value) {
	if column > 0 {
		w.line = append(w.line, ',')
	}
	if v.Null {
		return
	}
	cell := w.cell[:0]
	if v.Type == batch.Text && !w.KeepFormulas && isFormula(v.Bytes) {
		cell = append(cell, '\'')
		if w.OnFormula != nil {
			w.OnFormula(w.columns[column].Name)
			w.OnFormula = nil
		}
	}
	if v.Type.Storage() == batch.InBytes {
		cell = v.AppendText(cell)
	} else {
		cell = v.AppendISO(cell)
	}
	w.cell = cell
	if w.Width > 0 {
		cell = []byte(Escape(string(cell)))
	}
	// Some spreadsheets split at semicolons and tabs too.
	if len(cell) > 0 && !bytes.ContainsAny(cell, ",\"\r\n;\t") && cell[0] != ' ' && cell[len(cell)-1] != ' ' {
		w.line = append(w.line, cell...)
		return
	}
	w.line = append(w.line, '"')
	for _, c := range cell {
		w.line = append(w.line, c)
		if c == '"' {
			w.line = append(w.line, c)
		}
	}
	w.line = append(w.line, '"')
}

// isFormula reports whether a spreadsheet would run the text. A signed number it would not.
func isFormula(text []byte) bool {
	text = bytes.TrimLeftFunc(text, unicode.IsSpace)
	if len(text) == 0 {
		return false
	}
	switch text[0] {
	case '=', '@':
		return true
	case '+', '-':
		return len(bytes.TrimLeft(text[1:], "0123456789.")) > 0
	}
	return false
}
