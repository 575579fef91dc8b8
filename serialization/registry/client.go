// Package registry reads schemas from a Confluent-compatible schema registry,
// and caches them. It never registers or changes one.
//
// It is not for users, and may change in any release. Set RegistryUrl instead.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// An unknown id is remembered only briefly: a replica may learn of it soon.
	unknownIDLifetime = 2 * time.Second
	maxCached         = 10_000
	maxReferences     = 1000
)

// Config says where the registry is and how to log in.
type Config struct {
	// URL is one address with its scheme, or several with commas between them.
	URL                   string
	User, Password, Token string
	OAuth                 config.OAuthClient
	Certificates          config.Certificates
	// Cluster and IdentityPool are what Confluent Cloud wants beside a token.
	Cluster, IdentityPool string
	// Timeout limits one look-up, with its fail-overs and retries. 0 is 30 seconds.
	Timeout time.Duration
	// TTL is how long a subject's latest version is remembered.
	TTL time.Duration
}

// ConfigOf picks the registry's settings, and none of the brokers'.
func ConfigOf(cfg *config.Config) Config {
	return Config{
		URL: cfg.RegistryURL, User: cfg.RegistryUser, Password: cfg.RegistryPassword, Token: cfg.RegistryToken,
		OAuth: cfg.RegistryOAuth, Certificates: cfg.RegistryCertificates, Cluster: cfg.RegistryCluster, IdentityPool: cfg.RegistryIdentityPool,
		Timeout: cfg.Timeout, TTL: cfg.SchemaCacheTTL,
	}
}

// Schema is a registered schema with all that it refers to. It is shared, and
// must not be changed.
type Schema struct {
	ID int
	// Alias is set if it was found by something other than ID, which then only tells
	// newer from older.
	Alias string
	GUID  string // "" in older registries
	Type  sr.SchemaType
	Text  string
	// References holds direct and indirect references, each once, and each
	// after those that it needs.
	References []Reference

	subject   string // the one that it was looked up by
	version   int    // within that subject, or 0
	writeRule *rule
}

// registered is a schema as the registry sends it.
type registered struct {
	ID         int                  `json:"id"`
	GUID       string               `json:"guid"`
	Subject    string               `json:"subject"` // with its context; older registries leave it out by id
	Version    int                  `json:"version"`
	Type       sr.SchemaType        `json:"schemaType"`
	Text       string               `json:"schema"`
	References []sr.SchemaReference `json:"references"`
	Rules      ruleSet              `json:"ruleSet"`
}

// Reference is a schema that another one knows by Name.
type Reference struct{ Name, Text string }

// Client is safe for concurrent use.
type Client struct {
	apis         []*sr.Client           // one for each address
	apicurio     []*sr.Client           // one for each that is Apicurio's, to its own API
	prepare      func() error           // reads the certificates and sets tokens, once
	tokens       *login.Kept[string]    // nil without OAuth
	lastToken    atomic.Pointer[string] // a secret too
	transport    *http.Transport
	timeout, ttl time.Duration
	address      string // without credentials
	secrets      []string

	preferred atomic.Int32 // the address that answered last
	reached   atomic.Bool

	byID     cache[scopedID, *Schema] // nil for an unknown id
	aliased  cache[alias, *Schema]    // likewise
	latest   cache[string, *Schema]   // nil for an unknown subject
	versions cache[version, registered]
}

// scopedID names a schema. An id alone does not, as each context counts its own.
type scopedID struct {
	subject string
	id      int
}

type version struct {
	subject string
	number  int
}

const latestVersion = -1

