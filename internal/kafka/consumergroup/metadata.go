package consumergroup

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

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
