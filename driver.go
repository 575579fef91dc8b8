package kafkasql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/kafka"
)

func init() { sql.Register("kafka", kafkaDriver{}) }

var (
	_ driver.DriverContext = kafkaDriver{}
	_ io.Closer            = (*connector)(nil)
)

type kafkaDriver struct{}

// Open is for callers that bypass database/sql. The connection shares nothing.
func (d kafkaDriver) Open(dsn string) (driver.Conn, error) {
	c, err := d.OpenConnector(dsn)
	if err != nil {
		return nil, err
	}
	alone := c.(*connector).newConn()
	alone.ownsDB = true
	return alone, nil
}

func (kafkaDriver) OpenConnector(dsn string) (driver.Connector, error) {
	cfg, err := ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	return NewConnector(cfg)
}

// NewConnector returns a connector for sql.OpenDB. It checks the properties and
// contacts no broker. The connections of one connector share metadata, schemas
// and producers, until the sql.DB is closed.
func NewConnector(cfg Config) (driver.Connector, error) {
	built, err := config.Build(cfg.settings())
	if err != nil {
		return nil, public(err)
	}
	db, err := engine.Open(built, kafka.Extras{TLS: cfg.TLS, Dialer: cfg.Dialer, SASL: cfg.SASL, Hooks: cfg.Hooks, Logger: cfg.Logger})
	if err != nil {
		return nil, public(err)
	}
	return &connector{db}, nil
}

type connector struct{ db *engine.DB }

func (c *connector) Connect(context.Context) (driver.Conn, error) { return c.newConn(), nil }
func (c *connector) Driver() driver.Driver                        { return kafkaDriver{} }
func (c *connector) Close() error                                 { return public(c.db.Close()) }

func (c *connector) newConn() *conn {
	return &conn{db: c.db, session: c.db.NewSession(engine.SessionOptions{})}
}
