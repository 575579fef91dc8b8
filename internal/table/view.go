package table

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// View is the catalog as one statement sees it. A topic that is not visible
// does not exist. It is safe for concurrent use.
type View struct {
	cfg *config.Config
	*viewState
}

// viewState is what the views of one statement share.
type viewState struct {
	catalog *Catalog
	visible func(topic string) bool
	began   time.Time
	// held, if set, chooses among the topics that match a pattern now.
	held func(pattern string, now []string, live bool) []string

	mu     sync.Mutex
	since  time.Time // older samples will not do
	topics []string
	files  []*schema.File
	loaded bool
	ids    map[string]kafka.TopicID
	// layouts has what the statement knows of each topic, so that planning it again
	// changes nothing but what its reading has taught.
	layouts map[keptKey]*layout
	// guessing lets Resolve go by what was last seen. guesses has a check of each time it did.
	guessing bool
	guesses  []*guess
}

// View returns the view of a statement that starts now.
func (c *Catalog) View(cfg *config.Config, visible func(topic string) bool) *View {
	now := time.Now()
	return &View{cfg, &viewState{catalog: c, visible: visible, began: now, since: now.Add(-cfg.SchemaCacheTTL)}}
}

// With returns the view for tables of the same statement that have other window and format properties.
func (v *View) With(cfg *config.Config) *View { return &View{cfg, v.viewState} }

// HoldMatches has a function choose the topics of each pattern. It comes before any table is opened.
func (v *View) HoldMatches(held func(pattern string, now []string, live bool) []string) {
	v.held = held
}

// Began returns when the statement did.
func (v *View) Began() time.Time { return v.began }

// Resample makes the view sample afresh, and reports false if it had already.
func (v *View) Resample() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	first := v.since.Before(v.began)
	v.since = v.began
	if first {
		clear(v.layouts)
	}
	return first
}

// Fresh reports that the view takes no sample from before its statement.
func (v *View) Fresh() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return !v.since.Before(v.began)
}

// TopicIDs returns the topics that the statement's tables were made for.
func (v *View) TopicIDs() map[string]kafka.TopicID {
	v.mu.Lock()
	defer v.mu.Unlock()
	return maps.Clone(v.ids)
}

func (v *View) noteID(topic string, id kafka.TopicID) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.ids == nil {
		v.ids = map[string]kafka.TopicID{}
	}
	v.ids[topic] = id
}

// Topics lists the visible topics.
func (v *View) Topics(ctx context.Context) ([]string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	var err error
	if v.topics == nil {
		v.topics, err = v.listTopics(ctx, nil)
	}
	return v.topics, err
}

func (v *View) listTopics(ctx context.Context, pattern *regexp.Regexp) ([]string, error) {
	all, err := v.catalog.client.Topics(ctx)
	if err != nil {
		return nil, err
	}
	topics := make([]string, 0, len(all))
	for _, t := range all {
		if v.visible(t) && (pattern == nil || pattern.MatchString(t)) {
			topics = append(topics, t)
		}
	}
	return topics, nil
}

// Files lists the schema files whose topics are all visible. They are read for
// each statement, so that an edit counts at once.
func (v *View) Files() ([]*schema.File, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.loaded || v.cfg.Location == "" {
		return v.files, nil
	}
	files, err := schema.LoadDir(v.cfg.Location)
	if err != nil {
		return nil, err
	}
	v.files = slices.DeleteFunc(files, func(f *schema.File) bool {
		if f.Pattern != "" {
			return !v.visible(f.Table)
		}
		return slices.ContainsFunc(topicsOf(f), func(t string) bool { return !v.visible(t) })
	})
	v.loaded = true
	return v.files, nil
}

func topicsOf(f *schema.File) []string {
	switch {
	case len(f.Topics) > 0:
		return f.Topics
	case f.Topic != "":
		return []string{f.Topic}
	default:
		return []string{f.Table}
	}
}

func (v *View) file(name string) (*schema.File, error) {
	files, err := v.Files()
	if i := slices.IndexFunc(files, func(f *schema.File) bool { return f.Table == name }); i >= 0 {
		return files[i], nil
	}
	return nil, err
}

// Names lists the tables: the topics and those that schema files declare.
func (v *View) Names(ctx context.Context) ([]string, error) {
	topics, err := v.Topics(ctx)
	if err != nil {
		return nil, err
	}
	files, err := v.Files()
	names := slices.Clone(topics)
	for _, f := range files {
		names = append(names, f.Table)
	}
	return kafka.Union(names), err
}

// CheckTopic returns an error unless the topic exists and is visible.
func (v *View) CheckTopic(ctx context.Context, topic string) error {
	if ok, err := v.isTopic(ctx, topic); ok || err != nil {
		return err
	}
	topics, err := v.Topics(ctx)
	if err != nil {
		return err
	}
	return unknownTable(topic, topics)
}

func (v *View) isTopic(ctx context.Context, name string) (bool, error) {
	if !v.visible(name) {
		return false, nil
	}
	_, err := v.catalog.client.ShapeOf(ctx, name)
	if errors.Is(err, sqlerr.UnknownTable) {
		return false, nil
	}
	return err == nil, err
}

