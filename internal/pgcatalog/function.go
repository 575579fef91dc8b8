package pgcatalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

type arguments = []batch.Value

// sessionFunction is a session or catalog function. It takes any arguments, at least
// least of them, and call gives a Go value or an error. With no call it is NULL.
type sessionFunction struct {
	names  string
	least  int
	result sqltype.Type
	lists  bool // it needs the list of topics
	call   func(c *Catalog, a arguments) any
}

var (
	nameType = sqltype.Type{Base: batch.Text, OID: pgoid.Name}
	int4Type = sqltype.Type{Base: batch.Bigint, OID: pgoid.Int4}
	oidType  = sqltype.Type{Base: batch.Bigint, OID: pgoid.OID}
)

func always(x any) func(*Catalog, arguments) any { return func(*Catalog, arguments) any { return x } }

var functions = append(measureFunctions(), []sessionFunction{
	{"version", 0, sqltype.Text, false, func(c *Catalog, _ arguments) any { return c.client.Version }},
	{"current_user session_user current_role pg_get_userbyid", 0, nameType, false, func(c *Catalog, _ arguments) any { return c.client.User }},
	{"current_database current_catalog", 0, nameType, false, func(c *Catalog, _ arguments) any { return c.client.Database }},
	{"pg_backend_pid", 0, int4Type, false, func(c *Catalog, _ arguments) any { return c.client.PID }},
	{"current_schema", 0, nameType, false, always(public)},
	{"current_schemas", 1, nameType.ArrayOf(), false, currentSchemas},
	{"current_setting", 1, sqltype.Text, false, currentSetting},
	{"pg_encoding_to_char pg_client_encoding getdatabaseencoding", 0, nameType, false, always("UTF8")},
	{"pg_char_to_encoding", 1, int4Type, false, always(utf8Encoding)},
	{"pg_my_temp_schema", 0, oidType, false, always(0)},
	{"format_type", 2, sqltype.Text, false, typeName},
	{"pg_get_function_result", 1, sqltype.Text, false, resultOf},
	{"pg_get_function_arguments pg_get_function_identity_arguments", 1, sqltype.Text, false, argumentsOf},
	{"pg_size_pretty", 1, sqltype.Text, false, prettySize},

	{"to_regclass", 1, sqltype.Type{Base: batch.Bigint, OID: sqltype.RegClass}, true, finding(sqltype.RegClass)},
	{"to_regtype", 1, sqltype.Type{Base: batch.Bigint, OID: sqltype.RegType}, false, finding(sqltype.RegType)},
	{"to_regnamespace", 1, sqltype.Type{Base: batch.Bigint, OID: sqltype.RegNamespace}, false, finding(sqltype.RegNamespace)},
	{"pg_table_is_visible", 1, sqltype.Boolean, true, isVisible},
	{"pg_get_viewdef", 1, sqltype.Text, true, viewDefinition},
	{"obj_description", 1, sqltype.Text, true, description},
	{"has_table_privilege has_any_column_privilege", 2, sqltype.Boolean, true, hasPrivilege(2)},
	{"pg_column_is_updatable", 3, sqltype.Boolean, true, isWritable},
	{"has_column_privilege", 3, sqltype.Boolean, true, hasPrivilege(3)},
	{"has_schema_privilege has_database_privilege has_function_privilege has_type_privilege has_language_privilege " +
		"has_sequence_privilege has_tablespace_privilege", 2, sqltype.Boolean, false, mayUse},

	{"pg_has_role pg_type_is_visible pg_function_is_visible pg_collation_is_visible pg_operator_is_visible " +
		"pg_opclass_is_visible pg_opfamily_is_visible pg_statistics_obj_is_visible pg_conversion_is_visible " +
		"pg_ts_config_is_visible pg_ts_dict_is_visible pg_ts_parser_is_visible pg_ts_template_is_visible", 1, sqltype.Boolean, false, always(true)},
	{"pg_is_in_recovery pg_is_other_temp_schema pg_relation_is_publishable", 0, sqltype.Boolean, false, always(false)},

	// What we have none of, or cannot know without reading a topic.
	{"col_description shobj_description pg_get_expr pg_get_constraintdef pg_get_indexdef pg_get_ruledef " +
		"pg_get_triggerdef pg_get_partkeydef pg_get_partition_constraintdef pg_get_serial_sequence pg_get_functiondef " +
		"_pg_interval_type _pg_index_position pg_get_statisticsobjdef " +
		"pg_get_statisticsobjdef_columns pg_get_function_sqlbody pg_tablespace_location inet_server_addr inet_client_addr " +
		"pg_advisory_unlock_all", 0, sqltype.Text, false, nil},
	{"pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_database_size pg_tablespace_size " +
		"pg_stat_get_numscans pg_stat_get_live_tuples inet_server_port inet_client_port", 0, sqltype.Bigint, false, nil},
	{"pg_indexam_has_property pg_index_column_has_property", 0, sqltype.Boolean, false, nil},
	{"pg_postmaster_start_time", 0, sqltype.TimestampTZ, false, nil},
}...)

