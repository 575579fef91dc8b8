package importer

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func parquetOf[Row any](t *testing.T, rows ...Row) *bytes.Buffer {
	t.Helper()
	var file bytes.Buffer
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	return &file
}

type withHeaders[Headers any] struct {
	Value   []byte  `parquet:"_value"`
	Headers Headers `parquet:"_headers"`
}

func TestBinaryHeadersInParquetKeepTheirBytes(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	type header[Key any] struct {
		Key   Key    `parquet:"key"`
		Value []byte `parquet:"value"`
	}
	value := []byte("v\xff")
	for form, file := range map[string]*bytes.Buffer{
		"a list":         parquetOf(t, withHeaders[[]header[string]]{Headers: []header[string]{{"h", value}}}),
		"binary names":   parquetOf(t, withHeaders[[]header[[]byte]]{Headers: []header[[]byte]{{[]byte("h"), value}}}),
		"a map":          parquetOf(t, withHeaders[map[string][]byte]{Headers: map[string][]byte{"h": value}}),
		"JSON, as bytes": parquetOf(t, withHeaders[[]byte]{Headers: []byte(`[{"key":"h","base64":"dv8="}]`)}),
	} {
		topic := kit.Topic(1)
		if err := importOn(t, kit, "raw."+topic).Run(t.Context(), file); err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		if got, want := consume(t, kit, topic, 1)[0][0], `{Key:"h", Value:[]uint8{0x76, 0xff}}`; !strings.Contains(got, want) {
			t.Errorf("%s gives %s", form, got)
		}
	}
	type byName struct{ Trace []byte }
	err := importOn(t, kit, "raw."+kit.Topic(1)).Run(t.Context(), parquetOf(t, withHeaders[byName]{Headers: byName{value}}))
	if !strings.Contains(fmt.Sprint(err), "cannot be taken for headers") {
		t.Errorf("a struct of bytes gives %v", err)
	}
}

func TestBytesInParquetAreTheTextOfAJSONColumn(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	type row struct {
		Tags []byte `parquet:"tags"`
	}
	im := importOn(t, kit, kit.Topic(1))
	if err := im.Run(t.Context(), strings.NewReader(`{"tags":[1]}`)); err != nil {
		t.Fatal(err)
	}
	im = importOn(t, kit, im.Topic)
	err := im.Run(t.Context(), parquetOf(t, row{[]byte("[2]")}, row{[]byte("[2")}))
	if !strings.Contains(fmt.Sprint(err), "row 2") || count(t, im, `convert_from(_value, 'UTF8') = '{"tags":[2]}'`) != 1 {
		t.Errorf("the import gives %v", err)
	}
}