func unknownTable(name string, known []string) *sqlerr.Error {
	return sqlerr.UnknownTable.New("there is no topic %q", name).
		WithHint("SHOW TABLES lists them, and CALL CreateTopic(...) makes one").Suggest(name, known)
}

// Named returns the table of exactly this name, which is known to exist. With
// stale it takes the layouts at hand, and refreshes old ones in the background.
func (v *View) Named(ctx context.Context, name string, kind Kind, stale bool) (*Table, error) {
	t := &Table{Name: name, Kind: kind, Topics: []string{name}, view: v}
	var err error
	if t.file, err = v.file(name); err != nil {
		return nil, err
	}
	if t.file != nil && t.file.Pattern != "" {
		err = t.match(ctx, t.file.Pattern)
	} else if t.file != nil {
		t.Topics = topicsOf(t.file)
	}
	if err != nil {
		return nil, err
	}
	return t, t.load(ctx, stale)
}

// Union returns several topics as one table.
func (v *View) Union(ctx context.Context, topics []string, kind Kind) (*Table, error) {
	t := &Table{Name: "topics", Kind: kind, view: v}
	for _, topic := range topics {
		if err := v.CheckTopic(ctx, topic); err != nil {
			return nil, err
		}
		if !slices.Contains(t.Topics, topic) {
			t.Topics = append(t.Topics, topic)
		}
	}
	return t, t.load(ctx, false)
}

// Matching returns as one table the topics whose whole name matches.
func (v *View) Matching(ctx context.Context, pattern string, kind Kind) (*Table, error) {
	t := &Table{Name: "topics", Kind: kind, view: v}
	if err := t.match(ctx, pattern); err != nil {
		return nil, err
	}
	return t, t.load(ctx, false)
}

func (t *Table) match(ctx context.Context, pattern string) error {
	re, err := WholeName(pattern)
	if err != nil {
		return err
	}
	t.pattern = pattern
	t.Matches = func(ctx context.Context) ([]string, error) { return t.view.listTopics(ctx, re) }
	t.Topics, err = t.Matches(ctx)
	if err == nil && t.view.held != nil {
		t.Topics = t.view.held(pattern, t.Topics, t.view.cfg.ReadDuration > 0)
	}
	return err
}

// WholeName compiles a regular expression that must match all of a name.
func WholeName(pattern string) (*regexp.Regexp, error) {
	// Alone first: "a)|(b" would otherwise slip out of the anchors.
	re, err := regexp.Compile(pattern)
	if err == nil {
		re, err = regexp.Compile("^(?:" + pattern + ")$")
	}
	if err != nil {
		return nil, sqlerr.InvalidArgument.New("bad pattern %q: %w", pattern, err).
			WithHint("a pattern is a regular expression, such as 'orders-.*'")
	}
	return re, nil
}

func (t *Table) load(ctx context.Context, stale bool) error {
	if t.Kind == Raw {
		for _, topic := range t.Topics {
			t.view.noteID(topic, t.view.catalog.client.KnownID(topic))
		}
		return t.setColumns()
	}
	t.view.mu.Lock()
	since := t.view.since
	t.view.mu.Unlock()
	layouts := make([]*layout, len(t.Topics))
	err := InParallel(ctx, len(t.Topics), func(ctx context.Context, i int) (err error) {
		layouts[i], err = t.keptLayout(ctx, t.Topics[i], since, stale)
		return err
	})
	if err != nil {
		return err
	}
	t.layouts = make(map[string]*layout, len(layouts))
	for i, l := range layouts {
		t.layouts[t.Topics[i]] = l
		t.view.noteID(t.Topics[i], l.topicID)
	}
	return t.setColumns()
}

// keptLayout returns the statement's layout of a topic.
func (t *Table) keptLayout(ctx context.Context, topic string, since time.Time, stale bool) (*layout, error) {
	r, err := t.recipe(topic)
	if err != nil {
		return nil, err
	}
	if l := t.view.kept(t.view.catalog.entry(r)); l != nil {
		return l, nil
	}
	l, err := t.view.layout(ctx, r, since, stale)
	if err == nil && !stale {
		t.view.keep(l)
	}
	return l, err
}

func (t *Table) recipe(topic string) (recipe, error) {
	r := recipe{topic: topic, format: t.view.cfg.Format, file: t.file, uncommitted: t.view.cfg.ReadUncommitted}
	if r.file != nil {
		return r, nil
	}
	// In topics(...), a topic keeps the schema file that is its own.
	own, err := t.view.file(topic)
	if own != nil && own.Pattern == "" && slices.Contains(topicsOf(own), topic) {
		r.file = own
	}
	return r, err
}

func (v *View) layout(ctx context.Context, r recipe, since time.Time, stale bool) (*layout, error) {
	get := v.catalog.layout
	if stale {
		get = v.catalog.anyLayout
	}
	l, err := get(ctx, r, since)
	if err != nil {
		return nil, err
	}
	l, err = v.withColumnsProperty(l)
	return l, inTopic(err, r.topic)
}

// InParallel calls work for 0 to n-1, a few at a time, until one fails.
func InParallel(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	if n == 1 {
		return work(ctx, 0)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelSamples)
	for i := range n {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(ctx, i)
		})
	}
	return group.Wait()
}
