package table

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// The schemas in which topics appear.
var kinds = map[string]Kind{"public": Decoded, "raw": Raw, "latest": Latest}

// KindOf returns the kind of table that a schema holds.
func KindOf(schemaName string) (Kind, bool) {
	kind, ok := kinds[strings.ToLower(schemaName)]
	return kind, ok
}

// reading is one way to take a dotted name.
type reading struct {
	name   string
	kind   Kind
	quoted bool
}

// readings gives the whole text first, then schema.topic, then catalog.schema.topic.
func readings(parts []sqlparse.Name, catalogs []string) []reading {
	var all []reading
	for skip := 0; skip < len(parts) && skip <= 2; skip++ {
		// A missing topic shop.public.orders must not pass for the topic orders.
		if skip == 2 && !slices.ContainsFunc(catalogs, func(c string) bool { return strings.EqualFold(c, parts[0].Text) }) {
			break
		}
		r := reading{}
		if skip > 0 {
			kind, ok := KindOf(parts[skip-1].Text)
			if !ok {
				continue
			}
			r.kind = kind
		}
		texts := make([]string, 0, len(parts))
		for _, p := range parts[skip:] {
			texts = append(texts, p.Text)
			r.quoted = r.quoted || p.Quoted
		}
		r.name = strings.Join(texts, ".")
		all = append(all, r)
	}
	return all
}

// Resolve returns the table that a name in SQL means. catalogs are the names
// that may stand before a schema.
func (v *View) Resolve(ctx context.Context, parts []sqlparse.Name, catalogs []string) (*Table, error) {
	all := readings(parts, catalogs)
	if r, ok := v.guess(ctx, all); ok {
		return v.Named(ctx, r.name, r.kind, false)
	}
	r, err := v.find(ctx, all, parts[0].Pos)
	if err != nil {
		return nil, err
	}
	return v.Named(ctx, r.name, r.kind, false)
}

// find returns the reading that is a table, with the table's exact name.
func (v *View) find(ctx context.Context, all []reading, pos int) (reading, error) {
	var denied error
	for _, r := range all {
		file, err := v.file(r.name)
		found := file != nil
		if err == nil && !found {
			found, err = v.isTopic(ctx, r.name)
		}
		switch {
		case found:
			return r, nil
		case errors.Is(err, sqlerr.Permission):
			// A broker with ACLs denies also the names that do not exist.
			denied = err
		case err != nil:
			return reading{}, err
		}
	}
	names, err := v.Names(ctx)
	if err != nil {
		return reading{}, err
	}
	for _, r := range all {
		var matches []string
		for _, name := range names {
			if !r.quoted && strings.EqualFold(name, r.name) {
				matches = append(matches, name)
			}
		}
		if len(matches) == 1 {
			return reading{name: matches[0], kind: r.kind}, nil
		}
		if len(matches) > 1 {
			return reading{}, sqlerr.UnknownTable.New("%q could be any of the topics %q", r.name, matches).
				WithHint("write it in its exact case").At(pos)
		}
	}
	if denied != nil {
		return reading{}, denied
	}
	return reading{}, unknownTable(all[len(all)-1].name, names).At(pos)
}
