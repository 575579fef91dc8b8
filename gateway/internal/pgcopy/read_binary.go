package pgcopy

import (
	"bytes"
	"encoding/binary"
)

// tupleSplitter finds the rows of the binary format. Each is a count of fields, and
// then each field's length and bytes. A length of -1 is NULL, and a count of -1 the end.
type tupleSplitter struct {
	maxFields      int
	started, ended bool
	passed         int // rows
}

// split is a bufio.SplitFunc.
func (s *tupleSplitter) split(data []byte, atEOF bool) (advance int, row []byte, err error) {
	if !s.started {
		advance, err = headerSize(data, atEOF)
		if advance == 0 {
			return 0, nil, err
		}
		s.started, data = true, data[advance:]
	}
	if !s.ended && bytes.HasPrefix(data, []byte{0xff, 0xff}) {
		s.ended, advance, data = true, advance+2, data[2:]
	}
	if len(data) == 0 {
		return advance, nil, nil
	}
	if s.ended {
		return 0, nil, malformed("data follows the end marker")
	}
	size, err := s.tupleSize(data)
	switch {
	case size > 0:
		s.passed++
		return advance + size, data[:size], nil
	case err == nil && atEOF:
		err = malformed("the data ends within a row")
	}
	return advance, nil, err
}

// headerSize returns 0 until data has the whole header.
func headerSize(data []byte, atEOF bool) (int, error) {
	const fixed = len(signature) + 8
	signed := bytes.HasPrefix(data, []byte(signature))
	if len(data) >= fixed && signed {
		flags, extension := binary.BigEndian.Uint32(data[fixed-8:]), binary.BigEndian.Uint32(data[fixed-4:])
		if flags>>16 != 0 { // the others may be ignored
			return 0, malformed("the header has flags that are not known")
		}
		if int64(extension) <= int64(len(data)-fixed) {
			return fixed + int(extension), nil
		}
	}
	if atEOF || len(data) >= fixed && !signed {
		return 0, malformed("the data does not start with the binary format's header").WithHint("for a text file, use FORMAT text or csv")
	}
	return 0, nil
}

// tupleSize returns 0 until data has the whole row.
func (s *tupleSplitter) tupleSize(data []byte) (int, error) {
	if len(data) < 2 {
		return 0, nil
	}
	count, size := int(binary.BigEndian.Uint16(data)), 2
	if count > s.maxFields {
		return 0, malformed("the row has %d fields, which is more than there are columns", count)
	}
	for range count {
		if len(data)-size < 4 {
			return 0, nil
		}
		length := int(int32(binary.BigEndian.Uint32(data[size:])))
		size += 4
		if length < -1 {
			return 0, malformed("a field has the length %d", length)
		}
		if length > len(data)-size {
			return 0, nil
		}
		size += max(length, 0)
	}
	return size, nil
}

// appendTupleFields takes a row that tupleSize has checked.
func appendTupleFields(fields [][]byte, row []byte) [][]byte {
	for row = row[2:]; len(row) > 0; {
		length := int32(binary.BigEndian.Uint32(row))
		row = row[4:]
		if length < 0 {
			fields = append(fields, nil)
			continue
		}
		fields, row = append(fields, row[:length:length]), row[length:]
	}
	return fields
}
