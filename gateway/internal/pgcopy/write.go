package pgcopy

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kafkasql/kafkasql/gateway/internal/pgvalue"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// signature starts the binary format. Flags and the length of an extension follow.
	signature = "PGCOPY\n\xff\r\n\x00"
	// endMarker, as a line, ends the other two.
	endMarker = `\.`

	copyData      = 'd'
	messageHeader = 5
)

// The text format writes each of these controls as a backslash and the letter below it.
const (
	controls       = "\b\f\n\r\t\v"
	controlLetters = "bfnrtv"
)

// Writer writes rows as CopyData messages. Each row has one, as clients count on.
type Writer struct {
	// Values tells what the values have lost.
	Values *pgvalue.Encoder

	options *Options
	columns []batch.Column
	quoted  []bool // by FORCE_QUOTE
	// plain marks the columns whose values never need an escape or quotes.
	plain []bool
	// special marks the bytes that do.
	special [256]bool
	// watched lists them, and the zero byte, which Values must see to tell of it.
	watched []byte
	signed  bool // the binary format's header has been written
	scratch []byte

	// clean marks the TEXT columns that have no special byte in all of batch. Its memory
	// serves later rows too, so any row but nextRow starts a new one.
	clean   []bool
	batch   *batch.Batch
	nextRow int
}

// NewWriter takes the zone in which times are shown.
func NewWriter(o *Options, columns []batch.Column, zone *time.Location) (w *Writer, err error) {
	w = &Writer{options: o, columns: columns, Values: pgvalue.NewEncoder(columns, o.Formats(len(columns)), zone)}
	if w.quoted, err = marked(o.forceQuote, columns); err != nil {
		return nil, err
	}
	special := controls + "\\\x00"
	if o.csv {
		special = "\r\n" + string(o.quote)
	}
	special += string(o.delimiter)
	w.watched, w.clean = []byte(special+"\x00"), make([]bool, len(columns))
	for _, c := range []byte(special) {
		w.special[c] = true
	}
	// Numbers and times are made of letters, digits and a few signs.
	harmless := strings.Trim(special, controls+"\\\x00,;|\"'") == "" && (!o.csv || o.null == "" || o.null == `\N`)
	for i, column := range columns {
		simple := column.Type.IsNumber() || column.Type.HasDate() || column.Type == batch.Boolean
		w.plain = append(w.plain, harmless && simple && !w.quoted[i])
	}
	return w, nil
}

// Formats returns the protocol's format code for each of so many columns.
func (o *Options) Formats(columns int) []int16 {
	if o.Binary {
		return slices.Repeat([]int16{pgtype.BinaryFormatCode}, columns)
	}
	return make([]int16, columns)
}

// AppendHeader appends the line of names, if one is wanted.
func (w *Writer) AppendHeader(dst []byte) ([]byte, error) {
	if !w.options.header {
		return dst, nil
	}
	start := len(dst)
	dst = startMessage(dst)
	for i, column := range w.columns {
		if i > 0 {
			dst = append(dst, w.options.delimiter)
		}
		dst = w.protect(append(dst, column.Name...), len(dst), false)
	}
	return w.endLine(dst, start)
}

// AppendRow appends one row. On an error dst is as it was.
func (w *Writer) AppendRow(dst []byte, b *batch.Batch, row int) (_ []byte, err error) {
	if w.options.Binary {
		return w.appendBinary(dst, b, row)
	}
	if b != w.batch || row != w.nextRow {
		w.survey(b)
	}
	w.nextRow = row + 1
	start := len(dst)
	dst = startMessage(dst)
	for i := range w.columns {
		switch v, at := &b.Cols[i], len(dst); {
		case v.Nulls[row]:
			dst = append(dst, w.options.null...)
		case w.clean[i] && !w.mistakable(v.Bytes(row)):
			dst = append(dst, v.Bytes(row)...)
		default:
			if dst, err = w.Values.AppendValue(dst, b, i, row); err != nil {
				return dst[:start], err
			}
			if !w.plain[i] {
				dst = w.protect(dst, at, w.quoted[i])
			}
		}
		dst = append(dst, w.options.delimiter)
	}
	return w.endLine(dst[:max(len(dst)-1, start+messageHeader)], start)
}

