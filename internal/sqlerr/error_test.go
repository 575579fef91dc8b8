package sqlerr

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestErrorNamesItsPlaceAndFix(t *testing.T) {
	err := BadMessage.New("not a number").In("orders", 2, 7).OnColumn("total").At(8).WithHint("set OnBadMessage")
	want := `kafkasql: topic "orders", partition 2, offset 7, column "total": not a number at position 8; set OnBadMessage`
	if err.Error() != want {
		t.Errorf("got %s", err)
	}
}

func TestErrorMatchesItsKindAndCauseButNeverEOF(t *testing.T) {
	err := fmt.Errorf("outer: %w", Timeout.New("waiting: %w", context.DeadlineExceeded))
	if !errors.Is(err, Timeout) || !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, Connection) {
		t.Errorf("%v matches the wrong errors", err)
	}
	if errors.Is(From(io.EOF, Connection), io.EOF) {
		t.Error("a wrapped EOF would end a result silently")
	}
}

func TestFromCopies(t *testing.T) {
	shared := Syntax.New("bad")
	if got := From(shared, Internal).At(3); !errors.Is(got, Syntax) || shared.Position != 0 {
		t.Errorf("got %v from %v", got, shared)
	}
}

func TestNearest(t *testing.T) {
	known := []string{"orders", "customers", "BootstrapServers", "id"}
	for name, want := range map[string]string{
		"odrers": "orders", "ORDER": "orders", "bootstrap": "BootstrapServers", "payments": "", "x": "", strings.Repeat("orders", 1000): "",
	} {
		if got := Nearest(name, known); got != want {
			t.Errorf("%.20s: got %q, want %q", name, got, want)
		}
	}
}

func TestRecoverTurnsAPanicIntoAnError(t *testing.T) {
	err := func() (err error) {
		defer Recover(&err)
		panic("out of step")
	}()
	if !errors.Is(err, Internal) || !strings.Contains(err.Error(), "out of step") {
		t.Errorf("got %v", err)
	}
}

func TestDueToTxKeepsTheKindAndSurvivesWrapping(t *testing.T) {
	plain := Unsupported.New("not in a transaction")
	marked := DueToTx(plain)
	if !errors.Is(marked, Unsupported) || marked.Error() != plain.Error() {
		t.Errorf("the mark changed the error: %v", marked)
	}
	if !errors.Is(Write.New("row 1: %w", marked), ErrDueToTx) || errors.Is(plain, ErrDueToTx) {
		t.Error("the mark must be on the copy alone, also when that is wrapped")
	}
}
