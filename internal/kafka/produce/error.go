package produce

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// WriteError tells what became of each record of a write, by its index from 0.
type WriteError struct {
	Written []int
	Failed  []int // certainly not written, and safe to write again
	Unknown []int // sent or still queued, and never confirmed

	topic   string
	started time.Time
	cause   error
}

func (e *WriteError) Error() string {
	parts := []string{fmt.Sprintf("%d of %d rows written", len(e.Written), len(e.Written)+len(e.Failed)+len(e.Unknown))}
	if e.Failed != nil {
		parts = append(parts, "not written: "+rowRanges(e.Failed))
	}
	if e.Unknown != nil {
		parts = append(parts, "unknown: "+rowRanges(e.Unknown))
	}
	return strings.Join(parts, "; ")
}

// Unwrap returns why the first record that was not written is not.
func (e *WriteError) Unwrap() error { return e.cause }

// Is makes a write with unconfirmed records match sqlerr.OutcomeUnknown.
func (e *WriteError) Is(target error) bool {
	return e.Unknown != nil && target == error(sqlerr.OutcomeUnknown)
}

// rowRanges lists rising indexes as people count rows: "rows 1-3, 7".
func rowRanges(indexes []int) string {
	const maxRanges = 10
	var ranges []string
	for i := 0; i < len(indexes); i++ {
		if len(ranges) == maxRanges {
			ranges = append(ranges, fmt.Sprintf("and %d more", len(indexes)-i))
			break
		}
		first, text := i, fmt.Sprint(indexes[i]+1)
		for i+1 < len(indexes) && indexes[i+1] == indexes[i]+1 {
			i++
		}
		if i > first {
			text += fmt.Sprint("-", indexes[i]+1)
		}
		ranges = append(ranges, text)
	}
	if len(indexes) == 1 {
		return "row " + ranges[0]
	}
	return "rows " + strings.Join(ranges, ", ")
}

// refusals are the answers that a broker gives before it appends a batch.
var refusals = []*kerr.Error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.CorruptMessage,
	kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.PolicyViolation,
	kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidTopicException,
	kerr.NotEnoughReplicas, kerr.NotLeaderForPartition, kerr.InvalidRequiredAcks,
	kerr.UnsupportedCompressionType, kerr.UnsupportedForMessageFormat,
}

// refusedUnwritten reports whether the attempt that ended in err wrote nothing,
// given that no reply was lost.
func refusedUnwritten(err error) bool {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return slices.Contains(refusals, refusal)
	}
	return kafka.DialFailed(err) || errors.Is(err, kgo.ErrRecordRetries)
}

// explainCause returns the cause as one of our errors, or a context's.
func (e *WriteError) explainCause(c *kafka.Client) error {
	failure := c.FailureSince(e.started)
	if errors.Is(e.cause, kgo.ErrRecordRetries) {
		if kafka.LoginFailed(failure) {
			return c.ExplainOn(e.topic, failure)
		}
		return sqlerr.Connection.New("the connection to the partition's leader failed, or the leader moved").In(e.topic, -1, -1).
			WithHint("only with Acks=All can a write be tried again without the risk of a duplicate")
	}
	err := c.ExplainOn(e.topic, e.cause)
	if kafka.ContextEnded(err) {
		return err
	}
	explained := sqlerr.From(err, sqlerr.Broker)
	switch {
	case errors.Is(err, sqlerr.Timeout) && failure != nil:
		why := sqlerr.From(c.Explain(failure), sqlerr.Connection)
		explained.Message += ": " + why.Message
		if errors.Is(why, sqlerr.Authentication) {
			explained.Hint = why.Hint
		}
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		explained.Hint = "raise the topic's max.message.bytes, or keep batches below it with max.request.size in ProducerProperties"
	case errors.Is(err, kerr.InvalidRecord):
		explained.Hint = "if the topic is compacted, give every row a _key"
	case errors.Is(err, kerr.InvalidTimestamp):
		explained.Hint = "keep _timestamp within the topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms"
	}
	return explained
}

// explain returns the error for the user, which wraps e.
func (e *WriteError) explain(c *kafka.Client) error {
	e.cause = e.explainCause(c)
	cause := sqlerr.From(e.cause, sqlerr.Canceled)
	err := sqlerr.Write.New("%s (%w)", cause.Message, e).In(e.topic, -1, -1)
	err.Hint = cause.Hint
	switch {
	case e.Unknown != nil:
		err.Code = "08007"
		err.Hint = strings.TrimPrefix(cause.Hint+"; look for the unknown rows in the topic before writing them again", "; ")
	case e.Written == nil:
		err.Code = cause.Code
	}
	return err
}
