package pgcatalog

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// Finder returns the cast from a name to a kind of reference.
func (c *Catalog) Finder(ctx context.Context, kind uint32) (*function.Function, error) {
	return &function.Function{
		Name: fmt.Sprint("oid of ", kind), Args: []sqltype.Type{sqltype.Text}, Result: sqltype.Type{Base: batch.Bigint, OID: kind}, OfCatalog: true,
		Run: func(_ *function.Call, a arguments) (batch.Value, error) { return c.lookUp(kind, string(a[0].Bytes)) },
	}, c.listFor(ctx, kind)
}

// Namer returns the cast from a kind of reference to text.
func (c *Catalog) Namer(ctx context.Context, kind uint32) (*function.Function, error) {
	return &function.Function{
		Name: fmt.Sprint("name of ", kind), Args: []sqltype.Type{sqltype.Bigint}, Result: sqltype.Text, OfCatalog: true,
		Run: func(_ *function.Call, a arguments) (batch.Value, error) {
			return batch.OfText(c.name(kind, a[0].Int)), nil
		},
	}, c.listFor(ctx, kind)
}

// listFor lists the topics, if the kind of reference is to a table.
func (c *Catalog) listFor(ctx context.Context, kind uint32) error {
	if kind != sqltype.RegClass {
		return nil
	}
	_, err := c.list(ctx)
	return err
}

// lookUp takes an object's name, or its OID in digits.
func (c *Catalog) lookUp(kind uint32, name string) (batch.Value, error) {
	if oid, err := strconv.ParseUint(name, 10, 32); err == nil {
		return batch.OfInt(int64(oid)), nil
	}
	if oid, found := c.find(kind, name); found {
		return batch.OfInt(int64(oid)), nil
	}
	if kind == sqltype.RegClass {
		return batch.Value{}, sqlerr.UnknownTable.New("table %q does not exist", name)
	}
	return batch.Value{}, sqlerr.InvalidArgument.New("there is no object %q", name).WithCode("42704")
}

// relationNamed takes a name as SQL would write it. The list has been made.
func (c *Catalog) relationNamed(name string) *relation {
	candidates := []string{name}
	if parts, err := function.ParseIdent(name); err == nil {
		candidates = append(candidates, strings.Join(parts, "."))
	}
	for _, prefix := range []string{system + ".", public + ".", ""} {
		for _, candidate := range candidates {
			if r := c.byName[prefix+candidate]; r != nil {
				return r
			}
		}
	}
	return nil
}

func (c *Catalog) find(kind uint32, name string) (oid uint32, found bool) {
	bare := strings.Trim(strings.TrimPrefix(name, system+"."), `"`)
	switch kind {
	case sqltype.RegClass:
		if r := c.relationNamed(name); r != nil {
			return r.oid, true
		}
	case sqltype.RegType:
		return typeNamed(name)
	case sqltype.RegNamespace:
		return namespaces[bare], namespaces[bare] != 0
	case sqltype.RegRole:
		return userOID, bare == c.client.User
	default:
		return procedureNamed(bare)
	}
	return 0, false
}

func (c *Catalog) name(kind uint32, oid int64) string {
	switch {
	case oid == 0:
		return "-"
	case kind == sqltype.RegType:
		return typeText(oid)
	case kind == sqltype.RegRole && oid == userOID:
		return function.QuoteIdent(c.client.User)
	case kind == sqltype.RegClass && c.byOID[oid] != nil:
		r := c.byOID[oid]
		if r.visible() {
			return function.QuoteIdent(r.Name)
		}
		return r.Schema + "." + function.QuoteIdent(r.Name)
	}
	for name, own := range namespaces {
		if kind == sqltype.RegNamespace && int64(own) == oid {
			return name
		}
	}
	if p := proceduresByOID()[uint32(oid)]; kind == pgoid.RegProc && p != nil {
		return p.text("proname")
	}
	return strconv.FormatInt(oid, 10)
}
