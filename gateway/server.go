package gateway

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/seam"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// maxLoggingIn bounds the connections that have not logged in yet. They are
// counted apart, so that a full server still takes cancel requests.
const maxLoggingIn = 256

// Server is a gateway to one cluster. It is safe for concurrent use.
type Server struct {
	db      *engine.DB
	opts    Options
	log     *slog.Logger
	metrics *metrics
	secret  []byte // makes up the salts of users who do not exist
	// verifier is that of Options.Password, or "".
	verifier string
	// unlisted, if set, replaces Write as everyone's rights where there are no users.
	unlisted Rights

	loggingIn chan struct{}
	rerunning chan struct{} // held by the one query that runs again after giving way
	turns     *turns
	budget    *memory.Budget
	prepared  atomic.Int64 // the bytes of all named statements
	copyDisk  produce.Disk

	draining context.Context // ends when Shutdown begins
	drain    context.CancelFunc
	alive    context.Context // ends when Shutdown's patience does
	kill     context.CancelCauseFunc
	running  sync.WaitGroup

	mu      sync.Mutex
	users   []User
	clients map[uint32]*conn // those logged in, by process id
	lastPID uint32
}

// New returns a server for a cluster. It does not connect to it yet.
func New(cluster kafkasql.Config, opts Options) (*Server, error) {
	var properties []config.Setting
	for name, value := range cluster.Properties {
		properties = append(properties, config.Setting{Name: name, Value: value})
	}
	cfg, err := config.Build(properties)
	if err != nil {
		return nil, err
	}
	return newServer(cfg, opts, kafka.Extras{
		TLS: cluster.TLS, Dialer: cluster.Dialer, SASL: cluster.SASL, Hooks: cluster.Hooks, Logger: cluster.Logger,
	})
}

func init() {
	seam.NewGateway = func(cfg config.Config, opts Options, unlisted Rights) (*Server, error) {
		s, err := newServer(cfg, opts, kafka.Extras{})
		if err == nil {
			s.unlisted = unlisted
		}
		return s, err
	}
}

func newServer(cfg config.Config, opts Options, extras kafka.Extras) (_ *Server, err error) {
	if bridge.NewExecutor == nil {
		return nil, sqlerr.Unsupported.New("the gateway cannot start, because this program was built without cgo").
			WithHint("PostgreSQL's clients read a catalog that runs on DuckDB: build with CGO_ENABLED=1 and a C compiler")
	}
	if cfg.AutoCommit || cfg.ImplicitAcks {
		return nil, sqlerr.InvalidArgument.New("the gateway cannot use AutoCommit or AcknowledgementMode=Implicit").
			WithHint("it cannot tell which rows a client has handled, so clients CALL CommitOffset() or Acknowledge()")
	}
	if err := checkUsers(opts.Users); err != nil {
		return nil, err
	}
	opts.Limits, err = withDefaults(opts.Limits)
	if err != nil {
		return nil, err
	}
	verifier, err := opts.verifier()
	if err != nil {
		return nil, err
	}
	if opts.Users == nil && verifier == "" && hasCredentials(cfg, extras) {
		cmp.Or(opts.Logger, slog.Default()).Warn("any process on this machine can use the gateway's credentials: set Options.Password or Options.Users")
	}
	cfg.ForManyQuestions()
	db, err := engine.Open(cfg, extras)
	if err != nil {
		return nil, err
	}
	budget := memory.NewBudget(opts.Limits.Memory)
	budget.LendTo(db.Cache().Fit)
	s := &Server{
		db: db, opts: opts, budget: budget, metrics: newMetrics(budget, opts.Limits.Memory, db.Cache()), secret: randomBytes(32), verifier: verifier,
		log:       cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		loggingIn: make(chan struct{}, maxLoggingIn),
		rerunning: make(chan struct{}, 1),
		users:     slices.Clone(opts.Users),
		clients:   map[uint32]*conn{},
	}
	s.copyDisk.Limit = opts.Limits.CopyDisk
	s.turns = newTurns(opts.Limits.Analytics, opts.Users != nil, s.metrics.analytics)
	s.draining, s.drain = context.WithCancel(context.Background())
	s.alive, s.kill = context.WithCancelCause(context.Background())
	return s, nil
}

func hasCredentials(cfg config.Config, extras kafka.Extras) bool {
	hasCertificate := extras.TLS != nil && (len(extras.TLS.Certificates) > 0 || extras.TLS.GetClientCertificate != nil)
	return cfg.HasCredentials() || extras.SASL != nil || hasCertificate
}

func withDefaults(l Limits) (Limits, error) {
	if l.Connections < 0 || l.MessageBytes < 0 || l.Analytics < 0 || l.CopyDisk < 0 {
		return l, sqlerr.InvalidArgument.New("the limits on connections, message size, analytic statements and disk cannot be negative")
	}
	if l.Memory != 0 && l.Memory < leastMemory {
		return l, sqlerr.InvalidArgument.New("%d bytes of memory are too few for a gateway", l.Memory).
			WithHint("raise --max-memory to at least %dMiB", leastMemory>>20)
	}
	d := DefaultLimits()
	return Limits{
		Connections:  cmp.Or(l.Connections, d.Connections),
		MessageBytes: cmp.Or(l.MessageBytes, d.MessageBytes),
		Analytics:    cmp.Or(l.Analytics, d.Analytics),
		Memory:       cmp.Or(l.Memory, d.Memory),
		CopyDisk:     cmp.Or(l.CopyDisk, d.CopyDisk),
		Login:        cmp.Or(l.Login, d.Login),
		Statement:    cmp.Or(l.Statement, d.Statement),
		Idle:         cmp.Or(l.Idle, d.Idle),
	}, nil
}

