package pgcatalog

import (
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// setConfig is SET as a function. It is volatile, so that planning a query never runs it.
func (c *Catalog) setConfig() *function.Function {
	run := func(_ *function.Call, a arguments) (batch.Value, error) {
		name, value, local := a[0], a[1], a[2]
		if name.Null {
			return batch.Value{}, sqlerr.InvalidArgument.New("set_config needs the name of a setting").WithCode("22004")
		}
		now, err := c.client.Set(&sqlparse.Set{
			Name: strings.ToLower(string(name.Bytes)), Value: string(value.Bytes), Reset: value.Null, Local: !local.Null && local.Int != 0,
		})
		return batch.OfText(now), err
	}
	return &function.Function{
		Name: "set_config", Args: []sqltype.Type{sqltype.Text, sqltype.Text, sqltype.Boolean}, Result: sqltype.Text,
		SeesNulls: true, Volatile: true, OfCatalog: true, Sets: true, Run: run,
	}
}
