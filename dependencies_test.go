package kafkasql_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheDriverLinksNoHeavyPart(t *testing.T) {
	t.Parallel()
	linked, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(linked), "/kgo\n") {
		t.Fatalf("go list gave %v:\n%s", err, linked)
	}
	for path := range strings.Lines(string(linked)) {
		for _, heavy := range []string{"duckdb", "/kfake", "github.com/aws/", "gokrb5", "/kerberos", "/cobra", "/readline"} {
			if strings.Contains(path, heavy) {
				t.Errorf("the root package links %s", path)
			}
		}
	}
}
