package kafkasql_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// damagingConn changes every ~ in a run of them, wherever a read happens to end.
type damagingConn struct{ net.Conn }

func (c damagingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if at := bytes.Index(p[:n], []byte("~~~~~~~~")); at >= 0 {
		p[at] = '-'
	}
	return n, err
}

// unreadableAt100 returns a topic whose message 100 of 110 is in a batch that the
// database cannot read, for this cause.
func (r *rig) unreadableAt100(cause error, properties ...string) (string, *sql.DB) {
	topic := r.topicOf(numbered(0, 100)...)
	codec := kgo.NoCompression()
	if cause == kafkasql.ErrLimit { //nolint:errorlint // it is the kind itself
		codec, properties = kgo.GzipCompression(), append(properties, "MaxMessageBytes=16KiB")
	}
	bad := &kgo.Record{Topic: topic, Value: []byte(`{"n":100,"pad":"` + strings.Repeat("~", 20_000) + `"}`)}
	r.ok(r.NewClient(kgo.ProducerBatchCompression(codec)).ProduceSync(r.t.Context(), bad).FirstErr())
	r.Send(topic, 0, numbered(101, 110)...)

	cfg, err := kafkasql.ParseDSN(r.DSN(properties...))
	r.ok(err)
	cfg.Dialer = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return damagingConn{conn}, nil
	}
	connector, err := kafkasql.NewConnector(cfg)
	r.ok(err)
	db := sql.OpenDB(connector)
	r.t.Cleanup(func() { r.ok(db.Close()) })
	return topic, db
}

func forEachUnreadableBatch(t *testing.T, test func(r *rig, cause error)) {
	t.Parallel()
	t.Run("oversized", func(t *testing.T) { test(newRig(t), kafkasql.ErrLimit) })
	t.Run("damaged", func(t *testing.T) { test(newRig(t), nil) })
}

func TestTheRowsBeforeAnUnreadableBatchComeFirst(t *testing.T) {
	forEachUnreadableBatch(t, func(r *rig, cause error) {
		group, inGroup := r.group()
		topic, db := r.unreadableAt100(cause)
		for _, rest := range []string{"", " WITH (EndAt = '2100-01-01')", " WITH (MaxMessages = 105)", " WITH (AutoCommit = true, " + strings.Replace(inGroup, "=", " = '", 1) + "')"} {
			rows, err := testkit.TryRows(r.t.Context(), db, "SELECT n FROM "+topic+rest)
			if e := r.is(err, cause); len(rows) != 100 || e.Offset != 100 {
				r.t.Errorf("%s: %d rows, and then %v", rest, len(rows), err)
			}
		}
		if at := r.Committed(group, topic)[0]; at > 100 {
			r.t.Errorf("the group is at %d", at)
		}
		r.fails(db, "SELECT count(*) FROM "+topic, cause)
		r.want(db, "SELECT count(*) FROM "+topic+" WHERE _offset < 100", "100")
		r.want(db, "SELECT count(*) FROM "+topic+" WHERE _offset >= 101", "9")
	})
}

func TestACopyWritesTheRowsBeforeAnUnreadableBatch(t *testing.T) {
	forEachUnreadableBatch(t, func(r *rig, cause error) {
		group, inGroup := r.group()
		topic, db := r.unreadableAt100(cause, inGroup, "AutoCommit=true")
		target := r.Topic(1)
		r.fails(db, fmt.Sprintf("INSERT INTO %s SELECT n FROM %s", target, topic), cause, "the first 100 rows were written")
		r.stored(target, strings.Join(numbered(0, 100), " "))
		r.committed(group, topic, 100)
	})
}

func TestListenHandlesTheRowsBeforeAnUnreadableBatch(t *testing.T) {
	forEachUnreadableBatch(t, func(r *rig, cause error) {
		group, inGroup := r.group()
		topic, db := r.unreadableAt100(cause, inGroup)
		handled := 0
		err := kafkasql.Listen(r.t.Context(), db, "SELECT n FROM "+topic, kafkasql.ListenOptions{}, func(_ context.Context, b *kafkasql.Batch) error {
			handled += len(b.Rows)
			return nil
		})
		if r.is(err, cause); handled != 100 {
			r.t.Errorf("%d rows were handled", handled)
		}
		r.committed(group, topic, 100)
	})
}
