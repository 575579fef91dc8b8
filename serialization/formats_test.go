package serialization

import (
	"slices"
	"testing"

	"github.com/kafkasql/kafkasql/schema"
)

func TestEveryFormatIsNamedAndImplemented(t *testing.T) {
	implemented := []string{auto}
	for _, e := range formats {
		implemented = append(implemented, e.name)
	}
	slices.Sort(implemented)
	if named := slices.Sorted(slices.Values(schema.Formats)); !slices.Equal(implemented, named) {
		t.Errorf("schema.Formats has %v, and formats.go %v", named, implemented)
	}
}
