package jsonfmt

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// dottedObject has keys that spell each other's paths. Each value in it is a new number from next.
func dottedObject(rng *rand.Rand, depth int, next *int) string {
	keys := []string{"a", "b", "c", "a.b", "b.c", "a.b.c"}
	var members []string
	for _, k := range rng.Perm(len(keys))[:rng.IntN(4)] {
		value := "null"
		switch kind := rng.IntN(8); {
		case kind < 4 && depth < 2:
			value = dottedObject(rng, depth+1, next)
		case kind < 7:
			*next++
			value = fmt.Sprintf([]string{"%d", `"x%d"`, "[%d]"}[max(kind-4, 0)], *next)
		}
		members = append(members, fmt.Sprintf("%q:%s", keys[k], value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestAFileMayHaveDottedKeysBesideNestedOnes(t *testing.T) {
	const first = 1000
	for seed := range uint64(600) {
		rng, last := rand.New(rand.NewPCG(seed, 0)), first
		var lines strings.Builder
		for range 1 + rng.IntN(3) {
			lines.WriteString(dottedObject(rng, 0, &last) + "\n")
		}
		rows, err := partOf(emptyFile(format.Options{}), []byte(lines.String()), true)
		if err != nil {
			t.Fatalf("%s: %v", &lines, err)
		}
		var cells []byte
		for _, v := range rows.Batch.Cols {
			for row := range rows.Batch.Len {
				cells = append(v.Value(row).AppendText(cells), ' ')
			}
		}
		for n := first + 1; n <= last; n++ {
			if !strings.Contains(string(cells), fmt.Sprint(n)) {
				t.Fatalf("%s: no column has %d: %s", &lines, n, cells)
			}
		}
	}
}
