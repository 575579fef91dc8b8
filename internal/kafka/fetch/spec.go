package fetch

import (
	"context"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/narrow"
)

// Window holds the options that say where a read starts and ends, and what it puts up with.
type Window struct {
	config.Window
	ResetToLatest   bool // start at the end where there is no commit
	Timeout         time.Duration
	MaxMessageBytes int64
}

// WindowOf returns the Window that a statement's properties ask for.
func WindowOf(cfg *config.Config) Window {
	return Window{Window: cfg.Window, ResetToLatest: cfg.ResetToLatest, Timeout: cfg.Timeout, MaxMessageBytes: cfg.MaxMessageBytes}
}

// ReadSpec says what to read.
type ReadSpec struct {
	Topics []string
	// TopicIDs are those of the topics that the statement was planned for.
	TopicIDs map[string]kafka.TopicID
	// Since, if set, is when the statement began. Any listing asked for after it will do.
	Since time.Time
	// Confirm, if set, has the last word on the topics, once they are listed.
	Confirm func() error
	// MoreTopics, if set, is polled during a live read. Topics that are new in
	// its answer are read from their beginning.
	MoreTopics func(context.Context) ([]string, error)
	Window     Window
	Memory     *memory.Account // charged for what is fetched ahead; may be nil

	Group string // whose commits to start from, or ""
	// Kept, if set, returns the commits, and the broker is not asked for them.
	Kept   func(context.Context) (map[kafka.TP]kafka.Commit, error)
	Member *consumergroup.Member     // nil reads every partition
	Staged map[kafka.TP]kafka.Commit // these count in place of the group's commits
	Bounds narrow.Bounds             // narrow.All() for none

	// Starts, from an earlier Reader, goes before StartFrom and all commits.
	Starts map[kafka.TP]kafka.Commit
	// Ends, the LogEnds of an earlier Plan, limits the read to those partitions
	// and ends. Spans names the very offsets. With either, nothing is waited for.
	Ends  map[kafka.TP]int64
	Spans map[kafka.TP]kafka.Span

	// Hold, if set, is the window that the read shares with other statements.
	Hold *Hold

	// Guide may be nil, and must be with ReadDuration or MaxMessages, which look at each message.
	Guide Guide

	WantRows int64 // a LIMIT, to size the first fetches, or 0
	Complete bool  // a part of the messages would give a wrong answer
	Notice   func(string)
}

// Range is what a read covers of one partition.
type Range struct {
	kafka.TP
	kafka.Span
	LogEnd int64 // the end before EndAt and Bounds
	Leader kafka.Leader
	// HalfRead says that the read has only the last rows of its first message.
	HalfRead bool
}

// MayCover reports whether the read takes in a partition of its topics, a Member's leases aside.
func (s *ReadSpec) MayCover(tp kafka.TP) bool {
	_, ended := s.Ends[tp]
	_, spanned := s.Spans[tp]
	return s.Bounds.Keeps(tp.Topic, tp.Partition) && (s.Window.Partitions == nil || slices.Contains(s.Window.Partitions, tp.Partition)) &&
		(s.Ends == nil || ended) && (s.Spans == nil || spanned)
}