// Function returns a session or catalog function, or nil.
func (c *Catalog) Function(ctx context.Context, name string, args int) (*function.Function, error) {
	if name == "set_config" && args == 3 {
		return c.setConfig(), nil
	}
	at := slices.IndexFunc(functions, func(f sessionFunction) bool { return strings.Contains(" "+f.names+" ", " "+name+" ") })
	if at < 0 || strings.Contains(name, " ") || args < functions[at].least {
		return nil, nil
	}
	f := functions[at]
	if f.lists {
		if _, err := c.list(ctx); err != nil {
			return nil, err
		}
	}
	run := func(_ *function.Call, a arguments) (batch.Value, error) {
		if f.call == nil || len(a) > 0 && a[0].Null {
			return batch.NullOf(f.result.Held()), nil
		}
		switch x := f.call(c, a).(type) {
		case nil:
			return batch.NullOf(f.result.Held()), nil
		case error:
			return batch.Value{}, x
		case batch.Value:
			return x, nil
		default:
			return batch.FromGo(x)
		}
	}
	return &function.Function{Name: name, Args: make([]sqltype.Type, args), Result: f.result, SeesNulls: true, OfCatalog: true, Run: run}, nil
}

// as reads an argument that may have come as untyped text.
func as(t batch.Type, v batch.Value) batch.Value {
	if converted, err := batch.Convert(v, t); err == nil {
		return converted
	}
	return batch.NullOf(t)
}

func currentSchemas(_ *Catalog, a arguments) any {
	if as(batch.Boolean, a[0]).Int != 0 {
		return function.ArrayOf(arguments{batch.OfText(system), batch.OfText(public)})
	}
	return function.ArrayOf(arguments{batch.OfText(public)})
}

func currentSetting(c *Catalog, a arguments) any {
	if value, ok := c.settings()[strings.ToLower(string(a[0].Bytes))]; ok {
		return value
	} else if len(a) > 1 && as(batch.Boolean, a[1]).Int != 0 {
		return nil
	}
	return sqlerr.UnknownProperty.New("there is no setting %q", a[0].Bytes)
}

func typeName(c *Catalog, a arguments) any {
	oid := as(batch.Bigint, a[0])
	if named, ok := c.find(sqltype.RegType, string(a[0].Bytes)); ok {
		oid.Int = int64(named)
	}
	return formatType(oid, as(batch.Bigint, a[1]))
}

func prettySize(_ *Catalog, a arguments) any {
	size, units := as(batch.Bigint, a[0]).Int, strings.Fields("bytes kB MB GB TB PB")
	for ; size >= 10*1024 && len(units) > 1; units = units[1:] {
		size = (size/512 + 1) / 2
	}
	return fmt.Sprint(size, " ", units[0])
}

func finding(kind uint32) func(*Catalog, arguments) any {
	return func(c *Catalog, a arguments) any {
		if oid, found := c.find(kind, string(a[0].Bytes)); found {
			return oid
		}
		return nil
	}
}

// relationOf takes an OID or a name.
func (c *Catalog) relationOf(v batch.Value) *relation {
	if r := c.byOID[as(batch.Bigint, v).Int]; r != nil {
		return r
	}
	return c.relationNamed(string(v.Bytes))
}

func isVisible(c *Catalog, a arguments) any {
	if r := c.relationOf(a[0]); r != nil {
		return r.visible()
	}
	return nil
}

// isWritable says what information_schema's is_updatable does.
func isWritable(c *Catalog, a arguments) any {
	r := c.relationOf(a[0])
	return r != nil && r.Writable
}

func description(c *Catalog, a arguments) any {
	if r := c.relationOf(a[0]); r != nil && r.Description != "" {
		return r.Description
	}
	return nil
}

// asksFor reports whether the last argument, a list of privileges, has any of those granted.
func asksFor(a arguments, granted ...string) bool {
	return slices.ContainsFunc(strings.Split(string(a[len(a)-1].Bytes), ","), func(privilege string) bool {
		return slices.Contains(granted, strings.ToUpper(strings.TrimSpace(privilege)))
	})
}

// hasPrivilege finds the table so many arguments from the end, since a user may come first.
func hasPrivilege(fromEnd int) func(*Catalog, arguments) any {
	return func(c *Catalog, a arguments) any {
		r := c.relationOf(a[len(a)-fromEnd])
		return r != nil && asksFor(a, r.privileges()...)
	}
}

func mayUse(_ *Catalog, a arguments) any { return asksFor(a, "USAGE", "CONNECT", "EXECUTE") }
