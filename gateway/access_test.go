//go:build cgo

package gateway

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

var everything = []string{".*"}

func TestLogin(t *testing.T) {
	t.Parallel()
	alice, bob := newUser(t, "alice", Read, everything, nil), newUser(t, "bob", Read, nil, nil)
	f := start(t, Options{Users: []User{alice, bob}})
	for _, wrong := range []string{"password=wrong", "user=nobody", "user=Alice"} {
		if _, err := f.dial(wrong); sqlState(err) != "28P01" {
			t.Errorf("%s: %v", wrong, err)
		}
	}
	if _, err := f.dial("nonsense=1"); sqlState(err) != "42704" {
		t.Errorf("an unknown setting: %v", err)
	}
	topic := f.numbers(1)
	a, b := f.client("max_protocol_version=3.2"), f.client("user=bob")
	b.want("SELECT n FROM "+topic, "ERROR 42P01, <I>") // no patterns, so no topics

	if err := f.server.SetUsers([]User{alice}); err != nil {
		t.Fatal(err)
	}
	b.expect("a removed user", b.replies(), "FATAL 57P01, closed")
	a.want("SELECT n FROM "+topic, "(n), 0, SELECT 1, <I>")
	if _, err := f.dial("user=bob"); sqlState(err) != "28P01" {
		t.Errorf("a removed user: %v", err)
	}
}

// exposed is a listener on loopback that claims to be on a network.
type exposed struct{ net.Listener }

func (exposed) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 5433} }

func expose(l net.Listener) net.Listener { return exposed{l} }

func TestOtherAddressesNeedUsersAndTLS(t *testing.T) {
	t.Parallel()
	kit, users := testkit.New(t), []User{newUser(t, "alice", Read, everything, nil)}
	certificate := testkit.NewAuthority(t).Issue(t, "gateway", "127.0.0.1").Certificate
	fixed := &tls.Config{Certificates: []tls.Certificate{certificate}}
	chosen := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &certificate, nil }}

	for flag, opts := range map[string]Options{"--users": {TLS: fixed, AllowPlaintext: true}, "--tls-cert": {Users: users}} {
		f := startOn(t, kit, opts, nil)
		l, err := f.server.Listen("127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		if err := f.server.Serve(expose(l)); !errors.Is(err, sqlerr.Permission) || !strings.Contains(err.Error(), flag) {
			t.Errorf("without %s: %v", flag, err)
		}
	}
	for _, config := range []*tls.Config{fixed, chosen} {
		f := startOn(t, kit, Options{Users: users, TLS: config}, expose)
		if _, err := f.dial(); sqlState(err) != "28000" {
			t.Errorf("without TLS: %v", err)
		}
		for _, binding := range []string{"require", "disable"} {
			f.client("sslmode=require channel_binding="+binding).want("SELECT 1 AS a", "(a), 1, SELECT 1, <I>")
		}
	}
	startOn(t, kit, Options{Users: users, AllowPlaintext: true}, expose).connect()
}

func TestRights(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Users: []User{
		newUser(t, "read", Read, everything, nil), newUser(t, "write", Write, everything, nil), newUser(t, "admin", Admin, everything, nil),
	}})
	topic, fresh := f.numbers(1), f.Name("fresh")
	for sql, allowed := range map[string]string{
		"SELECT n FROM " + topic + "; CALL CommitOffset()":                     "read write admin",
		"INSERT INTO " + topic + " (n) VALUES (1)":                             "write admin",
		"INSERT INTO " + topic + " (n) SELECT 1 UNION SELECT 2":                "write admin",
		"CALL ProduceMessage('" + topic + "', '{}')":                           "write admin",
		"CALL CreateTopic('" + fresh + "'); CALL DeleteTopic('" + fresh + "')": "admin",
	} {
		for _, user := range []string{"read", "write", "admin"} {
			c := f.client("user=" + user)
			got := c.query(sql)
			if ok := strings.Contains(allowed, user); ok && strings.Contains(got, "ERROR") || !ok && got != "ERROR 42501, <I>" {
				t.Errorf("%s as %s: %s: %s", sql, user, got, c.last.Message)
			}
		}
	}
}

