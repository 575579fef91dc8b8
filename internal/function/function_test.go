package function

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
)

// What each function gives is checked against PostgreSQL, by testdata/sql.

func TestLikeAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func(alphabet []rune) (s string) {
		for range r.IntN(8) {
			s += string(alphabet[r.IntN(len(alphabet))])
		}
		return s
	}
	for range 3000 {
		pattern := random([]rune("aaé%%_"))
		matches := Like(batch.OfText(pattern), batch.OfText(""), false)
		want := regexp.MustCompile("^" + strings.NewReplacer("%", ".*", "_", ".").Replace(pattern) + "$")
		for range 20 {
			if s := []byte(random([]rune("aaéb"))); matches(s) != want.Match(s) {
				t.Fatalf("%q LIKE %q is %v", s, pattern, matches(s))
			}
		}
	}
}

func FuzzPickAgreesWithEncodingJSON(f *testing.F) {
	f.Add([]byte(` { "a" : [1, "]\"", {"b":null}] , "\u0061b":-1e3,"":"\\", "a":true}`))
	f.Add([]byte("[ [],\n{} ,\"\",0]"))
	f.Fuzz(func(t *testing.T, doc []byte) {
		if _, err := batch.Parse(batch.JSON, doc); err != nil {
			return
		}
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if json.Unmarshal(doc, &object) != nil && json.Unmarshal(doc, &array) == nil && jsonwalk.Length(doc) != int64(len(array)) {
			t.Errorf("counted %d elements", jsonwalk.Length(doc))
		}
		for key, want := range object {
			if got := pick(doc, batch.OfText(key)); !bytes.Equal(got, want) {
				t.Errorf("%q: got %s, want %s", key, got, want)
			}
		}
		for i, want := range array {
			if got := pick(doc, batch.OfInt(int64(i))); !bytes.Equal(got, want) {
				t.Errorf("%d: got %s, want %s", i, got, want)
			}
		}
	})
}
