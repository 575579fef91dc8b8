package kafkasql_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"reflect"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestGoDocShowsEveryFieldOfTheErrors(t *testing.T) {
	t.Parallel()
	for _, inner := range []reflect.Type{reflect.TypeFor[sqlerr.Error](), reflect.TypeFor[produce.WriteError]()} {
		doc, err := exec.CommandContext(t.Context(), "go", "doc", "-C", testkit.Root(), ".", inner.Name()).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, doc)
		}
		for field := range inner.Fields() {
			commented := regexp.MustCompile(`// ` + field.Name + ` .*\n(\t//.*\n)*\t` + field.Name + ` +` + regexp.QuoteMeta(field.Type.String()))
			if field.IsExported() && !commented.Match(doc) {
				t.Errorf("go doc lacks the field %s, or its comment:\n%s", field.Name, doc)
			}
		}
	}
}

func TestEveryPathGivesAnError(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(`{"n":0}`, `{"n`), r.open()
	check := func(path string, err, cause error) {
		t.Helper()
		if reflect.TypeOf(err) != reflect.TypeFor[*kafkasql.Error]() || !errors.Is(err, cause) || errors.Is(err, kafkasql.ErrLimit) {
			t.Errorf("%s gave the %T %v, want %v", path, err, err, cause)
		}
	}
	_, err := kafkasql.ParseDSN("a")
	check("ParseDSN", err, kafkasql.ErrInvalidArgument)
	_, err = sql.Open("kafka", r.DSN("Colour=blue"))
	check("Open", err, kafkasql.ErrUnknownProperty)
	_, err = db.Prepare("SELEC")
	check("Prepare", err, kafkasql.ErrSyntax)
	_, err = db.Exec("BEGIN")
	check("Exec of BEGIN", err, kafkasql.ErrUnsupported)
	_, err = db.Exec("SELECT ?")
	check("Exec without its argument", err, kafkasql.ErrInvalidArgument)
	_, err = db.Exec("SELECT n FROM " + topic)
	check("Exec", err, kafkasql.ErrBadMessage)
	check("Query", db.QueryRow("SELECT * FROM "+r.Name("missing")).Err(), kafkasql.ErrUnknownTable)
	_, err = testkit.TryRows(t.Context(), db, "SELECT n FROM "+topic)
	check("Next", err, kafkasql.ErrBadMessage)
	result, err := db.Exec("SELECT 1")
	r.ok(err)
	_, err = result.LastInsertId()
	check("LastInsertId", err, kafkasql.ErrUnsupported)
	_, err = db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable})
	check("Begin", err, kafkasql.ErrUnsupported)
	tx := r.begin(db)
	r.fails(tx, "INSERT", kafkasql.ErrSyntax)
	check("Commit", tx.Commit(), kafkasql.ErrTxAborted)
	check("Listen", <-r.listen(db, "SELECT n FROM "+topic, byCount(1)).done, kafkasql.ErrInvalidArgument)

	cfg, err := kafkasql.ParseDSN(r.DSN())
	r.ok(err)
	cfg.Dialer = func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("no route")
	}
	connector, err := kafkasql.NewConnector(cfg)
	r.ok(err)
	unreachable := sql.OpenDB(connector)
	defer unreachable.Close()
	check("Ping", unreachable.Ping(), kafkasql.ErrConnection)
}

// The gateway returns the inner type, and database/sql wraps some errors.
func TestAsFindsAnErrorThatNoPathConverted(t *testing.T) {
	inner := sqlerr.BadMessage.New("no number: %w", errHandler).In("orders", 2, 7).OnColumn("total").At(8).WithHint("mend it")
	e, ok := errors.AsType[*kafkasql.Error](errors.Join(context.Canceled, fmt.Errorf("outer: %w", inner)))
	if !ok || e.Error() != inner.Error() || e.Detail() != inner.Detail() || e.Code != inner.Code {
		t.Fatalf("got %#v", e)
	}
	if !errors.Is(e, kafkasql.ErrBadMessage) || !errors.Is(errors.Unwrap(e), errHandler) {
		t.Errorf("%v has lost its causes", e)
	}
	if w, ok := errors.AsType[*kafkasql.WriteError](e); ok {
		t.Errorf("found %v", w)
	}
}

func TestWriteErrorKeepsItsCause(t *testing.T) {
	r := newRig(t)
	_, err := r.open().Exec("INSERT INTO "+r.Topic(1, "max.message.bytes=100")+" (s) VALUES (?)", rand.Text()+rand.Text())
	r.is(err, kafkasql.ErrWrite)
	w, ok := errors.AsType[*kafkasql.WriteError](err)
	if !ok || w.Error() != "0 of 1 rows written; not written: row 1" || !errors.Is(w, kerr.MessageTooLarge) || errors.Is(w, kafkasql.ErrOutcomeUnknown) {
		t.Errorf("got %v in %v", w, err)
	}
}

func TestAProgramCanMakeTheErrors(t *testing.T) {
	var err error = &kafkasql.Error{Message: "gone", Hint: "come back"}
	if _, ok := errors.AsType[*kafkasql.WriteError](err); ok || errors.Is(err, kafkasql.ErrWrite) || err.Error() != "kafkasql: gone; come back" {
		t.Errorf("got %v", err)
	}
	if err = (&kafkasql.WriteError{Unknown: []int{0}}); !errors.Is(err, kafkasql.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
}
