//go:build interop

package slowlink

import (
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// The message takes longer than Timeout and IdleTimeout, and costs one delivery.
func TestShareGroupWaitsForAnArrivingMessage(t *testing.T) {
	t.Parallel()
	const size = 900_000
	kit, link := testkit.Real(t), testkit.NewLink(t, 0)
	topic := fill(t, kit, 1, 1, size)
	share := []string{"GroupType=Share", "ConsumerGroupId=" + kit.Name("g")}
	testkit.Rows(t, open(t, kit.DSN(share...)), "CALL SeekOffset(?, 'Earliest')", topic)
	db := open(t, dsnOver(link, kit, append(share, "Timeout=6", "IdleTimeout=5")...))
	testkit.Rows(t, db, "SELECT n FROM "+topic+" LIMIT 0")
	link.SetRate(size / 8)
	wantRow(t, db, "SELECT n, _delivery_count FROM "+topic+" LIMIT 1", "0|1")
}
