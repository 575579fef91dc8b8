package kerberos

import (
	"bytes"
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/twmb/franz-go/pkg/sasl"
	gssapi "github.com/twmb/franz-go/pkg/sasl/kerberos"
	"golang.org/x/sync/semaphore"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func init() { login.Imported[config.AuthKerberos] = newMechanism }

// mechanism logs all of one database's connections in. They share tickets, so the
// KDC is asked once for each broker, and not for each connection.
type mechanism struct {
	alive    context.Context // ends when the database is closed
	conf     *krb5Conf
	service  string
	user     string // with its realm, if that is known
	path     string // of the keytab, or else of the ticket cache
	isKeytab bool

	// turn guards the rest. gokrb5's client is not safe for concurrent use.
	turn      *semaphore.Weighted
	client    *client.Client // nil before the first login
	principal string         // who first logged in
	file      []byte         // what client was made from
	until     time.Time      // when client needs a new ticket
	refusal   refusal
	brokenAt  time.Time // when the file was found unusable, if it still is
}

func newMechanism(alive context.Context, cfg *config.Config) (sasl.Mechanism, error) {
	conf, err := loadKrb5Conf(cfg.Kerberos.ConfigFile)
	if err != nil {
		return nil, err
	}
	m := &mechanism{
		alive: alive, conf: conf, service: cfg.Kerberos.Service, user: cfg.User, turn: semaphore.NewWeighted(1),
		path: strings.TrimPrefix(cfg.Kerberos.Keytab, "FILE:"), isKeytab: cfg.Kerberos.Keytab != "",
	}
	if realm := conf.defaults["default_realm"]; m.user != "" && realm != "" && !strings.Contains(m.user, "@") {
		m.user += "@" + realm
	}
	if !m.isKeytab {
		if m.path, err = cachePath(cfg.Kerberos.TicketCache, conf); err != nil {
			return nil, err
		}
	}
	context.AfterFunc(alive, func() {
		_ = m.turn.Acquire(context.Background(), 1)
		m.endTurn()
	})
	return m, nil
}

// endTurn keeps no client once the database is closed, though a member that is
// leaving its group may still log in.
func (m *mechanism) endTurn() {
	if m.alive.Err() != nil {
		m.dropClient()
	}
	m.turn.Release(1)
}

// dropClient stops the goroutines by which gokrb5 renews its tickets for other realms.
func (m *mechanism) dropClient() {
	if m.client != nil {
		m.client.Destroy()
	}
	m.client, m.until = nil, time.Time{}
}

func (*mechanism) Name() string { return "GSSAPI" }

func (m *mechanism) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	if err := m.turn.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer m.endTurn()
	if err := m.refresh(); err != nil {
		return nil, nil, err
	}
	m.brokenAt = time.Time{}
	host, _, _ := net.SplitHostPort(address)
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	session, first, err := gssapi.Auth{Client: m.client, Service: m.service}.AsMechanism().Authenticate(ctx, host)
	if err != nil {
		return nil, nil, m.explain(err, m.principal, m.service+"/"+host)
	}
	return session, first, nil
}

// refresh replaces the client if its file has changed or its ticket is running out.
func (m *mechanism) refresh() error {
	what, tickets, hint := "the Kerberos ticket cache", m.fromCache, m.howToLogIn()
	if m.isKeytab {
		what, tickets, hint = "KerberosKeytabFile", m.fromKeytab, "check the path, and that this user may read it"
	}
	file, err := config.ReadFile(what, m.path)
	if err != nil {
		return m.unusable(sqlerr.Authentication.New("%s", sqlerr.From(err, sqlerr.File).Message).WithHint("%s", hint))
	}
	if bytes.Equal(file, m.file) && login.Now().Before(m.until) {
		return nil
	}
	cache, until, err := tickets(file)
	if err != nil {
		return err
	}
	fresh, err := client.NewFromCCache(cache, m.conf.forLibrary())
	if err != nil {
		return m.explain(err, principalOf(cache), "")
	}
	m.dropClient()
	m.client, m.principal, m.file, m.until = fresh, principalOf(cache), file, until
	return nil
}

// timeToReplace is how long a keytab or a ticket cache may be missing or half written.
const timeToReplace = 500 * time.Millisecond

func (m *mechanism) unusable(problem *sqlerr.Error) error {
	if m.brokenAt.IsZero() {
		m.brokenAt = time.Now()
	}
	return &login.Failure{Explained: problem, MayPass: time.Since(m.brokenAt) < timeToReplace}
}

// choose picks who logs in from the principals that the file has.
func (m *mechanism) choose(found []string) (string, error) {
	matching := slices.DeleteFunc(slices.Clone(found), func(principal string) bool {
		if m.principal != "" {
			return principal != m.principal
		}
		return m.user != "" && principal != m.user && !strings.HasPrefix(principal, m.user+"@")
	})
	if len(matching) == 1 {
		return matching[0], nil
	}
	problem := sqlerr.Authentication.New("%s is for %.500s", m.path, strings.Join(found, ", "))
	switch {
	case len(matching) > 1:
		problem.Hint = "set User to the one that logs in"
	case m.principal != "":
		problem.Message += ", but this program logged in as " + m.principal
		problem.Hint = "put that principal back, or start the program again"
	default:
		problem.Message += ", not for " + m.user
		problem.Hint = "correct User, or get a keytab or a ticket for it"
	}
	return "", &login.Failure{Explained: problem}
}

// parseSafely is for gokrb5's parsers, which panic on a file that is cut short.
func parseSafely(parse func([]byte) error, data []byte) (err error) {
	defer sqlerr.Recover(&err)
	return parse(slices.Clip(data))
}
