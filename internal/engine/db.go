// Package engine keeps one connection's state and read positions, and runs its
// statements. The driver, the gateway and the command line all sit on it.
package engine

import (
	"context"
	"log/slog"
	"regexp"
	"sync"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/cache"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/internal/table"
)

// DB is what the connections to one cluster share. It is safe for concurrent use.
type DB struct {
	cfg         config.Config
	logger      *slog.Logger
	client      *kafka.Client
	producers   *produce.Pool
	shareGroups *sharegroup.Groups
	catalog     *table.Catalog
	cache       *cache.Cache
	analytics   bridge.Executor   // nil without the analytics package
	shown       *regexp.Regexp    // the Tables property, or nil
	group       *offsets.OwnGroup // shared by all connections but the gateway's
	history     history
	parsed      parseCache
	open        openResults

	defaultLog defaultLog

	// alive ends at Close, and with it every statement.
	alive    context.Context
	shutDown context.CancelFunc
	greeted  sync.Once
	closed   sync.Once
}

// Open returns a DB. It contacts no broker.
func Open(cfg config.Config, x kafka.Extras) (*DB, error) {
	if x.SASL != nil {
		cfg.DropDefaultLogin()
	}
	db := &DB{cfg: cfg, logger: x.Logger, group: offsets.NewOwnGroup()}
	var err error
	if cfg.Tables != "" {
		if db.shown, err = table.WholeName(cfg.Tables); err != nil {
			return nil, err
		}
	}
	if db.client, err = kafka.NewClient(&db.cfg, x); err != nil {
		return nil, err
	}
	if db.catalog, err = table.NewCatalog(&db.cfg, db.client); err != nil {
		db.client.Close()
		return nil, err
	}
	db.producers, db.shareGroups = produce.NewPool(db.client), sharegroup.NewGroups(db.client)
	db.cache = cache.New(cache.Options{Size: cfg.CacheSize, Eager: cfg.EagerCache})
	if bridge.NewExecutor != nil {
		db.analytics = bridge.NewExecutor()
	}
	db.alive, db.shutDown = context.WithCancel(context.Background())
	return db, nil
}

// Ping checks that a broker answers.
func (db *DB) Ping(ctx context.Context) error { return db.client.Ping(ctx) }

// Close ends the statements still running, which report an error, and closes
// the connections to the cluster.
func (db *DB) Close() (err error) {
	db.closed.Do(func() {
		db.shutDown()
		db.catalog.Close()
		if db.analytics != nil {
			err = db.analytics.Close()
		}
		db.producers.Close()
		db.client.Close()
		db.cache.Clear(func(string) bool { return true })
	})
	return err
}
