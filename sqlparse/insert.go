package sqlparse

func (p *parser) insert() Body {
	if !p.accept("into") {
		fail(p.unexpected().WithHint("write INSERT INTO topic (columns) VALUES (...)"))
	}
	insert := &Insert{Table: Table{Parts: p.tableName()}}
	if p.accept("as") {
		insert.Alias = p.label()
	}
	if p.sees("(") && !p.sees("(", "select") && !p.sees("(", "with") && !p.sees("(", "(") && !p.sees("(", "values", "(") {
		insert.Columns = parenthesized(p, p.joinedName)
	}
	if !p.seesQueryStatement() || p.atEnd() {
		fail(p.unexpected().WithHint("VALUES or SELECT goes here"))
	}
	q := p.query()
	if q.Values != nil && p.subqueries == 0 && q.OrderBy == nil && q.Limit == nil && q.Offset == nil {
		insert.Rows = q.Values
	} else {
		insert.Source = q
	}
	if p.sees("on", "conflict") {
		fail(p.unsupported("ON CONFLICT").WithHint("every INSERT appends; read latest.TOPIC for the last message of each key"))
	}
	if p.accept("returning") {
		p.plainPlace = "RETURNING"
		insert.Returning = commaList(p, p.item)
	}
	return insert
}
