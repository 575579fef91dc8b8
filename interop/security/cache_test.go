//go:build interop

package security_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// testCacheRights takes Read away from a user whose answer is cached, and who may still Describe.
func testCacheRights(t *testing.T, b *broker) {
	topic := b.Topic(1)
	b.Send(topic, 0, `{"n":1}`, `{"n":2}`)
	onTopic := func(operations ...kadm.ACLOperation) *kadm.ACLBuilder {
		return kadm.NewACLs().Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(operations...)
	}
	b.allow(t, "worker", onTopic(kadm.OpRead, kadm.OpDescribe))
	db, query := open(t, b.as("worker")), "SELECT sum(n) FROM "+topic
	wantPlan := func(part string) {
		t.Helper()
		wantRows(t, db, query, "3")
		if plan := strings.Join(testkit.Rows(t, db, "EXPLAIN "+query), "\n"); !strings.Contains(plan, part) {
			t.Errorf("the plan lacks %q:\n%s", part, plan)
		}
	}
	wantPlan("DescribeConfigs")
	b.allow(t, "worker", onTopic(kadm.OpDescribeConfigs))
	testkit.Rows(t, db, "CALL ClearCache()")
	wantPlan("Cached: 2 messages")

	read := onTopic(kadm.OpRead).Allow("User:worker").AllowHosts("*")
	if _, err := b.Admin.DeleteACLs(t.Context(), read); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "Read is taken away", func() bool {
		_, err := testkit.TryRows(t.Context(), db, query+" WITH (Cache = false)")
		return err != nil
	})
	wantError(t, db, query, sqlerr.Permission, topic, "ACL")
}
