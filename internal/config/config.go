// Package config is the one table of properties. Parsing, sys_connection_props
// and the reference page all come from it.
package config

import (
	"math"
	"time"
)

// Forever is the ReadDuration of an endless read.
const Forever = time.Duration(math.MaxInt64)

// Config holds the value of every property. A copy may be changed freely: the
// slices and maps within are replaced, never edited.
type Config struct {
	Cluster
	Security
	Window
	Group
	Format
	Schemas
	Writing
	Tuning

	Executor        string
	MaxMemory       int64
	MaxMessageBytes int64
	Cache           bool
	CacheSize       int64
	// EagerCache is no property: see ForManyQuestions.
	EagerCache bool
	// Microseconds is no property either. It cuts the times that a gateway's statement reads.
	Microseconds bool

	given   [maxProperties]bool // by a property's place in the table
	notices []string
	// needsLogin is set by a security.protocol with SASL.
	needsLogin bool
	// registryInherits is the credentials source that gives the registry the brokers' login, or "".
	registryInherits string
}

// ForManyQuestions gives the cache the defaults of a gateway or a shell.
func (c *Config) ForManyQuestions() {
	c.EagerCache = true
	if !c.IsSet("CacheSize") {
		c.CacheSize = 1 << 30
	}
}

// The values of Executor.
const (
	ExecutorAuto      = "Auto"
	ExecutorGo        = "Go"
	ExecutorAnalytics = "Analytics"
)

// Cluster says where the brokers are and what may be done there.
type Cluster struct {
	BootstrapServers []string
	ClientID         string
	Tables           string // a regular expression for the whole name, or ""
	Timeout          time.Duration
	ReadOnly         bool
	ConfigFile       string

	ConsumerProperties, ProducerProperties string // as given; already applied
}

// Window says which messages a read covers.
type Window struct {
	ReadDuration, IdleTimeout, MaxReadTime time.Duration
	MaxMessages                            int64   // 0 is no limit
	Partitions                             []int32 // nil is all
	StartFrom, EndAt                       Point
	ReadUncommitted                        bool
	ContinueOnDataLoss                     bool
}

// Point is a place in a partition.
type Point struct {
	Kind PointKind
	N    int64
}

// PointKind says what a Point's N means.
type PointKind uint8

// The kinds of Point.
const (
	Unset    PointKind = iota // the committed offset for a start, and no limit for an end
	Earliest                  // the log's start
	Latest                    // the log's end
	AtOffset                  // offset N
	FromEnd                   // N offsets before the end
	AtTime                    // the first message at or after Unix millisecond N
)

// Group says how a read shares its work and remembers its place.
type Group struct {
	ConsumerGroupID    string
	ResetToLatest      bool
	AutoCommit         bool
	AutoCommitInterval time.Duration
	Singleton          bool
	Share              bool
	ImplicitAcks       bool
	Topic              string
}

// Format says how messages become rows. It is comparable, and names are in the
// spelling of the reference: "Auto", "JSON", "Fail".
type Format struct {
	SerializationFormat, MessageKeyType string
	MessageKeyColumn                    string
	MessageOnly                         bool
	Columns                             string
	RowScanDepth                        int
	RowPath                             string
	CsvHeader                           string
	CsvDelimiter, CsvQuote              rune // 0 is the default
	CsvDecimal, CsvDateOrder            string
	KeyWindow                           string
	Charset                             string
	OnBadMessage                        string
}

// Schemas says where schemas come from.
type Schemas struct {
	Location                                      string
	RegistryURL                                   string
	RegistryUser, RegistryPassword, RegistryToken string
	RegistryCertificates                          Certificates
	RegistryOAuth                                 OAuthClient
	SchemaCacheTTL                                time.Duration

	// Confluent Cloud wants these two beside a token. They have only Kafka's own names.
	RegistryCluster, RegistryIdentityPool string
}

// Writing holds a producer's settings. It is comparable.
type Writing struct {
	Acks               int // -1 is All
	CompressionType    string
	DeliveryTimeout    time.Duration
	Transactional      bool
	TransactionalID    string
	TransactionTimeout time.Duration
}

// Tuning holds the settings that have only Kafka's own names. Zero leaves the
// choice to the client.
type Tuning struct {
	SessionTimeout    time.Duration // session.timeout.ms
	HeartbeatInterval time.Duration // heartbeat.interval.ms
	RebalanceTimeout  time.Duration // max.poll.interval.ms
	MaxRequestBytes   int64         // max.request.size
}
