package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// export returns what the command would write for a query.
func export(t *testing.T, im *Import, format render.Format, query string) []byte {
	t.Helper()
	var out bytes.Buffer
	result := run(t, im, query)
	defer result.Close()
	w, err := render.New(&out, result.Columns(), render.Options{Format: format})
	for err == nil {
		b, row, nextErr := result.Next(t.Context())
		if err = nextErr; err == nil {
			err = w.Write(b, row)
		}
	}
	if errors.Is(err, io.EOF) {
		err = w.Close()
	}
	if d, ok := w.(render.Discarder); ok {
		d.Discard()
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// consume reads a topic with a plain client, and describes its messages by partition, in order.
func consume(t *testing.T, kit *testkit.Kit, topic string, messages int) map[int32][]string {
	t.Helper()
	client, found := kit.NewClient(kgo.ConsumeTopics(topic)), map[int32][]string{}
	for messages > 0 {
		fetches := client.PollFetches(t.Context())
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		for _, r := range fetches.Records() {
			found[r.Partition] = append(found[r.Partition], fmt.Sprintf("%#v %#v %#v %d", r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli()))
			messages--
		}
	}
	return found
}

func oddRecords(topic string) (records []*kgo.Record) {
	odd := [][]byte{nil, {}, []byte("007"), []byte(`\x41`), {0xff, 0, '"', '\n'}}
	headers := []kgo.RecordHeader{{Key: "z", Value: nil}, {Key: "a", Value: []byte{}}, {Key: "z", Value: []byte{0xff}}, {Key: "", Value: []byte("é\x00")}}
	headers = append(headers, kgo.RecordHeader{Key: "not\xffUTF-8", Value: []byte("v")})
	for _, key := range odd {
		for _, value := range odd {
			n := len(records)
			records = append(records, &kgo.Record{
				Topic: topic, Partition: int32(n % 3), Key: key, Value: value, Headers: headers[:n%6],
				Timestamp: time.Now().Add(-time.Duration(n) * time.Minute),
			})
		}
	}
	return records
}

func TestARestoreGivesTheVeryMessages(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	source := importOn(t, kit, kit.Topic(3))
	records := oddRecords(source.Topic)
	kit.SendRecords(records...)
	want := fmt.Sprint(consume(t, kit, source.Topic, len(records)))
	for _, format := range []render.Format{render.JSONLines, render.JSON, render.CSV, render.Parquet} {
		topic := kit.Topic(3)
		im := &Import{Session: source.Session, Topic: "raw." + topic}
		err := im.Run(t.Context(), bytes.NewReader(export(t, source, format, "SELECT *, _headers FROM raw."+source.Topic)))
		if err != nil || im.Notices != nil {
			t.Fatalf("%s: %v, %q", format, err, im.Notices)
		}
		if got := fmt.Sprint(consume(t, kit, topic, len(records))); got != want {
			t.Errorf("%s gives\n%s\nwant\n%s", format, got, want)
		}
	}
}

func TestARestoreIntoOtherPartitions(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	var dump strings.Builder
	for n := range longRows {
		fmt.Fprintf(&dump, `{"_value":"%s","_partition":%d,"_key":null}`+"\n", strings.Repeat("AAAA", 50), n/(longRows-1)*3)
	}
	dump.WriteString(`{"_value":null,"_partition":0,"_key":"YQ=="}` + "\n")
	restore := func(partitions int, placing Placing) (*Import, error) {
		im := importOn(t, kit, "raw."+kit.Topic(partitions))
		im.Placing = placing
		return im, im.Run(t.Context(), io.NewSectionReader(strings.NewReader(dump.String()), 0, int64(dump.Len())))
	}
	if im, err := restore(2, ""); err == nil || !strings.Contains(err.Error(), "--partition key") || count(t, im, "true") != 0 {
		t.Errorf("too few partitions give %v", err)
	}
	if im, err := restore(5, ""); err != nil || len(im.Notices) != 1 || count(t, im, "_partition = 0") != longRows {
		t.Errorf("more partitions give %v, %q", err, im.Notices)
	}
	// Java's client puts the key "a" in partition 1 of 3.
	im, err := restore(3, ByKey)
	if err != nil || count(t, im, "_partition = 0 AND _key IS NULL") != longRows || count(t, im, "_partition = 1 AND _key IS NOT NULL") != 1 {
		t.Errorf("placing by key gives %v", err)
	}
}

func TestABadLineOfADumpIsNoTombstone(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	for line, want := range map[string]string{
		`{"_key":"YQ=="}`:                  "has no _value",
		`{"_value":"hello"}`:               "not a string in base64",
		`{"_value":1234}`:                  "not a string in base64",
		`{"_value":null,"_partition":-1}`:  "not a partition",
		`{"_value":null,"_partition":1}`:   "has only 1 partition",
		`{"_value":null,"_headers":"x=1"}`: "bad headers",

		`{"_value":null,"_timestamp":"2300-01-01"}`:          "after 2262",
		`{"_value":"` + strings.Repeat("AAAA", 1<<19) + `"}`: "too large",
	} {
		im := importOn(t, kit, "raw."+kit.Topic(1))
		err := im.Run(t.Context(), strings.NewReader(`{"_value":""}`+"\n"+line))
		if text := fmt.Sprint(err); !strings.Contains(text, "line 2") || !strings.Contains(text, want) || count(t, im, "true") != 1 {
			t.Errorf("%.80s gives %v", line, err)
		}
	}
}

func TestTimestampsPastTheRetentionGetANotice(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	for retention, notices := range map[string]int{"3600000": 1, "-1": 0} {
		im := importOn(t, kit, "raw."+kit.Topic(1, "retention.ms="+retention))
		err := im.Run(t.Context(), strings.NewReader(`{"_value":"","_timestamp":"2020-01-01T00:00:00Z"}`))
		if err != nil || len(im.Notices) != notices || slices.ContainsFunc(im.Notices, func(n string) bool { return !strings.Contains(n, "retention.ms") }) {
			t.Errorf("retention.ms=%s gives %v, %q", retention, err, im.Notices)
		}
	}
}
