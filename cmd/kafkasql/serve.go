package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
	_ "time/tzdata" // clients name their time zone, and a container may have no zone files

	"github.com/spf13/cobra"

	"github.com/kafkasql/kafkasql/gateway"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/seam"
)

func newServeCommand() *cobra.Command {
	var cluster clusterFlags
	var serve serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the topics to PostgreSQL's clients and BI tools",
		Long: `Serve the topics over PostgreSQL's wire protocol.

Without --users it listens on loopback only. It then asks for no password, unless
the DSN has credentials: in that case it makes one up, and prints the URL to
connect with. Any other address needs --users, and TLS unless --allow-plaintext
is given. SIGHUP reads the users file and the certificate again. SIGINT and
SIGTERM let statements and transactions finish.`,
		Example: `  kafkasql serve -b localhost:9092
  psql -h 127.0.0.1 -p 5433

  kafkasql serve -b broker:9092 --listen :5433 --users users.json --tls-cert cert.pem --tls-key key.pem`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := cluster.config()
			if err != nil {
				return err
			}
			// Without a password, every process on the machine could use the DSN's credentials.
			if serve.users == "" && cfg.HasCredentials() {
				serve.password = rand.Text()
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return serve.run(ctx, cfg)
		},
	}
	cluster.add(cmd)
	serve.add(cmd)
	return cmd
}

// serveFlags are the gateway's own flags, which demo takes too.
type serveFlags struct {
	listen, http, users, cert, key string
	logFormat, logLevel, memory    string
	copyDisk                       string
	allowPlaintext                 bool
	limits                         gateway.Limits
	grace                          time.Duration

	// unlisted is everyone's rights without a users file, or "" for the gateway's own choice.
	unlisted    gateway.Rights
	password    string // made up for this run, or ""
	certificate atomic.Pointer[tls.Certificate]
}

func (f *serveFlags) add(cmd *cobra.Command) {
	flags, d := cmd.Flags(), gateway.DefaultLimits()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:5433", "`HOST:PORT` for PostgreSQL's clients")
	flags.StringVar(&f.http, "http", "", "`HOST:PORT` for /healthz, /readyz and /metrics")
	flags.StringVar(&f.users, "users", "", "users `FILE`, written by 'kafkasql user add'")
	flags.StringVar(&f.cert, "tls-cert", "", "certificate chain, as a PEM `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "private key, as a PEM `FILE`")
	flags.BoolVar(&f.allowPlaintext, "allow-plaintext", false, "take clients without TLS on any address")
	flags.IntVar(&f.limits.Connections, "max-connections", d.Connections, "most clients at once")
	flags.IntVar(&f.limits.MessageBytes, "max-message-bytes", d.MessageBytes, "largest message from a client")
	flags.IntVar(&f.limits.Analytics, "max-analytics", d.Analytics, "most analytic statements at once")
	flags.StringVar(&f.memory, "max-memory", "", "`SIZE` that all clients may hold together (default half the machine's or container's memory)")
	flags.StringVar(&f.copyDisk, "max-copy-disk", "", fmt.Sprintf("`SIZE` of the temporary files of all COPY FROMs together (default %dGiB)", d.CopyDisk>>30))
	flags.DurationVar(&f.limits.Login, "login-timeout", d.Login, "time to log in (0 is no limit)")
	flags.DurationVar(&f.limits.Statement, "statement-timeout", d.Statement, "time for one statement (0 is no limit)")
	flags.DurationVar(&f.limits.Idle, "idle-timeout", d.Idle, "time a transaction, cursor or result may go unused (0 is no limit)")
	flags.DurationVar(&f.grace, "shutdown-timeout", 30*time.Second, "time for clients to finish at shutdown")
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug (every statement), info, warn or error")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
}

// run serves until ctx ends.
func (f *serveFlags) run(ctx context.Context, cfg config.Config) error {
	opts, err := f.options()
	if err != nil {
		return err
	}
	newGateway := seam.NewGateway.(func(config.Config, gateway.Options, gateway.Rights) (*gateway.Server, error))
	server, err := newGateway(cfg, opts, f.unlisted)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), f.grace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			opts.Logger.Warn("some clients did not finish in time, and were cancelled")
		}
	}()
	listener, err := server.Listen(f.listen)
	if err != nil {
		return err
	}
	go limitGarbage(ctx, opts.Limits.Memory)
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	failed := make(chan error, 2)
	go func() { failed <- server.Serve(listener) }()
	if f.http != "" {
		// It stays up until the process ends, so that /readyz can tell of the shutdown.
		if err := serveHTTP(f.http, server.Handler(), opts.Logger, failed); err != nil {
			return err
		}
	}
	if err := f.announce(listener.Addr().String(), opts.Logger); err != nil {
		return err
	}
	for {
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
			opts.Logger.Info("shutting down")
			return nil
		case <-hangUps:
			if err := errors.Join(f.reloadUsers(server), f.loadCertificate()); err != nil {
				opts.Logger.Error("cannot reload, so the old settings stay", "error", err)
			} else {
				opts.Logger.Info("reloaded")
			}
		}
	}
}

