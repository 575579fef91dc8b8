package importer

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/sqlparse"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// longRows is more than the readers take at once.
const longRows = 12_000

func longFile(lastLines string) io.Reader {
	var file strings.Builder
	file.WriteString("n,note\n")
	for n := range longRows {
		fmt.Fprintf(&file, "%d,%s\n", n, strings.Repeat("x", 200))
	}
	return strings.NewReader(file.String() + lastLines)
}

func newImport(t *testing.T) *Import {
	t.Helper()
	kit := testkit.New(t)
	return importOn(t, kit, kit.Topic(2))
}

func importOn(t *testing.T, kit *testkit.Kit, topic string) *Import {
	t.Helper()
	cfg, err := config.Parse(kit.DSN())
	if err != nil {
		t.Fatal(err)
	}
	db, err := engine.Open(cfg, kafka.Extras{})
	if err != nil {
		t.Fatal(err)
	}
	session := db.NewSession(engine.SessionOptions{})
	t.Cleanup(func() {
		session.Close()
		db.Close()
	})
	return &Import{Session: session, Topic: topic}
}

func run(t *testing.T, im *Import, sql string) *engine.Result {
	t.Helper()
	statement, err := sqlparse.Parse(sql)
	if err != nil {
		t.Fatal(err)
	}
	result, err := im.Session.Run(t.Context(), statement, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// count returns how many messages of the topic meet a condition.
func count(t *testing.T, im *Import, condition string) int64 {
	t.Helper()
	result := run(t, im, "SELECT count(*) FROM "+im.Topic+" WHERE "+condition)
	defer result.Close()
	b, row, err := result.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return b.Cols[0].Ints[row]
}

func TestLateValuesOfAnotherTypeAreKept(t *testing.T) {
	t.Parallel()
	im := newImport(t)
	if err := im.Run(t.Context(), longFile("1.5,a\nn/a,b\n")); err != nil {
		t.Fatal(err)
	}
	if all, late := count(t, im, "true"), count(t, im, "_json ->> 'n' IN ('1.5', 'n/a')"); all != longRows+2 || late != 2 {
		t.Errorf("%d rows, %d of them the late ones", all, late)
	}
}

func TestLateBadLine(t *testing.T) {
	t.Parallel()
	for atomic, want := range map[bool]struct {
		rows int64
		text string
	}{false: {longRows, "12,000 rows before it were written"}, true: {0, "nothing was written"}} {
		im := newImport(t)
		im.Atomic = atomic
		err := im.Run(t.Context(), longFile("1,\"open\n"))
		if text := fmt.Sprint(err); !strings.Contains(text, fmt.Sprint("line ", longRows+2)) || !strings.Contains(text, want.text) {
			t.Errorf("atomic %t: %v", atomic, err)
		}
		if got := count(t, im, "true"); got != want.rows {
			t.Errorf("atomic %t: the topic has %d rows", atomic, got)
		}
	}
}

// interruption ends the input as Ctrl-C ends a pipeline.
type interruption context.CancelFunc

func (cancel interruption) Read([]byte) (int, error) {
	cancel()
	return 0, io.EOF
}

func TestInterruptedAtomicImportWritesNothing(t *testing.T) {
	t.Parallel()
	im := newImport(t)
	im.Atomic = true
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := im.Run(ctx, io.MultiReader(longFile(""), interruption(cancel))); fmt.Sprint(err) != "interrupted; nothing was written" {
		t.Error(err)
	}
	if got := count(t, im, "true"); got != 0 {
		t.Errorf("the topic has %d rows", got)
	}
}

// silence is input that is interrupted, and neither goes on nor ends.
type silence struct {
	interrupt context.CancelFunc
	testEnd   <-chan struct{}
}

func (s silence) Read([]byte) (int, error) {
	s.interrupt()
	<-s.testEnd
	return 0, io.EOF
}

func TestInterruptEndsTheWaitForInput(t *testing.T) {
	t.Parallel()
	im := newImport(t)
	im.Atomic = true
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := im.Run(ctx, io.MultiReader(strings.NewReader("n\n1\n"), silence{cancel, t.Context().Done()}))
	if fmt.Sprint(err) != "interrupted; nothing was written" {
		t.Error(err)
	}
}

func TestLateBadRowAmongPartsThatGoTogether(t *testing.T) {
	t.Parallel()
	const rows = 4000 // of four parts
	var file strings.Builder
	for n := range rows {
		fmt.Fprintf(&file, `{"id":%d,"note":%q}`+"\n", n, strings.Repeat("x", 1000))
	}
	for _, bad := range []string{`{"id":"no number"}`, `{"id":1,}`} {
		im := newImport(t)
		im.Key = "id"
		run(t, im, "SET MessageKeyType = Long").Close()
		err := im.Run(t.Context(), strings.NewReader(file.String()+bad+"\n"+file.String()))
		if text := fmt.Sprint(err); !strings.Contains(text, "line 4001: ") || !strings.Contains(text, "4,000 rows before it were written") {
			t.Errorf("%s: %v", bad, err)
		}
		if all, keyed := count(t, im, "true"), count(t, im, "_key = id"); all != rows || keyed != rows {
			t.Errorf("%s: the topic has %d rows, %d of them with their keys", bad, all, keyed)
		}
	}
}
