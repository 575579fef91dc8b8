package pgcatalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/sqlparse"
)

// listedRows makes the rows of the tables that tell of each relation.
var listedRows = map[string]func(*Catalog, *relation, func(row)){
	"pg_catalog.pg_class":                  classRow,
	"pg_catalog.pg_description":            descriptionRow,
	"pg_catalog.pg_tables":                 tablesRow,
	"pg_catalog.pg_views":                  viewsRow,
	"pg_catalog.pg_stat_user_tables":       statisticsRow,
	"pg_catalog.pg_stat_all_tables":        statisticsRow,
	"information_schema.tables":            standardTablesRow,
	"information_schema.views":             viewsRow,
	"information_schema.table_privileges":  privilegeRows,
	"information_schema.role_table_grants": privilegeRows,
}

// fixedRows makes the rows of the tables that need no list of topics.
var fixedRows = map[string]func(*Catalog, func(row)){
	"pg_catalog.pg_namespace":      namespaceRows,
	"information_schema.schemata":  namespaceRows,
	"pg_catalog.pg_database":       databaseRow,
	"pg_catalog.pg_roles":          userRow,
	"pg_catalog.pg_user":           userRow,
	"pg_catalog.pg_settings":       settingRows,
	"pg_catalog.pg_get_keywords()": keywordRows,
	"information_schema.character_sets": func(c *Catalog, emit func(row)) {
		emit(row{"character_set_name": "UTF8", "character_repertoire": "UCS", "form_of_use": "UTF8", "default_collate_catalog": c.client.Database})
	},
	"information_schema.information_schema_catalog_name": func(c *Catalog, emit func(row)) {
		emit(row{"catalog_name": c.client.Database})
	},
}

func classRow(_ *Catalog, r *relation, emit func(row)) {
	class := row{
		"oid": r.oid, "relname": r.Name, "relnamespace": namespaces[r.Schema], "relowner": userOID, "relkind": r.kind,
		"relpersistence": "p", "relispopulated": true, "relreplident": "d",
		// Neither is known without reading the topic.
		"reltuples": -1.0, "relnatts": nil,
	}
	if r.kind == "r" {
		class["relam"] = heapOID
	}
	if r.kind == "v" || r.isBuiltIn() {
		class["relreplident"] = "n"
	}
	if r.isBuiltIn() {
		class["relnatts"] = slices.Max(attributeNumbers(r.columns))
	}
	emit(class)
}

func descriptionRow(_ *Catalog, r *relation, emit func(row)) {
	if r.Description != "" {
		emit(row{"objoid": r.oid, "classoid": classOID, "description": r.Description})
	}
}

func tablesRow(c *Catalog, r *relation, emit func(row)) {
	if r.kind == "r" {
		emit(row{
			"schemaname": r.Schema, "tablename": r.Name, "tableowner": c.client.User,
			"hasindexes": false, "hasrules": false, "hastriggers": false, "rowsecurity": false,
		})
	}
}

func viewsRow(c *Catalog, r *relation, emit func(row)) {
	if r.kind == "v" {
		emit(row{
			"schemaname": r.Schema, "viewname": r.Name, "viewowner": c.client.User, "definition": r.definition(), "view_definition": r.definition(),
			"table_catalog": c.client.Database, "table_schema": r.Schema, "table_name": r.Name,
			"check_option": "NONE", "is_updatable": "NO", "is_insertable_into": "NO",
			"is_trigger_updatable": "NO", "is_trigger_deletable": "NO", "is_trigger_insertable_into": "NO",
		})
	}
}

func statisticsRow(_ *Catalog, r *relation, emit func(row)) {
	if r.Schema == public && !r.IsView {
		emit(row{"relid": r.oid, "schemaname": r.Schema, "relname": r.Name})
	}
}

func standardTablesRow(c *Catalog, r *relation, emit func(row)) {
	kind := "VIEW"
	if r.kind == "r" {
		kind = "BASE TABLE"
	}
	emit(row{
		"table_catalog": c.client.Database, "table_schema": r.Schema, "table_name": r.Name, "table_type": kind,
		"is_insertable_into": yesOrNo(r.Writable), "is_typed": "NO",
	})
}

func (r *relation) privileges() []string {
	if r.Writable {
		return []string{"SELECT", "INSERT"}
	}
	return []string{"SELECT"}
}

func privilegeRows(c *Catalog, r *relation, emit func(row)) {
	for _, privilege := range r.privileges() {
		emit(row{
			"grantor": c.client.User, "grantee": c.client.User, "privilege_type": privilege, "is_grantable": "NO",
			"table_catalog": c.client.Database, "table_schema": r.Schema, "table_name": r.Name, "with_hierarchy": "NO",
		})
	}
}

func namespaceRows(c *Catalog, emit func(row)) {
	byOID := func(a, b string) int { return cmp.Compare(namespaces[a], namespaces[b]) }
	for _, name := range slices.SortedFunc(maps.Keys(namespaces), byOID) {
		emit(row{
			"oid": namespaces[name], "nspname": name, "nspowner": userOID,
			"catalog_name": c.client.Database, "schema_name": name, "schema_owner": c.client.User,
		})
	}
}

func databaseRow(c *Catalog, emit func(row)) {
	emit(row{
		"oid": databaseOID, "datname": c.client.Database, "datdba": userOID, "encoding": utf8Encoding, "datlocprovider": "c",
		"datallowconn": true, "datconnlimit": -1, "dattablespace": tablespaceOID, "datcollate": "C", "datctype": "C",
	})
}

// userRow shows a connection its own user, and no other.
func userRow(c *Catalog, emit func(row)) {
	r := row{
		"oid": userOID, "rolname": c.client.User, "rolinherit": true, "rolcanlogin": true, "rolconnlimit": -1,
		"rolpassword": "********", "passwd": "********", "usesysid": userOID, "usename": c.client.User,
	}
	for _, right := range strings.Fields("rolsuper rolcreaterole rolcreatedb rolreplication rolbypassrls " +
		"usecreatedb usesuper userepl usebypassrls") {
		r[right] = false
	}
	emit(r)
}

func (c *Catalog) settings() map[string]string {
	if c.client.Settings == nil {
		return nil
	}
	return c.client.Settings()
}

// spelled has the settings whose names pg_settings does not keep in lower case.
var spelled = map[string]string{"timezone": "TimeZone", "datestyle": "DateStyle", "intervalstyle": "IntervalStyle"}

func settingRows(c *Catalog, emit func(row)) {
	settings := c.settings()
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		shown := cmp.Or(spelled[name], name)
		emit(row{"name": shown, "setting": settings[name], "vartype": "string", "context": "user", "pending_restart": false})
	}
}

func keywordRows(_ *Catalog, emit func(row)) {
	for _, word := range sqlparse.ReservedWords() {
		emit(row{"word": word, "catcode": "R", "catdesc": "reserved"})
	}
}
