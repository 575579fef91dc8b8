// Package inspect finds what the system tables show of a cluster: its topics and
// groups, and how far each group is behind. However many there are, it sends each
// broker a fixed number of requests. A number that cannot be known is -1, and a
// notice says why.
package inspect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// Cluster is a cluster as one statement's user may see it.
type Cluster struct {
	Client               *kafka.Client
	SeesTopic, SeesGroup func(name string) bool
	// Staged has the commits of the user's open transaction, which count in place of the stored ones.
	Staged map[string]map[kafka.TP]kafka.Commit
	// Notice may be called from any goroutine.
	Notice func(format string, args ...any)
}

// Choice says which topics or groups are wanted.
type Choice struct {
	// Names, unless nil, holds all that are wanted, so that nothing need be listed.
	Names []string
	// Keeps, unless nil, is passed by all that are wanted.
	Keeps func(name string) bool
}

func (c Choice) keeps(name string) bool { return c.Keeps == nil || c.Keeps(name) }

// seenBy narrows the choice to the names that a user may see.
func (c Choice) seenBy(sees func(string) bool) Choice {
	keeps := func(name string) bool { return sees(name) && c.keeps(name) }
	return Choice{slices.DeleteFunc(slices.Clone(c.Names), func(name string) bool { return !keeps(name) }), keeps}
}

// gaps has, for each cause, the topics or groups of which something is unknown.
type gaps map[string][]string

func (g gaps) add(cause, name string) { g[cause] = append(g[cause], name) }

// tell gives one notice for each cause. what has a %s for the names.
func (c Cluster) tell(what, kind string, g gaps) {
	var notices []string
	for cause, names := range g {
		notices = append(notices, fmt.Sprintf(what, nameSome(kind, kafka.Union(names)))+": "+cause)
	}
	for _, notice := range kafka.Union(notices) {
		c.Notice("%s", notice)
	}
}

// nameSome names only the first few of many.
func nameSome(kind string, names []string) string {
	const maxNamed = 3
	var quoted []string
	for _, name := range names[:min(len(names), maxNamed)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	text := strings.Join(quoted, ", ")
	switch {
	case len(names) == 1:
		return kind + " " + text
	case len(names) > maxNamed:
		text += fmt.Sprint(" and ", len(names)-maxNamed, " more")
	}
	return kind + "s " + text
}

// The causes of gaps that topics and groups share.
const (
	noLeader    = "a partition has no leader"
	unsupported = "the broker does not take the request for that"
)

func denied(operation string) string { return "the cluster's ACLs deny " + operation }
