package kafka

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestCoordinatorThatDiesBehindAProxy(t *testing.T) {
	t.Parallel()
	k := testkit.Fake(t, kfake.NumBrokers(3))
	fake := k.Cluster.Fake()
	f := &txFixture{T: t, k: k, in: k.Topic(1), out: k.Topic(1), group: k.Name("g")}
	link := testkit.NewLink(t, 0)
	f.c = clientFor(t, "BootstrapServers="+strings.Join(link.Front(k.Brokers...), ","), Extras{})
	commit := f.member(1)[0]
	_, err := f.c.Commit(t.Context(), commit)
	wantNoError(t, err)

	wantNoError(t, fake.RemoveNode(fake.CoordinatorFor(f.group)))
	link.Cut() // the embedded broker would keep its connections
	link.Restore()
	commit.Member.SetTopics([]string{f.in, f.out})
	_, err = commit.Member.subscribe(t.Context(), nil)
	wantNoError(t, err)
	commit.Commits[0].Offset = 2
	_, err = f.c.Commit(t.Context(), commit)
	wantNoError(t, err)
	offsets, err := f.c.GroupOffsets(t.Context(), f.group, nil)
	wantNoError(t, err)
	if len(offsets) != 1 || offsets[0].Offset != 2 {
		t.Errorf("the group is at %v", offsets)
	}
}
