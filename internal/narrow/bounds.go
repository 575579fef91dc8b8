// Package narrow says which messages a statement's conditions can match, so
// that the rest need not be fetched.
package narrow

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Bounds hold every message that can match. They may hold more: the executor
// still applies the conditions.
type Bounds struct {
	// Topics and Partitions list what can match. Nil is everything, and an
	// empty list is nothing.
	Topics     []string
	Partitions []int32
	// PartitionTests are all passed by a partition that can match. Any goroutine may call them.
	PartitionTests []func(partition int32) bool
	// The ranges include both ends.
	MinPartition, MaxPartition int64
	MinOffset, MaxOffset       int64
	// MinTime is in Unix milliseconds. Times can be out of order, so there is
	// no upper bound.
	MinTime int64
	// Tests are passed by every row that is needed. Only a cache can use them.
	Tests []Test
}

// MaxListed is the longest list of topics or partitions that is worth searching.
const MaxListed = 4096

// All returns the bounds that hold every message.
func All() Bounds {
	return Bounds{MaxPartition: math.MaxInt64, MaxOffset: math.MaxInt64, MinTime: math.MinInt64}
}

// Nothing returns the bounds that hold no message.
func Nothing() Bounds {
	b := All()
	b.Partitions = []int32{}
	return b
}

// String says how the bounds differ from All.
func (b Bounds) String() string {
	var parts []string
	all := All()
	add := func(differs bool, format string, value any) {
		if differs {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add(b.Topics != nil, "topics %v", b.Topics)
	add(b.Partitions != nil, "partitions %v", b.Partitions)
	add(b.Partitions == nil && b.MinPartition != all.MinPartition, "partition >= %d", b.MinPartition)
	add(b.Partitions == nil && b.MaxPartition != all.MaxPartition, "partition <= %d", b.MaxPartition)
	add(b.MinOffset != all.MinOffset, "offset >= %d", b.MinOffset)
	add(b.MaxOffset != all.MaxOffset, "offset <= %d", b.MaxOffset)
	add(b.MinTime != all.MinTime, "time >= %s", time.UnixMilli(b.MinTime).UTC().Format(time.RFC3339Nano))
	return strings.Join(parts, ", ")
}

// KeepsTopic reports whether a message of the topic can match.
func (b Bounds) KeepsTopic(topic string) bool {
	return b.Topics == nil || slices.Contains(b.Topics, topic)
}

// Keeps reports whether a message of the partition can match.
func (b Bounds) Keeps(topic string, partition int32) bool {
	return b.KeepsTopic(topic) && (b.Partitions == nil || slices.Contains(b.Partitions, partition)) &&
		b.MinPartition <= int64(partition) && int64(partition) <= b.MaxPartition &&
		!slices.ContainsFunc(b.PartitionTests, func(passes func(int32) bool) bool { return !passes(partition) })
}

// isNothing reports bounds that plainly hold no message.
func (b Bounds) isNothing() bool {
	return b.Partitions != nil && len(b.Partitions) == 0 || b.MinPartition > b.MaxPartition || b.MinOffset > b.MaxOffset
}

// And returns the bounds of both conditions together.
func (b Bounds) And(o Bounds) Bounds {
	return Bounds{
		Topics: both(b.Topics, o.Topics), Partitions: both(b.Partitions, o.Partitions),
		MinPartition: max(b.MinPartition, o.MinPartition), MaxPartition: min(b.MaxPartition, o.MaxPartition),
		MinOffset: max(b.MinOffset, o.MinOffset), MaxOffset: min(b.MaxOffset, o.MaxOffset),
		MinTime: max(b.MinTime, o.MinTime), Tests: slices.Concat(b.Tests, o.Tests),
		PartitionTests: slices.Concat(b.PartitionTests, o.PartitionTests),
	}
}

// Or returns the bounds of either condition.
func (b Bounds) Or(o Bounds) Bounds {
	if b.isNothing() {
		return o
	}
	if o.isNothing() {
		return b
	}
	return Bounds{
		Topics: either(b.Topics, o.Topics), Partitions: either(b.Partitions, o.Partitions),
		MinPartition: min(b.MinPartition, o.MinPartition), MaxPartition: max(b.MaxPartition, o.MaxPartition),
		MinOffset: min(b.MinOffset, o.MinOffset), MaxOffset: max(b.MaxOffset, o.MaxOffset),
		MinTime: min(b.MinTime, o.MinTime),
	}
}

func both[T comparable](a, b []T) []T {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return slices.DeleteFunc(append([]T{}, a...), func(x T) bool { return !slices.Contains(b, x) })
}

func either[T any](a, b []T) []T {
	if a == nil || b == nil || len(a)+len(b) > MaxListed {
		return nil
	}
	return append(append([]T{}, a...), b...)
}
