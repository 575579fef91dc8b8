package main

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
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
		for _, match := range link.FindAllStringSubmatch(prose(text), -1) {
			if _, err := os.Stat(filepath.Join(testkit.Root(), filepath.Dir(name), match[1])); err != nil {
				t.Errorf("%s links to %s: %v", name, match[1], err)
			}
		}
	}
}

func TestLinksNameHeadingsThatExist(t *testing.T) {
	all, link := testkit.Pages(t), regexp.MustCompile(`\]\(([^):#]*)#([^)]+)\)`)
	changelog, err := os.ReadFile(filepath.Join(testkit.Root(), "CHANGELOG.md"))
	if err != nil {
		t.Fatal(err)
	}
	all["CHANGELOG.md"] = string(changelog)
	checked := 0
	for name, text := range all {
		for _, match := range link.FindAllStringSubmatch(prose(text), -1) {
			target := name
			if match[1] != "" {
				target = path.Join(path.Dir(name), match[1])
			}
			if !slices.Contains(anchors(all[target]), match[2]) {
				t.Errorf("%s links to #%s, which is no heading of %s", name, match[2], target)
			}
			checked++
		}
	}
	if checked == 0 {
		t.Error("no link to a heading was found")
	}
}

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// prose leaves out a page's code, in which f[T](x) is no link and a # comment no heading.
func prose(page string) string { return codeBlock.ReplaceAllString(page, "") }

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
