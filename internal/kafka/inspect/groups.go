package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// Group is a group of any type. Type and State are "" where they are not known.
type Group struct {
	ID, Type, State string
	Members         []Member
	// whyNoMembers is the cause if Members is not known.
	whyNoMembers string
	// topics are those that the members subscribe to or have been given.
	topics []string
	// unsettled says that a rebalance hides what the members subscribe to.
	unsettled bool
}

// KnowsMembers reports whether Members is the group's own list.
func (g *Group) KnowsMembers() bool { return g.whyNoMembers == "" }

// Member is a member of a group, with its partitions in order.
type Member struct {
	ID, InstanceID, ClientID, Host string
	Assigned                       []kafka.TP
}

const (
	stateEmpty = "Empty"
	stateDead  = "Dead"
)

// Groups returns the chosen groups in order. Only their ids, types and states are sure to be filled in.
func (c Cluster) Groups(ctx context.Context, chosen Choice) ([]Group, error) {
	return c.findGroups(ctx, chosen, false)
}

// GroupsWithMembers is Groups with their members, and of each member's partitions those that the user may see.
func (c Cluster) GroupsWithMembers(ctx context.Context, chosen Choice) ([]Group, error) {
	groups, err := c.findGroups(ctx, chosen, true)
	unknown := gaps{}
	for _, g := range groups {
		if !g.KnowsMembers() {
			unknown.add(g.whyNoMembers, g.ID)
		}
		for i, m := range g.Members {
			g.Members[i].Assigned = slices.DeleteFunc(m.Assigned, func(tp kafka.TP) bool { return !c.SeesTopic(tp.Topic) })
		}
	}
	c.tell("the members of %s are NULL", "group", unknown)
	return groups, err
}

func (c Cluster) findGroups(ctx context.Context, chosen Choice, withMembers bool) (_ []Group, err error) {
	chosen = chosen.seenBy(c.SeesGroup)
	if len(chosen.Names) > 0 {
		lacks, err := c.Client.LacksGroupsTopic(ctx)
		if err != nil {
			return nil, err
		}
		if lacks {
			chosen.Names = nil
		}
	}
	groups := map[string]Group{}
	for _, id := range chosen.Names {
		if len(id) <= kafka.MaxGroupID {
			groups[id] = Group{ID: id}
		}
	}
	if chosen.Names == nil {
		if groups, err = c.listGroups(ctx, chosen); err != nil {
			return nil, err
		}
	}
	needsDescribing := func(g Group) bool { return g.Type == "" || withMembers && g.State != stateEmpty }
	if err := c.describeGroups(ctx, groups, needsDescribing); err != nil {
		return nil, err
	}
	if chosen.Names != nil {
		if err := c.listDenied(ctx, groups); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b Group) int { return cmp.Compare(a.ID, b.ID) }), nil
}

// listGroups gives no types from a broker before Kafka 3.8.
func (c Cluster) listGroups(ctx context.Context, chosen Choice) (map[string]Group, error) {
	listed, whole, err := c.Client.ListGroups(ctx)
	if err != nil {
		return nil, err
	}
	if !whole {
		c.Notice("groups may be missing: a partition of %s, where Kafka keeps them, has no leader", kafka.GroupsTopic)
	}
	groups := map[string]Group{}
	for _, g := range listed {
		if chosen.keeps(g.Group) && g.GroupState != stateDead {
			groups[g.Group] = Group{ID: g.Group, Type: typeNamed(g.GroupType), State: g.GroupState}
		}
	}
	return groups, nil
}

// typeNamed spells a type as the GroupType property does.
func typeNamed(listed string) string {
	if listed == "" {
		return ""
	}
	return strings.ToUpper(listed[:1]) + strings.ToLower(listed[1:])
}

// listDenied gives a named group that may not be described the row that it has in a list of
// all groups. If it is not in that list, nothing tells whether it exists.
func (c Cluster) listDenied(ctx context.Context, groups map[string]Group) error {
	if !slices.ContainsFunc(slices.Collect(maps.Values(groups)), func(g Group) bool { return !g.KnowsMembers() }) {
		return nil
	}
	listed, err := c.listGroups(ctx, Choice{})
	if err != nil {
		return err
	}
	unknown := gaps{}
	for id, g := range groups {
		entry, exists := listed[id]
		switch {
		case g.KnowsMembers():
		case !exists:
			unknown.add(g.whyNoMembers, id)
			delete(groups, id)
		case entry.State == stateEmpty:
			groups[id] = entry
		default:
			entry.whyNoMembers = g.whyNoMembers
			groups[id] = entry
		}
	}
	c.tell("nothing is shown of %s", "group", unknown)
	return nil
}

// describeGroups replaces groups with their descriptions, and removes those that do not exist.
// Each type has a request of its own, so a group of unknown type is tried as each in turn.
func (c Cluster) describeGroups(ctx context.Context, groups map[string]Group, needed func(Group) bool) error {
	pending := maps.Clone(groups)
	maps.DeleteFunc(pending, func(_ string, g Group) bool { return !needed(g) })
	// A group changes between Classic and Consumer as its members do, so the type in the list
	// may be out of date. The second round tries the types that the first has not.
	for _, firstRound := range []bool{true, false} {
		for _, d := range describers {
			var ids []string
			for id, g := range pending {
				if likely := g.Type == "" || g.Type == d.groupType; likely == firstRound {
					ids = append(ids, id)
				}
			}
			answers, err := d.describe(ctx, c.Client, ids)
			if err != nil {
				return err
			}
			for id, answer := range answers {
				if g, found := described(pending[id], d.groupType, answer); found {
					groups[id] = g
					delete(pending, id)
				}
			}
		}
	}
	for id, g := range pending {
		if g.Type == "" || slices.ContainsFunc(describers, func(d describer) bool { return d.groupType == g.Type }) {
			delete(groups, id)
		} else {
			g.whyNoMembers = "kafkasql does not know groups of type " + g.Type
			groups[id] = g
		}
	}
	return nil
}

// described adds a coordinator's answer to what is known of a group.
func described(known Group, groupType string, answer kafka.GroupAnswer[Group]) (_ Group, found bool) {
	if answer.Refusal != nil {
		known.whyNoMembers = whyRefused(answer.Refusal)
		return known, kafka.Denied(answer.Refusal) || known.Type == groupType
	}
	g := answer.Value
	g.ID, g.Type = known.ID, groupType
	slices.SortFunc(g.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	for _, m := range g.Members {
		slices.SortFunc(m.Assigned, kafka.CompareTPs)
		g.topics = append(g.topics, kafka.TopicsOf(m.Assigned)...)
	}
	g.topics = slices.DeleteFunc(kafka.Union(g.topics), func(topic string) bool { return !kafka.LegalTopic(topic) })
	return g, g.State != stateDead // how a broker before Kafka 4.0 says that it has no such group
}

func whyRefused(refusal error) string {
	switch {
	case kafka.Unsupported(refusal):
		return unsupported
	case kafka.RefusedWith(refusal, kerr.TopicAuthorizationFailed):
		return deniedTopicOfGroup
	}
	return denied("Describe on the group")
}

var deniedTopicOfGroup = denied("Describe on a topic that the group reads")
