package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// TP names a partition.
type TP struct {
	Topic     string
	Partition int32
}

// CompareTPs orders by topic and then by partition.
func CompareTPs(a, b TP) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// SortedTPs returns the keys of m in order.
func SortedTPs[M ~map[TP]V, V any](m M) []TP { return slices.SortedFunc(maps.Keys(m), CompareTPs) }

// TopicsOf returns the partitions' topics, sorted and each once.
func TopicsOf(tps []TP) []string {
	topics := make([]string, len(tps))
	for i, tp := range tps {
		topics[i] = tp.Topic
	}
	return Union(topics)
}

// Union returns the names of all the lists, sorted and each once.
func Union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// NamePartitions names partitions for a message, and only the first few of many.
func NamePartitions(tps ...TP) string {
	const maxNamed = 8
	var names []string
	for _, tp := range slices.SortedFunc(slices.Values(tps), CompareTPs)[:min(len(tps), maxNamed)] {
		names = append(names, fmt.Sprintf("partition %d of %q", tp.Partition, tp.Topic))
	}
	if len(tps) > maxNamed {
		names = append(names, fmt.Sprint("and ", len(tps)-maxNamed, " more"))
	}
	return strings.Join(names, ", ")
}