// announce says how to connect. The password stays out of the log, which others may read.
func (f *serveFlags) announce(address string, log *slog.Logger) error {
	if f.password == "" {
		host, port, _ := net.SplitHostPort(address)
		log.Info("listening", "address", address, "try", fmt.Sprintf("psql -h %s -p %s", host, port))
		return nil
	}
	link := url.URL{Scheme: "postgres", User: url.UserPassword("kafkasql", f.password), Host: address, Path: "/kafka"}
	if _, err := fmt.Println(link.String()); err != nil {
		return fmt.Errorf("cannot print the URL to connect with: %w", err)
	}
	log.Info("listening", "address", address, "try", "psql with the URL on standard output: the DSN has credentials, so this run has a password")
	return nil
}

func serveHTTP(address string, handler http.Handler, log *slog.Logger, failed chan<- error) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	log.Info("serving health and metrics", "address", listener.Addr().String())
	const limit = 30 * time.Second
	server := &http.Server{Handler: handler, ReadTimeout: limit, WriteTimeout: limit}
	go func() { failed <- server.Serve(listener) }()
	return nil
}

func (f *serveFlags) options() (opts gateway.Options, err error) {
	opts = gateway.Options{Password: f.password, AllowPlaintext: f.allowPlaintext, Limits: f.limits}
	if min(f.limits.Connections, f.limits.MessageBytes, f.limits.Analytics) < 1 {
		return opts, usagef("--max-connections, --max-message-bytes and --max-analytics must be at least 1")
	}
	for _, limit := range []*time.Duration{&opts.Limits.Login, &opts.Limits.Statement, &opts.Limits.Idle} {
		if *limit == 0 {
			*limit = -1
		}
	}
	opts.Limits.Memory = gateway.DefaultLimits().Memory
	if f.memory != "" {
		opts.Limits.Memory, err = parseSize("--max-memory", f.memory)
		if err != nil {
			return opts, err
		}
	}
	if f.copyDisk != "" {
		opts.Limits.CopyDisk, err = parseSize("--max-copy-disk", f.copyDisk)
		if err != nil {
			return opts, err
		}
	}
	opts.Logger, err = f.logger()
	if err != nil {
		return opts, err
	}
	if f.users != "" {
		opts.Users, err = gateway.LoadUsers(f.users)
		if err != nil {
			return opts, err
		}
	}
	if f.cert != "" {
		opts.TLS = &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return f.certificate.Load(), nil },
		}
	}
	return opts, f.loadCertificate()
}

func (f *serveFlags) logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return nil, usagef("--log-level takes debug, info, warn or error")
	}
	opts := &slog.HandlerOptions{Level: level}
	switch f.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, opts)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, opts)), nil
	}
	return nil, usagef("--log-format takes text or json")
}

func (f *serveFlags) loadCertificate() error {
	if f.cert == "" {
		return nil
	}
	certificate, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		return fmt.Errorf("cannot load --tls-cert and --tls-key: %w", err)
	}
	f.certificate.Store(&certificate)
	return nil
}

func (f *serveFlags) reloadUsers(server *gateway.Server) error {
	if f.users == "" {
		return nil
	}
	users, err := gateway.LoadUsers(f.users)
	if err != nil {
		return err
	}
	return server.SetUsers(users)
}
