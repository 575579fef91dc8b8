// Package sys holds the sys_* tables.
//
// It is not for users: its names are exported for the driver, and may change in
// any release. Programs read these tables with SELECT.
package sys

import (
	"context"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/cache"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/inspect"
	"github.com/kafkasql/kafkasql/schema"
)

// Catalog is the name of the one catalog, and Schema that of the system tables.
const (
	Catalog = "kafka"
	Schema  = "sys"
)

// Tables lists the system tables.
func Tables() []*Table {
	return []*Table{
		tables, tableColumns, catalogs, schemas, procedureList, procedureParameters,
		connectionProps, brokers, topics, topicConfigs, partitions, groups, members, offsets, queries, cacheUsage,
	}
}

// Engine is what the system tables need from a connection. It shows only what
// the connection's user may see.
type Engine interface {
	List(ctx context.Context) ([]bridge.TableInfo, error)
	Columns(ctx context.Context, tables []bridge.TableInfo) ([][]schema.Column, error)
	Cluster() inspect.Cluster
	SeesHosts() bool
	// Property returns the value in force, with any secret masked.
	Property(p *config.Property) string
	Queries() []Query
	CacheUsage() []cache.Usage
}

// Table is a system table.
type Table struct {
	Name, Description string
	Columns           []schema.Column

	fill func(ctx context.Context, e Engine, need needs, out *batch.Batch) error
}

// Find returns the system table of that name, in any case, or nil.
func Find(name string) *Table {
	for _, t := range Tables() {
		if strings.EqualFold(t.Name, name) {
			return t
		}
	}
	return nil
}

// Rows returns at least the rows that the uses need. A column that none of them needs may be NULL.
func (t *Table) Rows(ctx context.Context, e Engine, uses []Use) (*batch.Batch, error) {
	out := &batch.Batch{Cols: make([]batch.Vector, len(t.Columns))}
	for i, c := range t.Columns {
		out.Cols[i].Type = c.Type
	}
	return out, t.fill(ctx, e, needs{t, uses}, out)
}

func text(name string) schema.Column    { return schema.Column{Name: name, Type: batch.Text} }
func number(name string) schema.Column  { return schema.Column{Name: name, Type: batch.Bigint} }
func boolean(name string) schema.Column { return schema.Column{Name: name, Type: batch.Boolean} }

// str gives NULL for "".
func str(s string) batch.Value {
	v := exact(s)
	v.Null = s == ""
	return v
}

// exact is str for a column in which "" is a value.
func exact(s string) batch.Value { return batch.OfText(strings.ToValidUTF8(s, "\uFFFD")) }

// moment has the microseconds of now(), which is all that a gateway's client can receive.
func moment(t time.Time) batch.Value { return batch.OfTime(t).CutToMicros() }

// num gives NULL for a negative number, which is how Kafka says "none".
func num[T int | int32 | int64](n T) batch.Value {
	return batch.Value{Type: batch.Bigint, Null: n < 0, Int: int64(n)}
}
