package pgvalue

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// Outside the engine an array is PostgreSQL's text. Its binary form is a header of words
// and then each element after its length. The elements go through our own codecs, since
// pgtype's arrays would round the numbers in JSON.
//
// The words are: the count of dimensions, whether there is a NULL, the elements' type,
// and for each dimension its length and its first index.
const word = 4

// nullLength is the -1 that stands for a NULL.
const nullLength = 0xffffffff

func (e *Encoder) array(element pgoid.Type) appender {
	parse := function.Cast(sqltype.Text, sqltype.OfPostgres(element).ArrayOf())
	appendElement := e.binary(batch.Column{Type: element.Held, OID: element.OID})
	call, elements := &function.Call{Zone: e.zone}, &batch.Vector{}
	return func(dst []byte, v *batch.Vector, i int) []byte {
		array, err := parse.Run(call, []batch.Value{v.Value(i)})
		if err != nil {
			e.err = sqlerr.From(err, sqlerr.InvalidValue)
			return dst
		}
		elements.Reset(element.Held)
		hasNull := uint32(0)
		for x, err := range function.EachElement(array, element.Held) {
			if err != nil {
				e.err = sqlerr.From(err, sqlerr.InvalidValue)
				return dst
			}
			if x.Null {
				hasNull = 1
			}
			elements.Append(x)
		}
		if elements.Len() == 0 {
			return appendWords(dst, 0, 0, element.OID)
		}
		dst = appendWords(dst, 1, hasNull, element.OID, uint32(elements.Len()), 1)
		for k, null := range elements.Nulls {
			dst = appendWords(dst, nullLength)
			if start := len(dst); !null {
				dst = appendElement(dst, elements, k)
				binary.BigEndian.PutUint32(dst[start-word:], uint32(len(dst)-start))
			}
		}
		return dst
	}
}

func appendWords(dst []byte, words ...uint32) []byte {
	for _, w := range words {
		dst = binary.BigEndian.AppendUint32(dst, w)
	}
	return dst
}

var errShortArray = errors.New("the array is not as long as it says")

// decodeArray gives the text of a binary array.
func (d *Decoder) decodeArray(element pgoid.Type, data []byte) (batch.Value, error) {
	// Ten bytes of a binary numeric can stand for 131,072 digits.
	const slack, growth = 1 << 20, 16
	room := slack + growth*len(data)
	count, data, err := cutArrayHeader(element, data)
	if err != nil {
		return batch.Value{}, err
	}
	elements := batch.Vector{Type: element.Held}
	for range count {
		var cell []byte
		if cell, data, err = cutElement(data); err != nil {
			return batch.Value{}, err
		}
		x, err := d.Decode(element.OID, pgtype.BinaryFormatCode, cell, nil)
		if err != nil {
			return batch.Value{}, err
		}
		if len(elements.Data)+len(x.Bytes) > room {
			return batch.Value{}, sqlerr.Limit.New("the array's numbers have too many digits").WithHint("send it as text")
		}
		elements.Append(x)
	}
	if len(data) > 0 {
		return batch.Value{}, badBinary(errors.New("the array is longer than it says"))
	}
	toText := function.Cast(sqltype.OfPostgres(element).ArrayOf(), sqltype.Text)
	return toText.Run(new(function.Call), []batch.Value{function.ArrayOfVector(&elements)})
}

func cutArrayHeader(element pgoid.Type, data []byte) (count uint32, rest []byte, err error) {
	wordAt := func(i int) uint32 { return binary.BigEndian.Uint32(data[i*word:]) }
	switch {
	case len(data) < 3*word:
		return 0, nil, badBinary(errShortArray)
	case wordAt(2) != element.OID:
		return 0, nil, badBinary(fmt.Errorf("the array holds type %d, and not %s", wordAt(2), element.SQLName))
	case wordAt(0) == 0:
		return 0, data[3*word:], nil
	case len(data) < 5*word:
		return 0, nil, badBinary(errShortArray)
	case wordAt(0) > 1:
		return 0, nil, sqlerr.Unsupported.New("an array can have only one dimension")
	}
	// Some clients count from 0. Here every array starts at 1.
	return wordAt(3), data[5*word:], nil
}

// cutElement gives nil for a NULL.
func cutElement(data []byte) (element, rest []byte, err error) {
	if len(data) < word {
		return nil, nil, badBinary(errShortArray)
	}
	size, rest := binary.BigEndian.Uint32(data), data[word:]
	switch {
	case size == nullLength:
		return nil, rest, nil
	case int64(size) > int64(len(rest)):
		return nil, nil, badBinary(errShortArray)
	}
	return rest[:size], rest[size:], nil
}
