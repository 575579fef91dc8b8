package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const driftPartitions = 3

// valueKinds each write one kind of JSON value for a small number. "" leaves the field out.
var valueKinds = []func(n int) string{
	func(int) string { return "" },
	func(int) string { return "null" },
	func(n int) string { return fmt.Sprint(n) },
	func(n int) string { return fmt.Sprintf("%d.25", n) },
	func(n int) string { return fmt.Sprintf("1234567890123456789%d", n+10) },
	func(n int) string { return fmt.Sprint(n%2 == 0) },
	func(n int) string { return fmt.Sprintf(`"w%d"`, n) },
	func(n int) string { return fmt.Sprintf(`"2026-01-%02d"`, n%28+1) },
	func(n int) string { return fmt.Sprintf(`"2026-01-02T03:04:%02dZ"`, n) },
	func(n int) string { return fmt.Sprintf("[%d]", n) },
	func(n int) string { return fmt.Sprintf(`{"x":%d}`, n) },
	func(n int) string { return fmt.Sprintf(`{"x":%d.5,"y":"w%[1]d"}`, n) },
}

// numberKinds is how many of valueKinds leave a column a number.
const numberKinds = 5

// driftingMessages returns each partition's messages. All have a unique id. The fields a
// and b are numbers, if they are there at all, and c, d and o.e may be anything.
func driftingMessages(random *rand.Rand) (partitions [driftPartitions][]string) {
	const perPartition = 20
	const total = driftPartitions * perPartition
	a, b := driftingField(random, total, numberKinds), driftingField(random, total, numberKinds)
	c, d := driftingField(random, total, len(valueKinds)), driftingField(random, total, len(valueKinds))
	e := driftingField(random, total, len(valueKinds))
	for id := range total {
		inner := ""
		if e[id] != "" {
			inner = object("e", e[id])
		}
		message := object("id", fmt.Sprint(id), "a", a[id], "b", b[id], "c", c[id], "d", d[id], "o", inner)
		partitions[id/perPartition] = append(partitions[id/perPartition], message)
	}
	return partitions
}

// driftingField returns values of one kind, with a few stretches of others.
func driftingField(random *rand.Rand, total, kinds int) []string {
	values := make([]string, total)
	from, to := 0, total
	for range 2 + random.IntN(3) {
		kind := valueKinds[random.IntN(kinds)]
		for i := from; i < to; i++ {
			values[i] = kind(random.IntN(50))
		}
		from = random.IntN(total)
		to = min(total, from+1+random.IntN(8))
	}
	return values
}

func object(namesAndValues ...string) string {
	var members []string
	for i := 0; i < len(namesAndValues); i += 2 {
		if value := namesAndValues[i+1]; value != "" {
			members = append(members, fmt.Sprintf("%q:%s", namesAndValues[i], value))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}