func TestBrokersAddressesAndDeleteGroupNeedAdmin(t *testing.T) {
	t.Parallel()
	f := startOn(t, testkit.New(t), Options{Users: []User{
		newUser(t, "write", Write, everything, everything), newUser(t, "admin", Admin, everything, everything),
	}}, nil)
	const hosts = "SELECT count(Id) > 0 AS ids, count(Host) + count(Port) > 0 AS hosts FROM sys_brokers"
	f.client("user=admin").want(hosts, "(ids|hosts), t|t, SELECT 1, <I>")
	if got := f.client("user=write").query(hosts); !strings.Contains(got, "t|f") || !strings.Contains(got, "NOTICE") {
		t.Errorf("got %s", got)
	}
	f.client("user=write").want("CALL DeleteGroup('any')", "ERROR 42501, <I>")
}

func TestRestrictedUserReachesNothingElse(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	// Everything that is out of bounds has "secret" in it. Its names begin with allowed ones.
	mine, myGroup := kit.Topic(1), kit.Name("g")
	theirs, theirGroup := kit.NamedTopic(mine+"_secret", 1, "cleanup.policy=compact,delete"), myGroup+"_secret"
	kit.Send(mine, 0, `{"n":0}`)
	f := startOn(t, kit, Options{Users: []User{
		newUser(t, "alice", Admin, []string{mine}, []string{myGroup}), newUser(t, "root", Admin, everything, everything),
	}}, nil)
	root := f.client("user=root")
	root.want(`INSERT INTO `+theirs+` (_key, n, secret_field) VALUES ('k', 1, 'secret')`, "INSERT 0 1, <I>")
	root.want("SELECT secret_field FROM latest."+theirs, "(secret_field), secret, SELECT 1, <I>")
	for group, topic := range map[string]string{theirGroup: mine, myGroup: theirs} {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, 0, 1, -1)
		if err := kit.Admin.CommitAllOffsets(f.context(), group, offsets); err != nil {
			t.Fatal(err)
		}
	}
	names := strings.NewReplacer("MINE", mine, "THEIRS", theirs, "MY_GROUP", myGroup, "THEIR_GROUP", theirGroup)

	// These come first, as sys_queries would show alice the names that she typed.
	c := f.client()
	for _, sql := range []string{
		"SELECT _topic FROM MINE",
		"SHOW TABLES",
		"SELECT * FROM sys_tables",
		"SELECT * FROM sys_tablecolumns",
		"SELECT * FROM sys_partitions",
		"SELECT * FROM sys_topics",
		"SELECT * FROM sys_topic_configs",
		"SELECT * FROM sys_queries",
		"SELECT * FROM sys_tables t JOIN sys_partitions p ON t.TableName = p.Topic",
		"SELECT _topic, _json FROM topics(pattern => '.*')",
		"SELECT a._topic, a._json FROM topics(pattern => 'MINE.*') a JOIN MINE b ON true",
		"SELECT relname FROM pg_catalog.pg_class",
		"SELECT relname, attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid",
		"SELECT * FROM information_schema.tables",
		"SELECT * FROM information_schema.columns",
	} {
		if got := c.query(names.Replace(sql)); strings.Contains(got, "secret") || !strings.Contains(got, mine) {
			t.Errorf("%s: %s: %s", sql, got, c.last.Message)
		}
	}
	c.want("SELECT GroupId, Topic FROM sys_offsets", "(GroupId|Topic), SELECT 0, <I>")
	c.want("SELECT GroupId FROM sys_groups", "(GroupId), "+myGroup+", SELECT 1, <I>")
	kafkatest.NewProtocolMember(t, kit, myGroup, theirs)
	for _, sql := range []string{
		"SELECT * FROM sys_groups", "SELECT * FROM sys_members", "SELECT * FROM sys_offsets",
		"SELECT * FROM sys_groups WHERE GroupId = 'THEIR_GROUP'", "SELECT * FROM sys_offsets WHERE GroupId = 'THEIR_GROUP'",
		"SELECT * FROM sys_topics WHERE Topic = 'THEIRS'", "SELECT * FROM sys_topic_configs WHERE Topic = 'THEIRS'",
	} {
		if got := c.query(names.Replace(sql)); strings.Contains(got+c.last.Message, "secret") || strings.Contains(got, "ERROR") {
			t.Errorf("%s: %s: %s", sql, got, c.last.Message)
		}
	}

	for _, sql := range []string{
		"SELECT * FROM THEIRS",
		"SELECT * FROM public.THEIRS",
		"SELECT * FROM raw.THEIRS",
		"SELECT * FROM latest.THEIRS",
		"SELECT * FROM topics('MINE', 'THEIRS')",
		"SELECT * FROM MINE JOIN THEIRS USING (n)",
		"SELECT (SELECT max(n) FROM THEIRS)",
		"WITH x AS (SELECT * FROM raw.THEIRS) SELECT * FROM x",
		"DECLARE c CURSOR WITH HOLD FOR SELECT * FROM THEIRS",
		"DESCRIBE THEIRS",
		"EXPLAIN SELECT * FROM THEIRS",
		"INSERT INTO MINE (n) SELECT n FROM THEIRS",
		"INSERT INTO THEIRS (_key, n) VALUES ('k', 2)",
		"INSERT INTO raw.THEIRS (_key, _value) VALUES ('k', 'v')",
		"CALL ProduceMessage('THEIRS', '{}', 'k')",
		"CALL CommitOffset('THEIRS', 0, 0) WITH (ConsumerGroupId = 'MY_GROUP')",
		"CALL SeekOffset('THEIRS', 'Earliest') WITH (ConsumerGroupId = 'MY_GROUP')",
		"CALL SeekOffset(To => 'Earliest') WITH (ConsumerGroupId = 'MY_GROUP', Topic = 'THEIRS')",
		"CALL CreateTopic('THEIRS_2')",
		"CALL DeleteTopic('THEIRS')",
		"CALL DeleteGroup('THEIR_GROUP')",
		"SELECT * FROM MINE WITH (ConsumerGroupId = 'THEIR_GROUP')",
		"SELECT * FROM MINE a, MINE b WITH (ConsumerGroupId = 'THEIR_GROUP')",
		"SELECT * FROM MINE WITH (ConsumerGroupId = 'THEIR_GROUP', GroupType = Share)",
		"CALL CommitOffset('MINE', 0, 0) WITH (ConsumerGroupId = 'THEIR_GROUP')",
		"SET ConsumerGroupId = 'THEIR_GROUP'; CALL SeekOffset('MINE', 'Earliest')",
	} {
		if got := c.query(names.Replace(sql)); !strings.HasSuffix(got, "ERROR 42501, <I>") && got != "ERROR 42P01, <I>" {
			t.Errorf("%s: %s: %s", sql, got, c.last.Message)
		}
	}
	f.client("ConsumerGroupId="+theirGroup).want("SELECT n FROM "+mine, "ERROR 42501, <I>")

	c = f.client()
	c.query("SELECT * FROM " + mine + "_secre")
	if strings.Contains(c.last.Hint, "secret") {
		t.Errorf("a hint gives a name away: %s", c.last.Hint)
	}
	c.want("SELECT n FROM "+mine+" WITH (ConsumerGroupId = '"+myGroup+"')", "(n), 0, SELECT 1, <I>")
	root.want("SELECT count(*) FROM "+theirs, "(count), 1, SELECT 1, <I>")
	if a, b := kit.Committed(theirGroup, mine)[0], kit.Committed(myGroup, theirs)[0]; a != 1 || b != 1 {
		t.Errorf("offsets moved to %d and %d", a, b)
	}
}
