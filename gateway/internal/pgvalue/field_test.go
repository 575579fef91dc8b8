package pgvalue

import (
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
)

func TestFieldsThatTheLibraryWritesReadBack(t *testing.T) {
	for oid, texts := range map[uint32][]string{
		pgtype.Int2OID:        {"-32768", "7"},
		pgtype.Int4OID:        {"-2147483648", "70000"},
		pgtype.Int8OID:        {"-9223372036854775808", "0"},
		pgtype.Float4OID:      {"0.1", "0", "-Infinity", "NaN"},
		pgtype.Float8OID:      {"0.1", "5e-324", "NaN"},
		pgtype.NumericOID:     {"0", "1.50", "-0.00001", "100000000", "12345678901234567890.123456789"},
		pgtype.BoolOID:        {"true", "false"},
		pgtype.DateOID:        {"1969-12-31", "2026-03-01", "9999-12-31"},
		pgtype.TimestampOID:   {"1999-12-31 23:59:59.999999", "0001-01-01 00:00:00"},
		pgtype.TimestamptzOID: {"2026-03-01 10:00:00.5+00"},
		pgtype.UUIDOID:        {"123e4567-e89b-12d3-a456-426614174000"},
		pgtype.JSONBOID:       {`{"a":1}`},
	} {
		for _, text := range texts {
			field, err := transcode(pgtype.NewMap(), oid, []byte(text), pgtype.TextFormatCode, nil)
			if err != nil {
				t.Fatal(err)
			}
			v, err := new(Decoder).DecodeField(pgoid.Held(oid), field)
			if got := string(v.AppendText(nil)); err != nil || got != text {
				t.Errorf("%s of type %d reads as %s: %v", text, oid, got, err)
			}
		}
	}
}

func TestFieldsOfAnotherTypeAreRefused(t *testing.T) {
	const int4, negativeInt4 = "\x00\x00\x00\x05", "\xff\xff\xff\xfb"
	for _, c := range []struct {
		t     batch.Type
		field string
	}{
		{batch.Double, int4}, {batch.Double, negativeInt4}, {batch.Text, int4}, {batch.Decimal, int4}, {batch.Timestamp, int4},
		{batch.Boolean, int4}, {batch.UUID, int4}, {batch.Bigint, "abc"}, {batch.Bigint, ""}, {batch.Decimal, "\x00\x00\x00\x00\xc0\x00\x00\x00"},
	} {
		if v, err := new(Decoder).DecodeField(c.t, []byte(c.field)); err == nil {
			t.Errorf("%q reads as the %v %s", c.field, c.t, v.AppendText(nil))
		}
	}
}
