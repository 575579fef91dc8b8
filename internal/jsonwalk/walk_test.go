package jsonwalk

import (
	"fmt"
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
