package consumergroup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func metadataSample(t *testing.T, version string) string {
	t.Helper()
	sample, err := os.ReadFile(filepath.Join(testkit.Root(), "testdata", "formats", "commit-metadata-"+version+".json"))
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(sample))
}

func TestEveryVersionOfCommitMetadataOpens(t *testing.T) {
	want := kafka.Commit{Offset: 41, Resume: kafka.Resume{Row: 7, Fingerprint: "5f3a9c01"}, Metadata: "nightly run"}
	if got := decodeCommit(kafka.TP{}, 41, metadataSample(t, "v1")); got != want {
		t.Errorf("version 1 is read as %+v", got)
	}
	want.Origin, want.Serial = kafka.Origin{TopicID: kafka.TopicID{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, Partitions: 6}, 3
	stored := metadataSample(t, "v2")
	if got := decodeCommit(kafka.TP{}, 41, stored); got != want || encodeMetadata(want) != stored {
		t.Errorf("read %+v, wrote %s", got, encodeMetadata(want))
	}
	if got := decodeCommit(kafka.TP{}, 40, stored); got != (kafka.Commit{Offset: 40, Metadata: "nightly run"}) {
		t.Errorf("a moved offset is read as %+v", got)
	}
	later := strings.Replace(stored, ":2,", ":3,", 1)
	if got := decodeCommit(kafka.TP{}, 41, later); got != (kafka.Commit{Offset: 41, Metadata: later}) {
		t.Errorf("a later version is read as %+v", got)
	}
}

func TestTheTextOfACommitComesBack(t *testing.T) {
	for _, text := range []string{"", "plain", metadataSample(t, "v2"), metadataPrefix} {
		c := kafka.Commit{Offset: 41, Metadata: text}
		if got := decodeCommit(kafka.TP{}, 41, encodeMetadata(c)); got != c {
			t.Errorf("%q came back as %+v", text, got)
		}
	}
	// Version 1 stored the text bare, as other clients do.
	if got := decodeCommit(kafka.TP{}, 41, "plain"); got != (kafka.Commit{Offset: 41, Metadata: "plain"}) {
		t.Errorf("bare text is read as %+v", got)
	}
}
