//go:build interop

// Package oracle checks both executors against a real PostgreSQL.
package oracle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

type postgres struct {
	t    *testing.T
	conn *pgconn.PgConn
	zone *time.Location
}

func connect(t *testing.T, database string) *postgres {
	url := os.Getenv("KAFKASQL_TEST_POSTGRES")
	if url == "" {
		t.Fatal("set KAFKASQL_TEST_POSTGRES=$(scripts/postgres start)")
	}
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		t.Fatal(err)
	}
	if database != "" {
		config.Database = database
	}
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.Background()) })
	return &postgres{t: t, conn: conn}
}

// newPostgres copies a table into a database of its own, which sorts by bytes and
// knows the case of every letter, as we do.
func newPostgres(t *testing.T, table *bridgetest.Table) *postgres {
	name, admin := "oracle_"+uuid.NewString()[:8], connect(t, "")
	admin.must("CREATE DATABASE " + name + " TEMPLATE template0 ENCODING 'UTF8' LC_COLLATE 'C' LC_CTYPE 'C.UTF-8'")
	t.Cleanup(func() { admin.must("DROP DATABASE " + name + " WITH (FORCE)") })

	pg := connect(t, name)
	pg.must("SET jit = off") // compiling takes longer than any of our statements
	var columns, params []string
	for i, c := range table.Columns {
		typeName := strings.NewReplacer("DOUBLE", "float8").Replace(c.Type.String())
		columns, params = append(columns, fmt.Sprintf("%q %s", c.Name, typeName)), append(params, fmt.Sprint("$", i+1))
	}
	pg.must(fmt.Sprintf("CREATE TABLE %s (%s)", table.Name, strings.Join(columns, ", ")))
	for i := range table.Rows.Len {
		row := make([][]byte, len(columns))
		for k := range row {
			if v := table.Rows.Cols[k].Value(i); !v.Null {
				row[k] = v.AppendText([]byte{})
			}
		}
		pg.must(fmt.Sprintf("INSERT INTO %s VALUES (%s)", table.Name, strings.Join(params, ", ")), row...)
	}
	return pg
}

func (pg *postgres) must(sql string, args ...[]byte) {
	if _, err := pg.conn.ExecParams(context.Background(), sql, args, nil, nil, nil).Close(); err != nil {
		pg.t.Fatalf("%s: %v", sql, err)
	}
}

// run keeps PostgreSQL's own text for each value, so that our printing is checked too.
func (pg *postgres) run(c exectest.Case) (r exectest.Result) {
	if pg.zone != c.Zone {
		pg.zone = c.Zone
		pg.must(fmt.Sprintf("SET TIME ZONE '%s'", c.Zone))
	}
	reader := pg.conn.ExecParams(pg.t.Context(), c.SQL, nil, nil, nil, nil)
	for _, field := range reader.FieldDescriptions() {
		r.Columns = append(r.Columns, batch.Column{Name: field.Name, Type: pgoid.Held(field.DataTypeOID)})
	}
	for reader.NextRow() {
		row := make([]string, len(r.Columns))
		for k, text := range reader.Values() {
			switch {
			case text == nil:
				row[k] = exectest.Null
			case r.Columns[k].Type == batch.Boolean:
				row[k] = fmt.Sprint(text[0] == 't')
			default:
				row[k] = exectest.Cell(string(text))
			}
		}
		r.Rows = append(r.Rows, row)
	}
	_, err := reader.Close()
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		r.Err = sqlerr.Internal.New("%s", refused.Message).WithCode(refused.Code)
	} else if err != nil {
		pg.t.Fatal(err)
	}
	return r
}

func TestPostgresGivesTheAnswersInTheFiles(t *testing.T) {
	pg := newPostgres(t, exectest.CaseTable(t))
	for _, file := range append(exectest.Files(t), exectest.AnalyticsFiles(t)...) {
		if filepath.Base(file) != exectest.OwnFile {
			exectest.Check(t, file, *exectest.Rewrite, pg.run)
		}
	}
}
