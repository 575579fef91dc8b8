package sqlparse

import (
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func (p *parser) create() Body {
	at := p.token.Pos
	replaces := p.accept("or", "replace")
	p.oneOf("global", "local")
	temporary := p.oneOf("temp", "temporary") != ""
	switch {
	case p.accept("view"):
		return p.createView(replaces, temporary)
	case p.sees("materialized", "view"):
		fail(p.unsupported("MATERIALIZED VIEW").WithHint("use CREATE VIEW, or CREATE TABLE ... AS SELECT for the rows as they are now"))
	case p.sees("table") && replaces:
		fail(sqlerr.Unsupported.New("a table cannot be replaced, since its messages would be lost").At(at).
			WithHint("if that is meant, CALL DeleteTopic(...) first"))
	case p.sees("table") && temporary:
		fail(sqlerr.Unsupported.New("a table is a topic, so it cannot be temporary").At(at).WithHint("use CREATE TEMP VIEW"))
	case p.accept("table"):
		return p.createTable()
	case p.accept("index"):
		return p.createIndex()
	case p.sees("unique"):
		p.refuseConstraint()
	}
	fail(p.unknownObject("CREATE"))
	return nil
}

func (p *parser) drop() Body {
	if p.accept("view") {
		return &DropView{IfExists: p.accept("if", "exists"), Tables: commaList(p, p.namedTable), Cascade: p.oneOf("cascade", "restrict") == "cascade"}
	}
	if !p.accept("table") {
		fail(p.unknownObject("DROP"))
	}
	drop := &DropTable{IfExists: p.accept("if", "exists"), Tables: commaList(p, p.namedTable)}
	p.oneOf("cascade", "restrict")
	return drop
}

func (p *parser) unknownObject(verb string) error {
	err := p.unexpected()
	if p.token.Kind == WordToken {
		err = p.unsupported(verb + " " + strings.ToUpper(clip(p.token.Text)))
	}
	return err.WithHint("%s takes TABLE or VIEW; for a topic alone there are CALL CreateTopic(...) and CALL DeleteTopic(...)", verb)
}

func (p *parser) namedTable() Table { return Table{Parts: p.tableName()} }

func (p *parser) createTable() Body {
	create := &CreateTable{IfNotExists: p.accept("if", "not", "exists"), Table: p.namedTable()}
	if p.sees("(") && p.peek(2).key != "," && p.peek(2).key != ")" {
		create.Columns = parenthesized(p, p.columnDefinition)
		create.With = p.properties()
		return create
	}
	if p.sees("(") {
		create.Names = parenthesized(p, p.label)
	}
	create.With = p.properties()
	if !p.accept("as") {
		fail(p.unexpected().WithHint("write CREATE TABLE t (name type, ...) or CREATE TABLE t AS SELECT ..."))
	}
	create.Query = p.query()
	create.NoData = p.oneOf("with data", "with no data") == "with no data"
	return create
}

func (p *parser) columnDefinition() ColumnDefinition {
	p.skipConstraintName()
	if p.sees("primary", "key") || p.sees("foreign", "key") || p.sees("unique", "(") || p.sees("check", "(") {
		p.refuseConstraint()
	}
	if p.sees("like") {
		fail(p.unsupported("LIKE in CREATE TABLE").WithHint("write CREATE TABLE t AS SELECT * FROM other WITH NO DATA"))
	}
	column := ColumnDefinition{Name: p.joinedName(), Type: p.typeName()}
	for {
		p.skipConstraintName()
		switch p.token.key {
		case "primary", "unique", "check", "references", "generated", "collate":
			p.refuseConstraint()
		}
		switch {
		case p.accept("not", "null"):
			column.NotNull = true
		case p.accept("null"), p.accept("default", "null"):
		case p.sees("default"):
			fail(p.unsupported("DEFAULT").WithHint("a column that an INSERT leaves out is NULL: give the value there"))
		default:
			return column
		}
	}
}

func (p *parser) skipConstraintName() {
	if p.accept("constraint") {
		p.label()
	}
}

func (p *parser) refuseConstraint() {
	what, hint := strings.ToUpper(p.token.key), "leave it out: of the constraints, a table keeps only NOT NULL"
	if what == "PRIMARY" || what == "UNIQUE" {
		hint = "leave it out; for one row a key, write _key and read latest.TABLE"
	}
	if what == "PRIMARY" || what == "FOREIGN" {
		what += " KEY"
	}
	fail(sqlerr.Unsupported.New("%s is not supported, since a topic would not keep it", what).At(p.token.Pos).WithHint("%s", hint))
}

func (p *parser) createIndex() Body {
	p.accept("if", "not", "exists")
	if !p.sees("on") {
		p.label()
	}
	p.expect("on")
	index := &CreateIndex{Table: p.namedTable()}
	if p.accept("using") {
		p.label()
	}
	parenthesized(p, p.orderKey)
	return index
}
