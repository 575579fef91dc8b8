package fetch

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// Hold gives several reads one window of each topic: the logs and the group's commits as
// the first read found them. A live read moves the ends on. Any goroutine may use it, and
// the zero value holds nothing yet.
type Hold struct {
	mu     sync.Mutex
	topics map[heldKey]*heldTopic
	// matches has the topics that each pattern matched at first.
	matches map[string][]string
	// began has, by group, the offset that reads from outside it first found in each partition,
	// or -1 for none. It outlasts Release.
	began map[string]map[kafka.TP]int64
}

// heldKey keeps the isolation levels apart, since each has its own ends.
type heldKey struct {
	topic  string
	stable bool
}

type heldTopic struct {
	id   kafka.TopicID
	logs map[int32]heldLog
	// commits has nil for a partition that a group had not committed.
	commits map[heldPlace]*kafka.Commit
}

type heldPlace struct {
	group     string
	partition int32
}

// heldLog is a partition's window. A start that is counted from the end goes by firstEnd.
type heldLog struct{ start, firstEnd, end int64 }

// Release forgets the topics that are not to be kept. Their next read finds a new window.
func (h *Hold) Release(keep func(topic string) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.topics, func(key heldKey, _ *heldTopic) bool { return !keep(key.topic) })
	maps.DeleteFunc(h.matches, func(_ string, topics []string) bool { return !slices.ContainsFunc(topics, keep) })
}

// Matches takes the topics that match a pattern now, and leaves out those that did not at first.
// A live read takes in new topics, and so does the read after it.
func (h *Hold) Matches(pattern string, now []string, live bool) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := h.matches[pattern]
	switch {
	case live:
		delete(h.matches, pattern)
	case len(first) > 0:
		return slices.DeleteFunc(now, func(topic string) bool {
			_, matched := slices.BinarySearch(first, topic)
			return !matched
		})
	case h.matches == nil:
		h.matches = map[string][]string{pattern: slices.Sorted(slices.Values(now))}
	default:
		h.matches[pattern] = slices.Sorted(slices.Values(now))
	}
	return now
}

// Extend takes in what a live read has reached.
func (h *Hold) Extend(reached []kafka.Commit, stable bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range reached {
		t := h.topics[heldKey{c.Topic, stable}]
		if t == nil {
			continue
		}
		log, known := t.logs[c.Partition]
		if !known {
			log.start = kafka.Unbounded
		}
		log.end = max(log.end, c.Offset)
		if c.Resume.Row > 0 {
			log.end = max(log.end, c.Offset+1)
		}
		t.logs[c.Partition] = log
	}
}

// logsOf takes the present extents of all the partitions of some topics, and returns their windows.
func (h *Hold) logsOf(leaders kafka.Leaders, extents map[kafka.TP]kafka.Extent, stable, live bool) (map[kafka.TP]heldLog, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	logs, isNew := make(map[kafka.TP]heldLog, len(extents)), map[string]bool{}
	for tp, e := range extents {
		t := h.topic(tp.Topic, stable)
		if len(t.logs) == 0 {
			t.id, isNew[tp.Topic] = leaders[tp].TopicID, true
		}
		if t.id.Differs(leaders[tp].TopicID) {
			return nil, deletedTopic(tp)
		}
		log, known := t.logs[tp.Partition]
		switch {
		case isNew[tp.Topic]:
			log = heldLog{e.Start, e.End, e.End}
		case !known: // a partition that was added later has nothing in the window
			log = heldLog{e.Start, e.Start, e.Start}
		}
		log.start = min(log.start, e.Start)
		if live {
			log.end = max(log.end, e.End)
		}
		t.logs[tp.Partition], logs[tp] = log, log
	}
	return logs, nil
}

// keepCommits replaces a group's present commits of some partitions by those first seen.
func (h *Hold) keepCommits(group string, tps []kafka.TP, stable bool, commits map[kafka.TP]kafka.Commit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, tp := range tps {
		held, place := h.topic(tp.Topic, stable).commits, heldPlace{group, tp.Partition}
		first, seen := held[place]
		now, committed := commits[tp]
		switch {
		case !seen && committed:
			held[place] = &now
		case first == nil:
			held[place] = nil
			delete(commits, tp)
		default:
			commits[tp] = *first
		}
		h.noteBeginning(group, tp, held[place])
	}
}

// noteBeginning needs h.mu.
func (h *Hold) noteBeginning(group string, tp kafka.TP, commit *kafka.Commit) {
	if h.began == nil {
		h.began = map[string]map[kafka.TP]int64{}
	}
	if h.began[group] == nil {
		h.began[group] = map[kafka.TP]int64{}
	}
	if _, noted := h.began[group][tp]; !noted {
		h.began[group][tp] = cmp.Or(commit, &kafka.Commit{Offset: -1}).Offset
	}
}

// TakeBeginnings returns the offsets at which reads have found each group since its last call.
func (h *Hold) TakeBeginnings() map[string]map[kafka.TP]int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	began := h.began
	h.began = nil
	return began
}

// topic needs h.mu.
func (h *Hold) topic(name string, stable bool) *heldTopic {
	key := heldKey{name, stable}
	if h.topics == nil {
		h.topics = map[heldKey]*heldTopic{}
	}
	if h.topics[key] == nil {
		h.topics[key] = &heldTopic{logs: map[int32]heldLog{}, commits: map[heldPlace]*kafka.Commit{}}
	}
	return h.topics[key]
}
