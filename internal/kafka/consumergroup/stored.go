package consumergroup

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// AwaitCommits adds a group's commits to found. It waits for any transaction
// that is about to change one: starting from the older offset would repeat the
// rows that the transaction has written. The broker ends a dead worker's
// transaction when it times out, so that wait is no failure.
func AwaitCommits(ctx context.Context, c *kafka.Client, group string, tps []kafka.TP, found map[kafka.TP]kafka.Commit, notice func(string, ...any)) error {
	const worthTelling = 3 * time.Second
	began, told := time.Now(), false
	for wait := kafka.MinBackoff; ; wait = min(2*wait, kafka.MaxBackoff/2) {
		unstable, err := FetchCommits(ctx, c, group, tps, true, found)
		if err != nil || len(unstable) == 0 {
			return err
		}
		tps = unstable
		if !told && time.Since(began) > worthTelling {
			told = true
			notice("waiting for an open transaction that commits %s for group %q", kafka.NamePartitions(tps...), group)
		}
		if err := kafka.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// Stored reports whether the group has the commits of these serials, once no
// transaction is about to change them.
func Stored(ctx context.Context, c *kafka.Client, group string, commits map[kafka.TP]kafka.Commit) (bool, error) {
	found := map[kafka.TP]kafka.Commit{}
	if err := AwaitCommits(ctx, c, group, kafka.SortedTPs(commits), found, func(string, ...any) {}); err != nil {
		return false, err
	}
	for tp, commit := range commits {
		if found[tp].Serial != commit.Serial {
			return false, nil
		}
	}
	return true, nil
}

// FetchCommits adds a group's commits in the partitions to found.
// With stable it leaves out those where a transaction is pending.
func FetchCommits(ctx context.Context, c *kafka.Client, group string, tps []kafka.TP, stable bool, found map[kafka.TP]kafka.Commit) (unstable []kafka.TP, err error) {
	err = c.Retry(ctx, func(ctx context.Context) error {
		unstable = nil
		asked := kmsg.NewOffsetFetchRequestGroup()
		asked.Group = group
		for _, tp := range tps {
			if n := len(asked.Topics); n == 0 || asked.Topics[n-1].Topic != tp.Topic {
				asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: tp.Topic})
			}
			t := &asked.Topics[len(asked.Topics)-1]
			t.Partitions = append(t.Partitions, tp.Partition)
		}
		req := kmsg.NewPtrOffsetFetchRequest()
		req.Groups, req.RequireStable = []kmsg.OffsetFetchRequestGroup{asked}, stable
		resp, err := req.RequestWith(ctx, c.Raw)
		if err != nil {
			return err
		}
		if len(resp.Groups) != 1 {
			return fmt.Errorf("group %q: %w", group, kerr.CoordinatorNotAvailable)
		}
		commits, pending, err := readCommits(&resp.Groups[0], false)
		switch {
		case errors.Is(err, kerr.GroupIDNotFound):
			return nil
		case errors.Is(err, kerr.UnstableOffsetCommit):
			unstable = tps
			return nil
		}
		unstable = pending
		for _, commit := range commits {
			found[commit.TP] = commit
		}
		return err
	})
	return unstable, err
}

// readCommits takes one group's answer apart. With skipGone, a topic that no broker knows is no error.
func readCommits(answer *kmsg.OffsetFetchResponseGroup, skipGone bool) (commits []kafka.Commit, unstable []kafka.TP, err error) {
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return nil, nil, fmt.Errorf("group %q: %w", answer.Group, err)
	}
	for _, t := range answer.Topics {
		for _, p := range t.Partitions {
			tp := kafka.TP{Topic: t.Topic, Partition: p.Partition}
			switch err := kerr.ErrorForCode(p.ErrorCode); {
			case errors.Is(err, kerr.UnstableOffsetCommit):
				unstable = append(unstable, tp)
			case skipGone && kafka.RefusedWith(err, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition):
			case err != nil:
				return nil, nil, fmt.Errorf("group %q, %s: %w", answer.Group, kafka.NamePartitions(tp), err)
			case p.Offset >= 0:
				commit := decodeCommit(tp, p.Offset, *cmp.Or(p.Metadata, new("")))
				commit.Epoch = kafka.EpochOf(p.LeaderEpoch)
				commits = append(commits, commit)
			}
		}
	}
	return commits, unstable, nil
}