func (v version) path() string {
	number := strconv.Itoa(v.number)
	if v.number == latestVersion {
		number = "latest"
	}
	return "/subjects/" + url.PathEscape(v.subject) + "/versions/" + number
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Forget makes the next Latest of a subject ask the registry.
func (c *Client) Forget(subject string) { c.latest.remove(subject) }

// ByID returns the schema that a message of the subject's topic names. An id that
// the registry does not know is a sqlerr.BadMessage; no other failure is.
func (c *Client) ByID(ctx context.Context, subject string, id int) (*Schema, error) {
	key := scopedID{subject, id}
	s, cached := c.byID.get(key)
	if !cached {
		found, err := c.fetchByID(ctx, key)
		switch {
		case notFound(err):
			c.byID.put(key, nil, min(c.ttl, unknownIDLifetime))
		case err != nil:
			return nil, c.explain(ctx, fmt.Sprintf("schema %d of subject %q", id, subject), err)
		default:
			if s, err = c.resolve(ctx, key, found); err != nil {
				return nil, err
			}
		}
	}
	if s == nil {
		return nil, unknownSchema(fmt.Sprint("id ", id))
	}
	return s, nil
}

// fetchByID sends the subject along, by which the registry finds the context.
// Under another naming strategy the id is not the subject's, and a registry may
// then deny having it, so the id alone is next. A forbidden subject may hide the
// right context, so there the id alone is used only if it has one meaning.
func (c *Client) fetchByID(ctx context.Context, key scopedID) (registered, error) {
	path := fmt.Sprint("/schemas/ids/", key.id)
	found, err := get[registered](sr.WithParams(ctx, sr.Subject(key.subject)), c, path)
	if notFound(err) || status(err) == http.StatusForbidden && c.oneContext(ctx) {
		return get[registered](ctx, c, path)
	}
	return found, err
}

// oneContext reports that an id is known to have only one meaning: the address
// names a context, or the registry has none but the default.
func (c *Client) oneContext(ctx context.Context) bool {
	if strings.Contains(c.address, "/contexts/") {
		return true
	}
	names, err := get[[]string](ctx, c, "/contexts")
	if err != nil {
		return status(err) == http.StatusNotFound
	}
	return !slices.ContainsFunc(names, func(name string) bool { return name != "." })
}

// Latest returns the last version of a subject, or nil if there is no such
// subject.
func (c *Client) Latest(ctx context.Context, subject string) (*Schema, error) {
	s, cached := c.latest.get(subject)
	if cached {
		return s, nil
	}
	found, err := get[registered](ctx, c, version{subject, latestVersion}.path())
	if err == nil {
		if s, err = c.resolve(ctx, scopedID{subject, found.ID}, found); err != nil {
			return nil, err
		}
	} else if !notFound(err) {
		return nil, c.explain(ctx, fmt.Sprintf("subject %q", subject), err)
	}
	c.latest.put(subject, s, c.ttl)
	return s, nil
}

// resolve fetches the references of a schema, and caches the result.
func (c *Client) resolve(ctx context.Context, key scopedID, found registered) (*Schema, error) {
	s, err := c.withReferences(ctx, key, found)
	if err == nil {
		c.byID.put(key, s, forever)
	}
	return s, err
}

func (c *Client) withReferences(ctx context.Context, key scopedID, found registered) (*Schema, error) {
	if found.Text == "" {
		return nil, c.explain(ctx, fmt.Sprint("schema ", key.id), errNotARegistry)
	}
	s := &Schema{ID: key.id, GUID: found.GUID, Type: found.Type, Text: found.Text, subject: key.subject, version: found.Version, writeRule: found.Rules.firstOnWrite()}
	seen := map[sr.SchemaReference]bool{}
	var follow func(parent string, refs []sr.SchemaReference) error
	follow = func(parent string, refs []sr.SchemaReference) error {
		for _, ref := range refs {
			ref.Subject = inContextOf(parent, ref.Subject)
			if seen[ref] {
				continue
			}
			seen[ref] = true
			if len(seen) > maxReferences {
				return tooManyReferences(key.id)
			}
			target, err := c.version(ctx, version{ref.Subject, ref.Version})
			if err != nil {
				return err
			}
			if err := follow(cmp.Or(target.Subject, ref.Subject), target.References); err != nil {
				return err
			}
			s.References = append(s.References, Reference{ref.Name, target.Text})
		}
		return nil
	}
	if err := follow(cmp.Or(found.Subject, key.subject), found.References); err != nil {
		return nil, err
	}
	return s, nil
}

func tooManyReferences(id int) error {
	return sqlerr.Limit.New("schema %d has more than %d references", id, maxReferences)
}

var contextPrefix = regexp.MustCompile(`^:\.[^:]*:`)

// inContextOf gives a subject that names no context the one of its parent.
func inContextOf(parent, subject string) string {
	if contextPrefix.MatchString(subject) {
		return subject
	}
	return contextPrefix.FindString(parent) + subject
}

func (c *Client) version(ctx context.Context, v version) (registered, error) {
	if s, cached := c.versions.get(v); cached {
		return s, nil
	}
	// Old messages may refer to a version that has since been soft-deleted.
	found, err := get[registered](sr.WithParams(ctx, sr.ShowDeleted), c, v.path())
	if err != nil {
		return found, c.explain(ctx, fmt.Sprintf("version %d of the referenced subject %q", v.number, v.subject), err)
	}
	if v.number != latestVersion {
		c.versions.put(v, found, forever)
	}
	return found, nil
}

// notFound tells the registry's own "no such thing" from the 404 of a proxy or
// a wrong path, which must not make good messages look bad.
func notFound(err error) bool {
	e, ok := errors.AsType[*sr.ResponseError](err)
	if !ok || e.StatusCode != http.StatusNotFound {
		return false
	}
	known := e.SchemaError()
	return known == sr.ErrSubjectNotFound || known == sr.ErrVersionNotFound || known == sr.ErrSchemaNotFound ||
		apicurioNotFound.Match(e.Raw)
}

const forever = time.Duration(1<<63 - 1)

// cache is a map whose entries expire. It starts afresh when it is full.
type cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]entry[V]
}

type entry[V any] struct {
	value    V
	stored   time.Time
	lifetime time.Duration
}

func (c *cache[K, V]) get(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.entries[key]; ok && time.Since(e.stored) < e.lifetime {
		return e.value, true
	}
	return value, false
}

func (c *cache[K, V]) put(key K, value V, lifetime time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= maxCached {
		c.entries = map[K]entry[V]{}
	}
	c.entries[key] = entry[V]{value, time.Now(), lifetime}
}

func (c *cache[K, V]) remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}
