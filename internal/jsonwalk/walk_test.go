package jsonwalk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMembers(t *testing.T) {
	for _, c := range []struct {
		doc     string
		opening byte
		want    string
	}{
		{`{}`, '{', ``},
		{"[ \n]", '[', ``},
		{`[1]`, '{', ``},
		{`"{"`, '{', ``},
		{` { "a" : 1 , "" : null,"a":{"b":[2, "}"]} } `, '{', `<a=1><=null><a={"b":[2, "}"]}>`},
		{`{"\"\u00e9\\":"x,\\"}`, '{', `<"é\="x,\\">`},
		{"[-1e5,\t[],\r\ntrue, \"]\"]", '[', `<=-1e5><=[]><=true><="]">`},
	} {
		got := ""
		for key, member := range Members([]byte(c.doc), c.opening) {
			got += fmt.Sprintf("<%s=%s>", Unquote(key), member)
		}
		if got != c.want {
			t.Errorf("%s has %s, want %s", c.doc, got, c.want)
		}
	}
}

func randomValue(r *rand.Rand, depth int) any {
	pieces := []string{"a", "key", `"`, `\`, "]", "}", ",", ": ", "é", "<", "a longer run of text"}
	text := func() (s string) {
		for range r.IntN(4) {
			s += pieces[r.IntN(len(pieces))]
		}
		return s
	}
	switch kind := r.IntN(3 + depth); {
	case kind == 0:
		return []any{nil, true, false, 0, -1.5e30, 12345}[r.IntN(6)]
	case kind < 3:
		return text()
	case kind%2 == 0:
		items := []any{}
		for range r.IntN(4) {
			items = append(items, randomValue(r, depth-1))
		}
		return items
	}
	object := map[string]any{}
	for range r.IntN(5) {
		object[text()] = randomValue(r, depth-1)
	}
	return object
}

func TestWalkingAgreesWithTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for n := range 3000 {
		value := randomValue(r, 5)
		doc, _ := json.Marshal(value)
		if n%2 == 0 {
			doc, _ = json.MarshalIndent(value, "", "\t")
		}
		var object map[string]json.RawMessage
		var items []json.RawMessage
		_, _ = json.Unmarshal(doc, &object), json.Unmarshal(doc, &items)
		for _, name := range append(slices.Collect(maps.Keys(object)), "a", `\\`, `\"`) {
			if got := Field(doc, []byte(name)); !bytes.Equal(got, object[name]) {
				t.Fatalf("%q of %s is %s", name, doc, got)
			}
		}
		var got []json.RawMessage
		for _, item := range Members(doc, '[') {
			got = append(got, item)
		}
		if fmt.Sprintf("%s", got) != fmt.Sprintf("%s", items) {
			t.Fatalf("%s has the items %s", doc, got)
		}
		// Text that is cut short has no right answer, and must not panic.
		cut := slices.Clip(doc[:r.IntN(len(doc))])
		Field(cut, []byte("a"))
		Length(cut)
	}
}

func BenchmarkWalk(b *testing.B) {
	const item = `{"sku":"s3587","name":"A mug with a long name","quantity":1,"price":29.87}`
	object, array := []byte(item), []byte("["+item+","+item+"]")
	b.Run("Field", func(b *testing.B) {
		for b.Loop() {
			Field(object, []byte("quantity"))
		}
	})
	b.Run("Length", func(b *testing.B) {
		for b.Loop() {
			Length(array)
		}
	})
}