// survey searches all of a column's text at once, which is faster than value by value.
func (w *Writer) survey(b *batch.Batch) {
	w.batch = b
	for i, column := range w.columns {
		has := func(c byte) bool { return bytes.IndexByte(b.Cols[i].Data, c) >= 0 }
		w.clean[i] = column.Type == batch.Text && !w.quoted[i] && !slices.ContainsFunc(w.watched, has)
	}
}

// mistakable reports a value that CSV would, without quotes, give as NULL or as the end.
func (w *Writer) mistakable(value []byte) bool {
	return w.options.csv && (string(value) == w.options.null || len(w.columns) == 1 && string(value) == endMarker)
}

// AppendEnd appends what follows the last row.
func (w *Writer) AppendEnd(dst []byte) []byte {
	if !w.options.Binary {
		return dst
	}
	start := len(dst)
	dst = append(startMessage(dst), 0xff, 0xff)
	return w.sign(endMessage(dst, start), start)
}

// appendBinary relies on a binary row being the same as the body of a DataRow.
func (w *Writer) appendBinary(dst []byte, b *batch.Batch, row int) ([]byte, error) {
	start := len(dst)
	dst, err := w.Values.AppendRow(dst, b, row)
	if err != nil {
		return dst, err
	}
	dst[start] = copyData
	return w.sign(dst, start), nil
}

// sign puts the binary format's header into the message at start, if that is the first.
func (w *Writer) sign(dst []byte, start int) []byte {
	if w.signed {
		return dst
	}
	w.signed = true
	header := append([]byte(signature), make([]byte, 8)...)
	return endMessage(slices.Insert(dst, start+messageHeader, header...), start)
}

func startMessage(dst []byte) []byte { return append(dst, copyData, 0, 0, 0, 0) }

func endMessage(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-1))
	return dst
}

func (w *Writer) endLine(dst []byte, start int) ([]byte, error) {
	encoded, err := w.options.charset.Encode(append(dst, '\n'), start+messageHeader)
	if err != nil {
		return dst[:start], sqlerr.From(err, sqlerr.InvalidValue).WithHint("use ENCODING 'UTF8'")
	}
	if len(encoded)-start > math.MaxInt32 {
		return dst[:start], sqlerr.Limit.New("a line is longer than the 2 GiB that a message can carry")
	}
	return endMessage(encoded, start), nil
}

// protect escapes or quotes the value in dst[at:], if it needs that.
func (w *Writer) protect(dst []byte, at int, forced bool) []byte {
	value, o := dst[at:], w.options
	if !forced && !w.mistakable(value) && !w.hasSpecial(value) {
		return dst
	}
	w.scratch = append(w.scratch[:0], value...)
	if o.csv {
		return o.appendQuoted(dst[:at], w.scratch)
	}
	return w.appendEscaped(dst[:at], w.scratch)
}

func (w *Writer) hasSpecial(value []byte) bool {
	for _, c := range value {
		if w.special[c] {
			return true
		}
	}
	return false
}

func (o *Options) appendQuoted(dst, value []byte) []byte {
	dst = append(dst, o.quote)
	for _, c := range value {
		if c == o.quote || c == o.escape {
			dst = append(dst, o.escape)
		}
		dst = append(dst, c)
	}
	return append(dst, o.quote)
}

func (w *Writer) appendEscaped(dst, value []byte) []byte {
	for _, c := range value {
		if !w.special[c] {
			dst = append(dst, c)
		} else if i := strings.IndexByte(controls, c); i >= 0 {
			dst = append(dst, '\\', controlLetters[i])
		} else if c == 0 {
			dst = append(dst, `\000`...)
		} else {
			dst = append(dst, '\\', c)
		}
	}
	return dst
}
