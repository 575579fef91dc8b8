package table

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"testing"
)

const twoHeaders = `[{"key":"trace","value":"00-4bf92f3577b34da6"},{"key":"","value":""}]`

func TestPlainHeadersAreWhatEncodingJSONReads(t *testing.T) {
	if _, ok := parsePlainHeaders([]byte(twoHeaders)); !ok {
		t.Fatal("the headers did not pass for plain")
	}
	for at := range len(twoHeaders) + 1 {
		texts := [][]byte{[]byte(twoHeaders[:at]), []byte(twoHeaders[at:])}
		for _, stray := range []byte("\"\\}], x\n\x7f\xff") {
			texts = append(texts, slices.Insert([]byte(twoHeaders), at, stray))
		}
		for _, text := range texts {
			got, ok := parsePlainHeaders(text)
			want, err := parseHeaderArray(json.NewDecoder(bytes.NewReader(text)))
			if ok && (err != nil || !json.Valid(text) || !reflect.DeepEqual(got, want)) {
				t.Errorf("%q gave %q, want %q and the error %v", text, got, want, err)
			}
		}
	}
}

func BenchmarkParseHeaders(b *testing.B) {
	text := []byte(twoHeaders)
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			parsePlainHeaders(text)
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			_, _ = parseHeaderArray(json.NewDecoder(bytes.NewReader(text)))
		}
	})
}
