package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestReferenceIsCurrent(t *testing.T) {
	if testkit.Pages(t)["docs/reference.md"] != reference() {
		t.Error("docs/reference.md is out of date: run go generate ./internal/manual")
	}
}

func TestPagesAreListedAndLinksHold(t *testing.T) {
	all, link := testkit.Pages(t), regexp.MustCompile(`\]\(([^):#]+)[)#]`)
	for name, text := range all {
		if name != "README.md" && !strings.Contains(all["README.md"], "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(testkit.Root(), filepath.Dir(name), match[1])); err != nil {
				t.Errorf("%s links to %s: %v", name, match[1], err)
			}
		}
	}
}
