package parquetfile

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// In version 2, DuckDB encodes an INT32 by differences of 64 bits. The format allows only
// 32, and the library would misread a wider one without a word. So such a chunk is read
// as INT64, whose low bits are right either way.

func hasWideDeltas(chunk *format.ColumnChunk) bool {
	return chunk.MetaData.Type == format.Int32 && slices.Contains(chunk.MetaData.Encoding, format.DeltaBinaryPacked)
}

// openAsInt64 opens a file again, with a footer in which every INT32 is a plain INT64.
// It returns nil if no chunk needs that.
func openAsInt64(section *io.SectionReader, metadata format.FileMetaData) (*parquet.File, error) {
	needsIt := func(group format.RowGroup) bool {
		return slices.ContainsFunc(group.Columns, func(chunk format.ColumnChunk) bool { return hasWideDeltas(&chunk) })
	}
	if !isByDuckDB(&metadata) || !slices.ContainsFunc(metadata.RowGroups, needsIt) {
		return nil, nil
	}
	metadata.Schema = slices.Clone(metadata.Schema)
	for i, element := range metadata.Schema {
		if element.Type.Valid && element.Type.V == format.Int32 {
			element.Type.V = format.Int64
			metadata.Schema[i] = format.SchemaElement{Name: element.Name, Type: element.Type, RepetitionType: element.RepetitionType}
		}
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &metadata)
	if err != nil {
		return nil, err
	}
	footer = append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), plainMagic...)
	return openFile(extended{section, bytes.NewReader(footer)}, section.Size()+int64(len(footer)))
}

// extended is a file with more bytes after its end. No read takes from both.
type extended struct {
	file *io.SectionReader
	more io.ReaderAt
}

func (e extended) ReadAt(p []byte, offset int64) (int, error) {
	if offset < e.file.Size() {
		return e.file.ReadAt(p, offset)
	}
	return e.more.ReadAt(p, offset-e.file.Size())
}
