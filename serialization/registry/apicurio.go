package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Apicurio numbers each version with a global id, and each distinct text with a content
// id. Its Confluent-compatible API knows one of the two, by a setting of the server, so
// these are looked up in its own API. Version 2 of that is served by Apicurio 2 and 3.
var compatiblePath = regexp.MustCompile(`/apis/ccompat/v\d+/?$`)

const (
	ownPath = "/apis/registry/v2"
	// maxVersions is how many versions of a subject are listed.
	maxVersions = "10000"
)

// apicurioNotFound matches the name in an error of Apicurio's own API.
var apicurioNotFound = regexp.MustCompile(`"name"\s*:\s*"(Artifact|Content|Version|Group)NotFoundException"`)

// forApicurio adapts a request to Apicurio's own API.
func forApicurio(r *http.Request) {
	r.Header.Del("Content-Type")
	r.Header.Set("Accept", "*/*")
	if strings.HasSuffix(r.URL.Path, "/versions") {
		r.URL.RawQuery = "limit=" + maxVersions
	}
}

// IsApicurio reports that every address is that of Apicurio's Confluent-compatible API.
func (c *Client) IsApicurio() bool { return len(c.apicurio) == len(c.apis) }

// Numbering is one of Apicurio's two ways to number schemas.
type Numbering string

// The numberings.
const (
	GlobalID  Numbering = "global"
	ContentID Numbering = "content"
)

// Version has the ids of one version of a subject.
type Version struct {
	GlobalID  int `json:"globalId"`
	ContentID int `json:"contentId"`
}

// ID returns one of the ids.
func (v Version) ID(n Numbering) int {
	if n == GlobalID {
		return v.GlobalID
	}
	return v.ContentID
}

// Versions asks Apicurio for a subject's versions, and returns them from the newest.
func (c *Client) Versions(ctx context.Context, subject string) ([]Version, error) {
	list, err := getFrom[struct{ Versions []Version }](ctx, c, c.apicurio, artifact{ID: subject}.versionsPath())
	if err != nil && !notFound(err) {
		return nil, c.explain(ctx, fmt.Sprintf("the versions of subject %q", subject), err)
	}
	slices.SortFunc(list.Versions, func(a, b Version) int { return b.GlobalID - a.GlobalID })
	return list.Versions, nil
}

// artifact is a reference in Apicurio's own API.
type artifact struct {
	Name    string `json:"name"`
	Group   string `json:"groupId"`
	ID      string `json:"artifactId"`
	Version string `json:"version"`
}

func (a artifact) versionsPath() string {
	return "/groups/" + url.PathEscape(cmp.Or(a.Group, "default")) + "/artifacts/" + url.PathEscape(a.ID) + "/versions"
}

// ByApicurioID is ByID for an id that one of Apicurio's serializers wrote.
func (c *Client) ByApicurioID(ctx context.Context, subject string, n Numbering, id int) (*Schema, error) {
	if !c.IsApicurio() {
		return c.ownedByID(ctx, subject, id)
	}
	return c.byAlias(ctx, alias{subject, fmt.Sprintf("%s id %d", n, id)}, func() (*Schema, error) {
		path := fmt.Sprintf("/ids/%sIds/%d", n, id)
		text, err := getFrom[[]byte](ctx, c, c.apicurio, path)
		if err != nil {
			return nil, err
		}
		s := &Schema{ID: id, Type: languageOf(text), Text: string(text), subject: subject}
		if err := c.followArtifacts(ctx, s, path, map[artifact]bool{}); err != nil {
			// Not the schema's own absence, which would make its messages bad.
			return nil, c.explain(ctx, fmt.Sprintf("the references of the schema with %s id %d", n, id), err)
		}
		return s, nil
	})
}

func (c *Client) followArtifacts(ctx context.Context, s *Schema, path string, seen map[artifact]bool) error {
	refs, err := getFrom[[]artifact](ctx, c, c.apicurio, path+"/references")
	if err != nil && status(err) != http.StatusNotFound { // early releases have no references
		return err
	}
	for _, ref := range refs {
		if seen[ref] {
			continue
		}
		seen[ref] = true
		if len(seen) > maxReferences {
			return tooManyReferences(s.ID)
		}
		target := ref.versionsPath() + "/" + url.PathEscape(ref.Version)
		text, err := getFrom[[]byte](ctx, c, c.apicurio, target)
		if err != nil {
			return err
		}
		if err := c.followArtifacts(ctx, s, target, seen); err != nil {
			return err
		}
		s.References = append(s.References, Reference{ref.Name, string(text)})
	}
	return nil
}

// ownedByID serves a registry that has only one numbering. It need not be the producer's,
// so the id must be that of one of the subject's versions.
func (c *Client) ownedByID(ctx context.Context, subject string, id int) (*Schema, error) {
	name := fmt.Sprintf("id %d under subject %q", id, subject)
	s, err := c.byAlias(ctx, alias{subject, name}, func() (*Schema, error) {
		if latest, _ := c.Latest(ctx, subject); latest != nil && latest.ID == id {
			return new(*latest), nil
		}
		owners, err := get[[]sr.SubjectVersion](sr.WithParams(ctx, sr.ShowDeleted), c, fmt.Sprintf("/schemas/ids/%d/versions", id))
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(owners, func(v sr.SubjectVersion) bool { return contextPrefix.ReplaceAllString(v.Subject, "") == subject }) {
			return nil, &sr.ResponseError{StatusCode: http.StatusNotFound, ErrorCode: sr.ErrSchemaNotFound.Code}
		}
		shared, err := c.ByID(ctx, subject, id)
		if err != nil {
			return nil, err
		}
		return new(*shared), nil
	})
	if errors.Is(err, sqlerr.BadMessage) {
		return nil, sqlerr.From(err, sqlerr.BadMessage).WithHint("the id is written as Apicurio writes it; for Apicurio, RegistryUrl ends in /apis/ccompat/v7")
	}
	return s, err
}

// languageOf judges a schema by its text, since Apicurio sends nothing else for an id.
func languageOf(text []byte) sr.SchemaType {
	var parsed any
	switch {
	case json.Unmarshal(text, &parsed) != nil:
		return sr.TypeProtobuf
	case isAvro(parsed):
		return sr.TypeAvro
	}
	return sr.TypeJSON
}

// isAvro relies on Avro's writing a plain string or boolean as its name alone.
func isAvro(schema any) bool {
	object, isObject := schema.(map[string]any)
	if !isObject {
		_, isBoolean := schema.(bool)
		return !isBoolean && schema != nil
	}
	switch object["type"] {
	case "record", "error", "enum", "fixed", "map", "int", "long", "float", "double", "bytes":
		return true
	case "array":
		return object["$schema"] == nil && isAvro(object["items"])
	}
	return object["logicalType"] != nil || object["avro.java.string"] != nil
}
