// Package gateway serves Kafka topics over PostgreSQL's wire protocol, so that
// psql, JDBC, ODBC and BI tools can query them unchanged.
//
//	cluster, err := kafkasql.ParseDSN("BootstrapServers=localhost:9092")
//	...
//	server, err := gateway.New(cluster, gateway.Options{})
//	...
//	listener, err := server.Listen("127.0.0.1:5433")
//	...
//	go server.Serve(listener)
//	defer server.Shutdown(ctx)
//
// Without users, a server listens on loopback only, and asks for no password
// unless Options.Password is set. Set one of them if the cluster needs a login:
// whoever reaches the server acts with that login.
//
// It needs cgo, because the catalog that clients read runs on the analytics package.
package gateway

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Options configure a Server. The zero value serves this machine only.
type Options struct {
	// Users may log in, by SCRAM-SHA-256. When it is nil, anyone on loopback may,
	// with the rights Write.
	Users []User
	// Password, when there are no Users, is asked of everyone, whatever their name.
	Password string
	// TLS is offered to every client, and required except on loopback.
	TLS *tls.Config
	// AllowPlaintext waives TLS, for a network that is protected in another way.
	AllowPlaintext bool
	// Logger gets logins and failures, and each statement at level Debug. It may be nil.
	Logger *slog.Logger
	Limits Limits
}

func (o Options) verifier() (string, error) {
	switch {
	case o.Password == "":
		return "", nil
	case o.Users != nil:
		return "", sqlerr.InvalidArgument.New("the options have both Users and Password").WithHint("remove Password: each user has their own")
	}
	return NewVerifier(o.Password)
}

// Limits bound what clients can take. Zero stands for the value in
// DefaultLimits, and a negative duration for no limit.
type Limits struct {
	// Connections is the most clients that may be logged in at once.
	Connections int
	// MessageBytes is the largest message that a client may send.
	MessageBytes int
	// Analytics is the most statements that the analytics package runs at once.
	// The others wait for their turn. No user, and no set of cursors, gets them all.
	Analytics int
	// Memory is the bytes that all statements, cursors and messages may hold
	// together. Past it they wait, and are then refused. The default is half of
	// what the machine or the container has. Garbage comes on top, unless the
	// program bounds it with GOMEMLIMIT.
	Memory int64
	// CopyDisk is the bytes of temporary files in which the rows of all clients'
	// COPY FROM may wait for their commits.
	CopyDisk int64
	// Login is the time from connecting to being logged in.
	Login time.Duration
	// Statement is the time for one query, Execute or FETCH.
	Statement time.Duration
	// Idle is how long a client may keep a transaction or a cursor open without
	// using it, leave a result unread, or send nothing in a COPY FROM.
	Idle time.Duration
}

// DefaultLimits returns the limits that apply unless others are given.
func DefaultLimits() Limits {
	return Limits{
		Connections:  200,
		MessageBytes: 16 << 20,
		Analytics:    8,
		Memory:       defaultMemory(),
		CopyDisk:     4 << 30,
		Login:        30 * time.Second,
		Statement:    time.Hour,
		Idle:         10 * time.Minute,
	}
}

// shorter returns the stricter of two limits, of which either may be none.
func shorter(a, b time.Duration) time.Duration {
	if a <= 0 || b > 0 && b < a {
		return b
	}
	return a
}
