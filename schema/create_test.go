package schema

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
)

func TestCreatedFileIsTheSampleAndGoesWithItsTopic(t *testing.T) {
	sample, err := os.ReadFile("../testdata/formats/schema-file-v1-created.json")
	if err != nil {
		t.Fatal(err)
	}
	location := t.TempDir()
	columns := []Column{{Name: "id", Type: batch.Bigint, Path: []string{"id"}, NotNull: true}}
	if err := Create(location, &File{Table: "refunds", DropWithTopic: true, Value: Part{Format: "JSON", Columns: columns}}); err != nil {
		t.Fatal(err)
	}
	if written, err := os.ReadFile(filepath.Join(location, "refunds.json")); err != nil || string(written) != string(sample) {
		t.Errorf("the file is %s, %v", written, err)
	}
	if err := RemoveWithTopic(location, "refunds"); err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(location); err != nil || len(left) > 0 {
		t.Errorf("Location has %v, %v", left, err)
	}
}
