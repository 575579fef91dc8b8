package pgvalue

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const jsonbVersion = 1

// TypeOf returns our type for a parameter's OID. It is Unknown when the client
// left the type open, and Text for an array or for a type that we do not have.
func TypeOf(oid uint32) batch.Type {
	if oid == 0 || oid == pgoid.Unknown {
		return batch.Unknown
	}
	return pgoid.Held(oid)
}

// Decoder reads parameters. Its zero value is ready for use by one goroutine.
type Decoder struct{ types *pgtype.Map }

// Decode returns a value that shares no memory with data, which is nil for
// NULL. Text of an open type stays Text, which acts as an untyped literal.
func (d *Decoder) Decode(oid uint32, format int16, data []byte, zone *time.Location) (batch.Value, error) {
	t := TypeOf(oid)
	if data == nil {
		return batch.NullOf(t), nil
	}
	if t == batch.Unknown {
		t, oid = batch.Text, pgoid.Text
	}
	data = bytes.Clone(data)
	if format == pgtype.TextFormatCode {
		return batch.ParseIn(t, data, zone)
	}
	switch oid {
	case pgoid.Bytea:
		return batch.OfBytes(data), nil
	case pgoid.Text, pgoid.Varchar, pgoid.BPChar, pgoid.Name, pgoid.Char, pgoid.JSON:
		return batch.Parse(t, data)
	case pgoid.JSONB:
		return batch.Parse(t, bytes.TrimPrefix(data, []byte{jsonbVersion}))
	case pgoid.Time:
		return decodeTime(data)
	}
	if element, isArray := pgoid.Element(oid); isArray {
		return d.decodeArray(element, data)
	}
	if d.types == nil {
		d.types = pgtype.NewMap()
	}
	text, err := transcode(d.types, oid, data, format, []byte{})
	if err != nil {
		return batch.Value{}, badBinary(err)
	}
	return batch.Parse(t, text)
}

func badBinary(cause error) error {
	return sqlerr.InvalidValue.New("incorrect binary data: %w", cause).WithCode("22P03")
}

// decodeTime also takes the negative times that we send, which pgtype cannot write as text.
func decodeTime(data []byte) (batch.Value, error) {
	if len(data) != 8 {
		return batch.Value{}, badBinary(errors.New("a time has 8 bytes"))
	}
	micros := int64(binary.BigEndian.Uint64(data))
	if longest := batch.LongestTime.Microseconds(); micros < -longest || micros > longest {
		return batch.Value{}, sqlerr.OutOfRange.New("the time is out of range").WithCode("22008")
	}
	return batch.Value{Type: batch.Time, Int: micros * 1000}, nil
}

// transcode appends a value in the other of the two formats.
func transcode(types *pgtype.Map, oid uint32, data []byte, from int16, dst []byte) ([]byte, error) {
	t, ok := types.TypeForOID(oid)
	if _, known := pgoid.Lookup(oid); !ok || !known {
		return nil, fmt.Errorf("type %d is known only as text", oid)
	}
	value, err := t.Codec.DecodeValue(types, oid, from, data)
	if err != nil {
		return nil, err
	}
	return types.Encode(oid, pgtype.BinaryFormatCode-from, value, dst)
}
