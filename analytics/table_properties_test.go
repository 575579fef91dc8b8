//go:build cgo

package analytics

import (
	"fmt"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestEachTableHasItsOwnProperties(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	topic := kit.Topic(1)
	kit.Send(topic, 0, `{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":4}`)
	db := open(t, "kafka", kit.DSN())
	for query, want := range map[string]string{
		"SELECT a.n, b.n FROM %s a, topics('%[1]s', StartFrom => -1) b ORDER BY 1 WITH (EndAt = 4, StartFrom = 2)":                   "3|4 4|4",
		"SELECT a.n, b.n FROM topics('%s', EndAt => 1) a, topics('%[1]s', StartFrom => 3, IsolationLevel => ReadUncommitted) b":      "1|4",
		"SELECT n, message FROM %s a JOIN topics('%[1]s', TypeDetectionScheme => MessageOnly) b USING (_offset) WHERE a._offset = 1": `2|{"n":2}`,
		"SELECT a.n / 2, b.n / 2 FROM %s a JOIN topics('%[1]s', Columns => 'n DOUBLE') b USING (_offset) WHERE a.n = 3":              "1|1.5",
	} {
		wantRows(t, db, fmt.Sprintf(query, topic), want)
	}
}
