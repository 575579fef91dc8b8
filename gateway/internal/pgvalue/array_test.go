package pgvalue

import (
	"errors"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func TestBadArraysAreRefused(t *testing.T) {
	// Each is a one with 131,000 zeros.
	hugeNumbers := slices.Repeat(append(appendWords(nil, 10), 0, 1, 0x7f, 0xee, 0, 0, 0, 0, 0, 1), 100)
	for name, c := range map[string]struct {
		oid  uint32
		data []byte
		kind *sqlerr.Kind
	}{
		"no header":      {pgtype.Int4ArrayOID, []byte{0}, sqlerr.InvalidValue},
		"another type":   {pgtype.Int4ArrayOID, appendWords(nil, 1, 0, pgoid.Float4, 1, 1, 4, 7), sqlerr.InvalidValue},
		"too few":        {pgtype.Int4ArrayOID, appendWords(nil, 1, 0, pgoid.Int4, 1<<31, 1, 4, 7), sqlerr.InvalidValue},
		"too many":       {pgtype.Int4ArrayOID, appendWords(nil, 1, 0, pgoid.Int4, 1, 1, 4, 7, 4, 8), sqlerr.InvalidValue},
		"a cut element":  {pgtype.Int4ArrayOID, appendWords(nil, 1, 0, pgoid.Int4, 1, 1, 8, 7), sqlerr.InvalidValue},
		"two dimensions": {pgtype.Int4ArrayOID, appendWords(nil, 2, 0, pgoid.Int4, 1, 1, 1, 1, 4, 7), sqlerr.Unsupported},
		"huge numbers":   {pgtype.NumericArrayOID, append(appendWords(nil, 1, 0, pgoid.Numeric, 100, 1), hugeNumbers...), sqlerr.Limit},
	} {
		if _, err := new(Decoder).Decode(c.oid, pgtype.BinaryFormatCode, c.data, nil); !errors.Is(err, c.kind) {
			t.Errorf("%s: got %v, want %v", name, err, c.kind)
		}
	}
}
