package gateway

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/kafkasql/kafkasql/gateway/internal/settings"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// maxLoginBytes keeps a stranger from making us allocate much.
	maxLoginBytes = 4096
	// version begins as PostgreSQL's does, since clients parse it.
	version = "PostgreSQL " + settings.Version + " (kafkasql)"
)

var levels = map[Rights]engine.Level{Read: engine.Read, Write: engine.Write, Admin: engine.Admin}

// login takes a new connection as far as its first ReadyForQuery.
func (c *conn) login(needTLS bool) error {
	defer func() { <-c.server.loggingIn }()
	socket := c.socket
	_ = socket.SetReadDeadline(deadline(c.server.opts.Limits.Login))
	defer context.AfterFunc(c.server.draining, func() { socket.Close() })()

	startup, err := c.negotiate()
	if err != nil {
		return err
	}
	name := startup.Parameters["user"]
	c.log = c.log.With("user", name)
	if _, encrypted := c.socket.(*tls.Conn); needTLS && !encrypted {
		return sqlerr.Authentication.New("this gateway requires TLS").WithCode("28000").WithHint("connect with sslmode=verify-full")
	}
	if name == "" {
		return sqlerr.Authentication.New("the client gave no user name").WithCode("28000")
	}
	c.user, err = c.authenticate(name)
	if err != nil {
		return err
	}
	_ = socket.SetReadDeadline(time.Time{})

	c.key = randomBytes(4)
	if startup.ProtocolVersion == pgproto3.ProtocolVersion32 {
		c.key = randomBytes(32)
	}
	if err := c.server.register(c); err != nil {
		return err
	}
	c.log = c.log.With("pid", c.pid)
	c.send(&pgproto3.AuthenticationOk{})
	if err := c.openSession(startup.Parameters); err != nil {
		return err
	}
	c.send(&pgproto3.BackendKeyData{ProcessID: c.pid, SecretKey: c.key})
	c.server.metrics.logins.WithLabelValues("accepted").Inc()
	c.log.Info("logged in", "application", startup.Parameters["application_name"])
	return nil
}

// authenticate runs SCRAM. An unknown name goes through the same steps as a
// wrong password, so that it does not show who exists.
func (c *conn) authenticate(name string) (User, error) {
	user, known := c.server.findUser(name)
	if known && user.Verifier == "" {
		return user, nil
	}
	stored, _ := parseVerifier(user.Verifier)
	if !known {
		salt := hmac.New(sha256.New, c.server.secret)
		salt.Write([]byte(name))
		stored = scram.StoredCredentials{
			KeyFactors: scram.KeyFactors{Salt: string(salt.Sum(nil)[:saltSize]), Iters: scramIterations},
			StoredKey:  randomBytes(sha256.Size), ServerKey: randomBytes(sha256.Size),
		}
	}
	// PostgreSQL ignores the name within SCRAM, and clients leave it empty.
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return stored, nil })
	if err != nil {
		return User{}, err
	}
	mechanisms, conversation := []string{"SCRAM-SHA-256"}, server.NewConversation()
	if binding, ok := c.channelBinding(); ok {
		mechanisms = []string{"SCRAM-SHA-256-PLUS", "SCRAM-SHA-256"}
		conversation = server.NewConversationWithChannelBinding(binding)
	}

	var first pgproto3.SASLInitialResponse
	if err := c.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: mechanisms}, &first); err != nil {
		return User{}, err
	}
	if !slices.Contains(mechanisms, first.AuthMechanism) {
		return User{}, violation("the mechanism %.40q was not offered", first.AuthMechanism)
	}
	challenge, err := conversation.Step(string(first.Data))
	if err != nil {
		return User{}, violation("SCRAM failed: %w", err)
	}
	var final pgproto3.SASLResponse
	if err := c.ask(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, &final); err != nil {
		return User{}, err
	}
	signature, err := conversation.Step(string(final.Data))
	if err != nil || !conversation.Valid() || !known {
		return User{}, sqlerr.Authentication.New("password authentication failed for user %.80q", name)
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	return user, nil
}

func (c *conn) ask(question pgproto3.BackendMessage, answer pgproto3.FrontendMessage) error {
	c.send(question)
	if err := c.flush(); err != nil {
		return err
	}
	f := readFrame(c.socket, maxLoginBytes, readBody)
	switch {
	case f.err != nil:
		return loginError(f.err)
	case f.kind == terminateMessage:
		return errGone
	case f.kind != 'p' || answer.Decode(f.body) != nil:
		return violation("a SCRAM message was expected")
	}
	return nil
}

// watchCertificate notes which certificate a handshake shows, where it can tell.
func (c *conn) watchCertificate(config *tls.Config) *tls.Config {
	choose := config.GetCertificate
	switch {
	case config.GetConfigForClient != nil:
	case choose != nil:
		config = config.Clone()
		config.SessionTicketsDisabled = true // a resumed handshake shows none
		config.GetCertificate = func(hello *tls.ClientHelloInfo) (_ *tls.Certificate, err error) {
			c.certificate, err = choose(hello)
			return c.certificate, err
		}
	case len(config.Certificates) == 1:
		c.certificate = &config.Certificates[0]
	}
	return config
}

// channelBinding ties a login to the certificate, so that nobody can relay it.
func (c *conn) channelBinding() (scram.ChannelBinding, bool) {
	if c.certificate == nil {
		return scram.ChannelBinding{}, false
	}
	leaf, err := x509.ParseCertificate(c.certificate.Certificate[0])
	if err != nil || leaf.SignatureAlgorithm == x509.PureEd25519 { // Ed25519 names no hash to bind with
		return scram.ChannelBinding{}, false
	}
	binding, err := scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}})
	return binding, err == nil
}

func (c *conn) openSession(parameters map[string]string) error {
	access := &engine.Access{User: c.user.Name, Level: levels[c.user.Rights]}
	if c.server.opts.Users != nil {
		// Never nil, which would allow everything.
		access.Topics, access.Groups = append([]string{}, c.user.Topics...), append([]string{}, c.user.Groups...)
	}
	initial := settings.For(c.user.Name)
	c.settings.Store(&initial)
	c.session = c.server.db.NewSession(engine.SessionOptions{
		Access: access, Notice: c.notices.add, OnLive: c.noteLive, Admit: c.admit, Budget: c.server.budget,
		Client: &bridge.Client{
			User: c.user.Name, Database: cmp.Or(parameters["database"], c.user.Name), Version: version, PID: int32(c.pid),
			Set: c.deferSet,
			Settings: func() map[string]string {
				all := map[string]string{}
				for name, value := range c.settings.Load().All() {
					all[strings.ToLower(name)] = value
				}
				return all
			},
		},
	})

	assignments, err := settings.ParseOptions(parameters["options"])
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if name != "user" && name != "database" && name != "options" {
			assignments = append(assignments, settings.Assignment{Name: name, Value: parameters[name]})
		}
	}
	values := initial
	for _, a := range assignments {
		values, err = values.Set(settings.Startup, a.Name, a.Value)
		if err != nil {
			return err
		}
	}
	return c.adopt(values)
}
