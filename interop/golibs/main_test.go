// Package golibs_test uses the driver through popular Go libraries. It is a module
// of its own, so that programs which import the driver do not depend on them.
package golibs_test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/kafkasqltest"
)

func TestMain(m *testing.M) {
	// GORM never stops the goroutine of its cache of prepared statements.
	testkit.Main(m, goleak.IgnoreTopFunction("gorm.io/gorm/internal/lru.NewLRU[...].func1"))
}

// shop is an embedded cluster with three orders, and an empty topic of invoices.
type shop struct {
	*kafkasqltest.Cluster
	t *testing.T
}

func newShop(t *testing.T) shop {
	t.Parallel()
	s := shop{kafkasqltest.New(t), t}
	s.ok(s.CreateTopic("orders", 1))
	s.ok(s.CreateTopic("invoices", 1))
	s.ok(s.Produce("orders",
		`{"id":1,"total":40,"status":"new","customer":{"city":"Oslo"},"tags":["gift"]}`,
		`{"id":2,"total":250.5,"status":"paid","customer":{"city":"Lima"}}`,
		`{"id":3,"total":120,"status":"paid","customer":{"city":"Oslo"}}`))
	return s
}

// groupDSN is for a member of the group that committed checks.
func (s shop) groupDSN() string { return s.DSN() + ";ConsumerGroupId=billing" }

// keep closes a database that has just been opened when the test ends.
func (s shop) keep(db *sql.DB, err error) *sql.DB {
	s.t.Helper()
	s.ok(err)
	s.t.Cleanup(func() { s.ok(db.Close()) })
	return db
}

func (s shop) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// want checks how a value prints.
func (s shop) want(value any, want string) {
	s.t.Helper()
	if got := fmt.Sprint(value); got != want {
		s.t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func (s shop) fails(err, cause error) {
	s.t.Helper()
	if _, ours := errors.AsType[*kafkasql.Error](err); !ours || !errors.Is(err, cause) {
		s.t.Errorf("got the error %v, want %v", err, cause)
	}
}

func (s shop) committed(offset int64) {
	s.t.Helper()
	s.want(s.Committed("billing", "orders")[0], fmt.Sprint(offset))
}

// invoices checks the messages of that topic, which are given with spaces between them.
func (s shop) invoices(want string) {
	s.t.Helper()
	db := s.keep(sql.Open("kafka", s.DSN()))
	s.want(strings.Join(testkit.Rows(s.t, db, "SELECT _value FROM raw.invoices"), " "), want)
}
