package testkit

import (
	"fmt"
	"math/rand/v2"
)

// OrderValue returns an order in JSON, which compresses about as well as real ones.
func OrderValue(rng *rand.Rand, id int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"customer":"customer-%05d","status":"shipped","amount":%d.%02d,"quantity":%d,`+
		`"created":"2025-03-%02dT%02d:%02d:00Z","warehouse":"north-%d","note":"%016x"}`,
		id, rng.IntN(50000), rng.IntN(900), rng.IntN(100), rng.IntN(9), 1+rng.IntN(28), rng.IntN(24), rng.IntN(60), rng.IntN(20), rng.Uint64())
}
