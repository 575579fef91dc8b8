package registry

import (
	"context"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// alias names a schema other than by its id.
type alias struct{ subject, name string }

// byAlias caches what fetch finds, and words its failure as ByID does.
func (c *Client) byAlias(ctx context.Context, key alias, fetch func() (*Schema, error)) (*Schema, error) {
	s, cached := c.aliased.get(key)
	if !cached {
		var err error
		switch s, err = fetch(); {
		case notFound(err):
			c.aliased.put(key, nil, min(c.ttl, unknownIDLifetime))
		case err != nil:
			return nil, c.explain(ctx, "the schema with "+key.name, err)
		default:
			s.Alias = key.name
			c.aliased.put(key, s, forever)
		}
	}
	if s == nil {
		return nil, unknownSchema(key.name)
	}
	return s, nil
}

func unknownSchema(name string) error {
	return sqlerr.BadMessage.New("the registry has no schema with %s", name).
		WithHint("check that RegistryUrl is the registry that the producer uses")
}

type contextID struct {
	Context string `json:"context"`
	ID      int    `json:"id"`
}

// ByGUID is ByID for a schema's GUID.
func (c *Client) ByGUID(ctx context.Context, subject, guid string) (*Schema, error) {
	return c.byAlias(ctx, alias{subject, "GUID " + guid}, func() (*Schema, error) {
		found, err := get[registered](ctx, c, "/schemas/guids/"+guid)
		if notFound(err) {
			// A registry that knows no GUIDs at all can still answer if there is just one schema to mean.
			if only, _ := c.Latest(ctx, subject); only != nil && only.GUID == "" && only.version == 1 {
				return new(*only), nil
			}
		}
		if err != nil {
			return nil, err
		}
		// The answer lacks the id, which tells newer from older, and the context of its references.
		ids, err := get[[]contextID](ctx, c, "/schemas/guids/"+guid+"/ids")
		if err != nil && status(err) == 0 {
			return nil, err
		}
		if len(ids) > 0 {
			home := ids[max(0, slices.IndexFunc(ids, func(id contextID) bool { return id.Context == "." }))]
			found.ID = home.ID
			if home.Context != "." && !strings.Contains(c.address, "/contexts/") {
				found.Subject = ":" + home.Context + ":"
			}
		}
		return c.withReferences(ctx, scopedID{subject, found.ID}, found)
	})
}