// Listen opens a TCP address for Serve, unless the options make it unsafe.
func (s *Server) Listen(address string) (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, sqlerr.InvalidArgument.New("cannot listen on %q: %w", address, err).WithHint("write HOST:PORT")
	}
	if err := s.checkAddress(addr); err != nil {
		return nil, err
	}
	return net.Listen("tcp", addr.String())
}

func isLocal(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback() || addr.Network() == "unix"
}

func (s *Server) checkAddress(addr net.Addr) error {
	switch {
	case isLocal(addr):
		return nil
	case s.opts.Users == nil:
		return sqlerr.Permission.New("%v is not a loopback address, and no users are set up", addr).
			WithHint("write a users file with kafkasql user add, and pass it with --users")
	case s.opts.TLS == nil && !s.opts.AllowPlaintext:
		return sqlerr.Permission.New("%v is not a loopback address, and TLS is not set up", addr).
			WithHint("pass --tls-cert and --tls-key, or --allow-plaintext if the network is protected in another way")
	}
	return nil
}

// Serve accepts clients until Shutdown, and then returns nil. It closes the listener.
func (s *Server) Serve(l net.Listener) error {
	defer l.Close()
	if err := s.checkAddress(l.Addr()); err != nil {
		return err
	}
	defer context.AfterFunc(s.draining, func() { l.Close() })()
	needTLS := !isLocal(l.Addr()) && !s.opts.AllowPlaintext
	for {
		select {
		case s.loggingIn <- struct{}{}:
		case <-s.draining.Done():
			return nil
		}
		socket, err := l.Accept()
		if err == nil {
			s.start(socket, needTLS)
			continue
		}
		<-s.loggingIn
		switch {
		case s.draining.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		}
		// Out of file descriptors, most likely, which passes as clients leave.
		s.log.Error("cannot accept a client", "error", err)
		time.Sleep(100 * time.Millisecond)
	}
}

func (s *Server) start(socket net.Conn, needTLS bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Err() != nil {
		socket.Close()
		<-s.loggingIn
		return
	}
	s.running.Go(func() { newConn(s, socket).serve(needTLS) })
}

// Shutdown stops accepting clients, and closes each connection once it has no
// statement, transaction or cursor in progress. When ctx ends it cancels the
// rest, which rolls their transactions back, and returns the context's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	s.drain()
	s.mu.Unlock()
	stop := context.AfterFunc(ctx, func() { s.kill(errShutdown) })
	s.running.Wait()
	var err error
	if !stop() {
		err = ctx.Err()
	}
	s.kill(errShutdown)
	s.db.Close()
	return err
}

// SetUsers replaces the users of a server that has some. It ends the
// connections of those who were removed or changed.
func (s *Server) SetUsers(users []User) error {
	if s.opts.Users == nil {
		return sqlerr.InvalidArgument.New("the server was started without users")
	}
	if err := checkUsers(users); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users = slices.Clone(users)
	for _, c := range s.clients {
		if !s.isCurrent(c.user) {
			c.end(errUserChanged)
		}
	}
	return nil
}

// isCurrent needs s.mu.
func (s *Server) isCurrent(user User) bool {
	return s.opts.Users == nil || slices.ContainsFunc(s.users, func(u User) bool { return reflect.DeepEqual(u, user) })
}

// findUser returns a user whose Verifier is "" if no password is to be asked for.
func (s *Server) findUser(name string) (User, bool) {
	if s.opts.Users == nil {
		return User{Name: name, Verifier: s.verifier, Rights: cmp.Or(s.unlisted, Write)}, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.users, func(u User) bool { return u.Name == name }); i >= 0 {
		return s.users[i], true
	}
	return User{}, false
}

// register counts a client as logged in, and gives it a process id.
func (s *Server) register(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.clients) >= s.opts.Limits.Connections {
		return sqlerr.Limit.New("too many clients: the gateway takes %d at once", s.opts.Limits.Connections).
			WithCode("53300").WithHint("close some, or raise --max-connections")
	}
	if !s.isCurrent(c.user) {
		return errUserChanged
	}
	for c.pid == 0 || s.clients[c.pid] != nil {
		s.lastPID = (s.lastPID + 1) % (1 << 31)
		c.pid = s.lastPID
	}
	s.clients[c.pid] = c
	s.metrics.connections.Inc()
	return nil
}

func (s *Server) unregister(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[c.pid] == c {
		delete(s.clients, c.pid)
		s.metrics.connections.Dec()
	}
}

func (s *Server) cancelStatement(pid uint32, key []byte) {
	s.mu.Lock()
	c := s.clients[pid]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(c.key, key) == 1 {
		if cancel := c.cancelRunning.Load(); cancel != nil {
			(*cancel)(errCanceled)
		}
	}
}
