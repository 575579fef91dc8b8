//go:build cgo

package main

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/demo"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// examples finds the sql blocks, and the SQL given to the demo command.
var examples = regexp.MustCompile("(?s)```sql\n(.*?)```|kafkasql demo \"(SELECT[^\"]+ FROM [^\"]+)\"")

func TestTheManualsSQLRunsOnTheDemo(t *testing.T) {
	ran := 0
	for name, text := range testkit.Pages(t) {
		if name == "docs/recipes.md" {
			continue // TestRecipes runs it on topics of its own
		}
		found := examples.FindAllStringSubmatch(text, -1)
		ran += len(found)
		t.Run(name, func(t *testing.T) {
			db := openDemo(t)
			for _, match := range found {
				session := db.NewSession(engine.SessionOptions{})
				statements, _ := sqlparse.Split(match[1] + match[2])
				for _, statement := range statements {
					if err := try(t.Context(), session, statement.Text); err != nil {
						t.Errorf("%s\n%v", statement.Text, err)
					}
				}
				session.Close()
			}
		})
	}
	if ran == 0 {
		t.Error("no example was found")
	}
}

func openDemo(t *testing.T) *engine.DB {
	t.Helper()
	cluster, err := demo.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	cfg, err := config.Parse(cluster.DSN() + ";Location=" + t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	db, err := engine.Open(cfg, kafka.Extras{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// try runs a statement to its end. One with parameters is only checked, and one
// that waits for new messages is given a moment.
func try(ctx context.Context, session *engine.Session, sql string) error {
	parsed, err := sqlparse.Parse(sql)
	if err != nil {
		return err
	}
	if len(parsed.Params) > 0 {
		_, err := session.Describe(ctx, parsed, nil)
		return err
	}
	result, err := session.Run(ctx, parsed, nil)
	if err != nil {
		return err
	}
	defer result.Close()
	if strings.Contains(sql, "ReadDuration") || session.Config().ReadDuration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
	}
	for err == nil {
		_, _, err = result.Next(ctx)
	}
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		return nil
	}
	return err
}
