//go:build cgo

package gateway

import (
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestAQueryThatGivesWayRunsAgain(t *testing.T) {
	t.Parallel()
	const budget, older = 128 << 20, 102 << 20
	f := start(t, Options{Limits: Limits{Memory: budget}})
	c := f.client()
	// Its groups take 15 MB, for which there is no room beside the older statement.
	sql := "SELECT max(n) AS m FROM " + f.numbers(1500) + " GROUP BY repeat('x', 10000) || n::text ORDER BY m DESC LIMIT 1"
	describe := &pgproto3.Describe{ObjectType: 'P'}
	for want, sent := range map[string]messages{
		"(m), 1499, SELECT 1, <I>":         queries(sql),
		bound + "(m), 1499, SELECT 1, <I>": {&parse{Query: sql}, &bind{}, describe, &execute{}, &pgproto3.Sync{}},
	} {
		account := f.server.budget.Open(t.Context(), 0, testkit.Patience)
		meter := account.Keeping(forConnection)
		meter.Note(older)
		c.send(sent...)
		testkit.Eventually(t, "the query has begun", func() bool { return f.server.budget.Used() > older+1<<20 })
		if err := meter.Set(account.Limit() - 1<<20); err != nil {
			t.Error(err)
		}
		account.Close()
		c.expect("after the older statement", c.replies(), want)
	}
}