// Offsets returns all the commits of each group, without their lags. The broker
// leaves out those in topics that the user may not describe.
func Offsets(ctx context.Context, c *kafka.Client, groups []string) (map[string]kafka.GroupOffsets, error) {
	req := kmsg.NewPtrOffsetFetchRequest()
	for _, group := range groups {
		asked := kmsg.NewOffsetFetchRequestGroup()
		asked.Group = group
		req.Groups = append(req.Groups, asked)
	}
	began := time.Now()
	return kafka.AskGroups(ctx, c, groups, req, func(resp *kmsg.OffsetFetchResponse) (answers []kafka.GroupOffsets) {
		// franz-go looks up the names of the answer's topic ids, and also calls one unknown if that fails.
		lookedUp := c.FailureSince(began) == nil
		for _, told := range resp.Groups {
			commits, _, err := readCommits(&told, lookedUp)
			answer := kafka.GroupOffsets{Group: told.Group, Refusal: err}
			for _, commit := range commits {
				answer.Value = append(answer.Value, kafka.GroupOffset{TP: commit.TP, Offset: commit.Offset, Metadata: commit.Metadata})
			}
			answers = append(answers, answer)
		}
		return answers
	})
}

const (
	// Version 1 lacks the topic and its partitions.
	metadataVersion = 2
	metadataPrefix  = `{"kafkasql":`
)

// commitMetadata is stored with a commit. It repeats the offset, as a tool that
// moves a group, or copies it to another cluster, may keep the old metadata.
type commitMetadata struct {
	Version    int    `json:"kafkasql"`
	Offset     int64  `json:"offset"`
	TopicID    string `json:"topic_id,omitempty"` // as Kafka's tools print it
	Partitions int32  `json:"partitions"`
	Row        int64  `json:"row,omitempty"`
	Split      string `json:"split,omitempty"`
	Serial     int64  `json:"serial,omitempty"`
	Text       string `json:"text,omitempty"`
}

// encodeMetadata returns what Kafka stores beside the offset.
func encodeMetadata(c kafka.Commit) string {
	m := commitMetadata{Version: metadataVersion, Offset: c.Offset, Partitions: c.Origin.Partitions, Serial: c.Serial, Text: c.Metadata}
	if id := c.Origin.TopicID; id != (kafka.TopicID{}) {
		m.TopicID = base64.RawURLEncoding.EncodeToString(id[:])
	}
	if c.Resume.Row > 0 {
		m.Row, m.Split = c.Resume.Row, c.Resume.Fingerprint
	}
	// Numbers and strings always marshal.
	text, _ := json.Marshal(m)
	return string(text)
}

// decodeCommit reads a stored commit. Metadata that it does not know is
// someone's text, and the message is then read from its first row.
func decodeCommit(tp kafka.TP, offset int64, metadata string) kafka.Commit {
	c := kafka.Commit{TP: tp, Offset: offset, Metadata: metadata}
	var m commitMetadata
	if !strings.HasPrefix(metadata, metadataPrefix) || json.Unmarshal([]byte(metadata), &m) != nil || m.Version < 1 || m.Version > metadataVersion {
		return c
	}
	c.Metadata = m.Text
	if m.Offset != offset {
		return c
	}
	c.Origin.Partitions, c.Serial = max(m.Partitions, 0), m.Serial
	if id, err := base64.RawURLEncoding.DecodeString(m.TopicID); err == nil && len(id) == len(kafka.TopicID{}) {
		c.Origin.TopicID = kafka.TopicID(id)
	}
	if m.Row > 0 {
		c.Resume = kafka.Resume{Row: m.Row, Fingerprint: m.Split}
	}
	return c
}
