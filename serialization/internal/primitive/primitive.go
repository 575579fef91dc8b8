// Package primitive reads and writes messages that are one bare value, as Java's
// serializers write them.
package primitive

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

// kind is a primitive format. A size of 0 is any size.
type kind struct {
	typ  batch.Type
	size int
}

var kinds = map[string]kind{
	"String":  {batch.Text, 0},
	"Binary":  {batch.Bytea, 0},
	"Integer": {batch.Bigint, 4},
	"Long":    {batch.Bigint, 8},
	"Float":   {batch.Double, 4},
	"Double":  {batch.Double, 8},
	"Boolean": {batch.Boolean, 1},
}

type mapping struct {
	kind
	found  format.Description
	column *schema.Column
	set    charset.Charset
}

// Open returns the mapping of the primitive format that src names.
func Open(_ context.Context, src format.Source) (format.Mapping, error) {
	m := &mapping{kind: kinds[src.Format], set: src.Encoding}
	columns := []schema.Column{{Name: format.Message, Type: m.typ}}
	declared := src.Columns != nil && !src.MessageOnly
	if declared {
		if len(src.Columns) > 1 || src.Columns[0].Type != m.typ && m.typ != batch.Text {
			return nil, sqlerr.InvalidArgument.New("the format %s has one column, of type %s", src.Format, m.typ).
				WithHint("correct the columns or the format in the schema file")
		}
		columns = src.Columns
		columns[0].Path = nil
	}
	m.column = &columns[0]
	m.found = format.Description{Options: src.Options, Columns: columns, Declared: declared, DecodesEmpty: m.size == 0}
	return m, format.AssignNames(columns, src.Key)
}

func (m *mapping) Describe() format.Description { return m.found }

func (m *mapping) Basis() string { return "" }

func (m *mapping) NewDecoder(w format.Want) format.Decoder {
	return format.WithJSON(m.found.Columns, w, func(format.Want) format.Decoder {
		return &decoder{mapping: m, text: charset.Decoder{Charset: m.set}}
	})
}

type decoder struct {
	*mapping
	text charset.Decoder
}

func (d *decoder) Decode(_ context.Context, message []byte, out []batch.Vector) (int, error) {
	if d.size > 0 && len(message) != d.size {
		return 0, sqlerr.BadMessage.New("the format %s has %d bytes, and this has %d", d.found.Options.Format, d.size, len(message))
	}
	if len(out) == 0 {
		return 1, nil
	}
	v := &out[0]
	switch d.kind {
	case kind{batch.Text, 0}:
		text, err := d.text.Text(message)
		if err != nil {
			return 0, err
		}
		if !utf8.Valid(text) {
			return 0, d.notText()
		}
		return 1, scalar.AppendCell(v, d.column, text, true)
	case kind{batch.Bigint, 4}:
		v.AppendInt(int64(int32(binary.BigEndian.Uint32(message))))
	case kind{batch.Bigint, 8}:
		v.AppendInt(int64(binary.BigEndian.Uint64(message)))
	case kind{batch.Double, 4}:
		v.AppendFloat(format.Float32(math.Float32frombits(binary.BigEndian.Uint32(message))))
	case kind{batch.Double, 8}:
		v.AppendFloat(math.Float64frombits(binary.BigEndian.Uint64(message)))
	case kind{batch.Boolean, 1}:
		if message[0] > 1 {
			return 0, format.Misfit(d.column, message)
		}
		v.AppendInt(int64(message[0]))
	default:
		v.AppendBytes(message)
	}
	return 1, nil
}

func (m *mapping) notText() error {
	if m.found.Options.Key {
		return sqlerr.BadMessage.New("the key is not UTF-8 text (name its character set in Charset; MessageKeyType=Binary reads any key)")
	}
	return sqlerr.BadMessage.New("the text is not UTF-8 (name its character set, as in Charset=windows-1252; SerializationFormat=Binary reads any bytes)")
}

func (m *mapping) NewEncoder(_ context.Context, columns []schema.Column) (format.Encoder, error) {
	return m, format.RefuseNewColumns(m.found.Columns, columns, "the format "+m.found.Options.Format+" has only the column "+m.column.Name)
}

func (m *mapping) Encode(dst []byte, row []batch.Value) ([]byte, error) {
	name := m.found.Options.Format
	if len(row) == 0 || row[0].Null {
		return nil, sqlerr.InvalidValue.New("the format %s cannot hold NULL", name).OnColumn(m.column.Name).
			WithHint("write NULL to _value for a tombstone")
	}
	v, err := batch.Convert(row[0], m.column.Type)
	if err != nil {
		return nil, err
	}
	switch m.kind {
	case kind{batch.Text, 0}:
		return m.set.Encode(scalar.AppendText(dst, v), len(dst))
	case kind{batch.Bigint, 4}:
		if v.Int == int64(int32(v.Int)) {
			return binary.BigEndian.AppendUint32(dst, uint32(v.Int)), nil
		}
	case kind{batch.Bigint, 8}:
		return binary.BigEndian.AppendUint64(dst, uint64(v.Int)), nil
	case kind{batch.Double, 4}:
		f := float32(v.Float)
		if math.IsInf(float64(f), 0) == math.IsInf(v.Float, 0) && (f == 0) == (v.Float == 0) {
			return binary.BigEndian.AppendUint32(dst, math.Float32bits(f)), nil
		}
	case kind{batch.Double, 8}:
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v.Float)), nil
	case kind{batch.Boolean, 1}:
		return append(dst, byte(v.Int)), nil
	default:
		return append(dst, v.Bytes...), nil
	}
	return nil, sqlerr.OutOfRange.New("%s is out of range for the format %s", v.AppendText(nil), name).OnColumn(m.column.Name)
}

// DetectNumber names Long or Integer when nothing else makes sense of a sample.
// Every message has the size, and the sign fills its top bytes: that is no text,
// and as a Double or Float it would be NaN or next to nothing.
func DetectNumber(sample [][]byte) string {
	longs, integers := 0, 0
	for _, m := range sample {
		switch {
		case len(m) == 8 && m[0] == m[1] && (m[0] == 0 || m[0] == 0xFF):
			longs++
		case len(m) == 4 && (m[0] == 0 && m[1] < 0x20 || m[0] == 0xFF && m[1] == 0xFF):
			integers++
		}
	}
	switch nearlyAll := len(sample) - len(sample)/10; {
	case longs >= nearlyAll:
		return "Long"
	case integers >= nearlyAll:
		return "Integer"
	}
	return ""
}

// DetectString reports whether more than half of the texts are for people to read.
// Invalid bytes are taken for text in an unnamed character set, which reading then
// reports, unless control characters show that the topic has binary values.
func DetectString(_ format.Options, texts [][]byte) bool {
	readable, invalid := 0, 0
	for _, text := range texts {
		if !format.Readable(text) {
			continue
		}
		readable++
		if bytes.ContainsRune(text, utf8.RuneError) {
			invalid++
		}
	}
	if readable < len(texts) {
		readable -= invalid
	}
	return readable*2 > len(texts)
}
