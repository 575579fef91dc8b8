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
	"github.com/kafkasql/kafkasql/internal/kafka"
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
		connectionProps, partitions, offsets, queries, cacheUsage,
	}
}

// Engine is what the system tables need from a connection. It shows only what
// the connection's user may see.
type Engine interface {
	List(ctx context.Context) ([]bridge.TableInfo, error)
	Columns(ctx context.Context, tables []bridge.TableInfo) ([][]schema.Column, error)
	Topics(ctx context.Context) ([]string, error)
	PartitionInfo(ctx context.Context, topics []string) ([]kafka.PartitionInfo, error)
	Groups(ctx context.Context) ([]string, error)
	GroupOffsets(ctx context.Context, group string) ([]kafka.GroupOffset, error)
	// Property returns the value in force, with any secret masked.
	Property(p *config.Property) string
	Queries() []Query
	CacheUsage() []cache.Usage
}

// Table is a system table.
type Table struct {
	Name, Description string
	Columns           []schema.Column

	fill func(ctx context.Context, e Engine, only Filter, out *batch.Batch) error
}

// Filter holds the text that a statement requires of some columns, by column
// name. A table may use it to do less work; the executor filters in any case.
type Filter map[string]string

func (f Filter) keeps(column, value string) bool {
	want, ok := f[column]
	return !ok || want == value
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

// Rows returns the table's rows.
func (t *Table) Rows(ctx context.Context, e Engine, only Filter) (*batch.Batch, error) {
	out := &batch.Batch{Cols: make([]batch.Vector, len(t.Columns))}
	for i, c := range t.Columns {
		out.Cols[i].Type = c.Type
	}
	return out, t.fill(ctx, e, only, out)
}

func text(name string) schema.Column    { return schema.Column{Name: name, Type: batch.Text} }
func number(name string) schema.Column  { return schema.Column{Name: name, Type: batch.Bigint} }
func boolean(name string) schema.Column { return schema.Column{Name: name, Type: batch.Boolean} }

// str gives NULL for "".
func str(s string) batch.Value {
	return batch.Value{Type: batch.Text, Null: s == "", Bytes: []byte(strings.ToValidUTF8(s, "\uFFFD"))}
}

// moment has the microseconds of now(), which is all that a gateway's client can receive.
func moment(t time.Time) batch.Value { return batch.OfTime(t).CutToMicros() }

// num gives NULL for a negative number, which is how Kafka says "none".
func num[T int | int32 | int64](n T) batch.Value {
	return batch.Value{Type: batch.Bigint, Null: n < 0, Int: int64(n)}
}
