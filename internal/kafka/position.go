package kafka

import "math"

// Resume is a place inside a bulk message. The zero value is its start.
type Resume struct {
	Row         int64  // the next row to read
	Fingerprint string // of the settings that split the message into rows
}

// Lease names one unbroken ownership of a partition by a Member. It is 0
// without a Member.
type Lease uint64

// TopicID tells a topic from earlier ones of its name. It is zero on brokers
// before Kafka 2.8.
type TopicID [16]byte

// Differs reports that both ids are known and are not the same.
func (id TopicID) Differs(other TopicID) bool {
	return id != other && id != TopicID{} && other != TopicID{}
}

// Origin is the topic that a position belongs to. Its zero value is unknown.
type Origin struct {
	TopicID TopicID
	// Partitions is how many the topic had when the group began to read it, plus
	// those after them that have a commit. Any further one without a commit was
	// added later, and so is read from its beginning.
	Partitions int32
}

// Epoch is a leader epoch plus one, so that zero is unknown.
type Epoch int32

// EpochOf converts a leader epoch as the protocol has it, with -1 for unknown.
func EpochOf(leaderEpoch int32) Epoch { return Epoch(max(leaderEpoch, -1) + 1) }

// OnWire is the inverse of EpochOf.
func (e Epoch) OnWire() int32 { return int32(e) - 1 }

// Commit is the place where a group goes on reading a partition.
type Commit struct {
	TP
	Origin Origin
	Offset int64
	Resume Resume
	// Epoch is one in which the log reached Offset. A log that does not reach it
	// in that epoch any more has been cut back.
	Epoch    Epoch
	Metadata string // the user's own text
	Lease    Lease
	// Rewinds counts the times that the read went back, as the log was cut.
	Rewinds int32
	// Serial, if not zero, tells the stored commit from others of this position.
	Serial int64
}

// GroupOffset is a group's place in a partition.
type GroupOffset struct {
	TP
	Offset, Lag int64
	Metadata    string // the user's own text
}

// GroupOffsets is a coordinator's answer with the places of one group.
type GroupOffsets = GroupAnswer[[]GroupOffset]

// Span is the offsets [From, To).
type Span struct{ From, To int64 }

// Unbounded is the offset or time of a limit that is not set.
const Unbounded = math.MaxInt64
