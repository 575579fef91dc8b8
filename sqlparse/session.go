package sqlparse

import "strings"

func (p *parser) show() Body {
	if p.accept("columns", "from") {
		return p.describe()
	}
	isWord := p.token.Kind == WordToken
	name := p.settingWords()
	if isWord && (name == "tables" || name == "topics") {
		return &ShowTables{}
	}
	return &Show{Name: name}
}

// settingWords reads the rest of the statement as a setting's name, in lower case.
func (p *parser) settingWords() string {
	if p.accept("time", "zone") {
		return "timezone"
	}
	var words []string
	for len(words) == 0 || !p.atEnd() {
		words = push(words, lower(p.joinedName().Text))
	}
	return strings.Join(words, " ")
}

func (p *parser) set() Body {
	set := &Set{Local: p.accept("local")}
	if !set.Local && !p.sees("session", "characteristics") && !p.sees("session", "authorization") {
		p.accept("session")
	}
	switch {
	case p.accept("time", "zone"):
		set.Name, set.Reset = "timezone", p.accept("local")
		set.Interval = p.accept("interval")
		if set.Interval && p.token.Kind == StringToken {
			set.Value = p.next().Text
			p.accept("hour", "to", "minute")
			return set
		}
	case p.accept("session", "characteristics", "as", "transaction"):
		set.Name, set.Modes = "session characteristics", p.transactionModes()
		return set
	case p.accept("transaction"):
		set.Name, set.Modes = "transaction", p.transactionModes()
		return set
	case p.accept("session", "authorization"):
		set.Name = "session_authorization"
	case p.accept("names"):
		set.Name = "client_encoding"
	case p.accept("schema"):
		set.Name = "search_path"
	default:
		set.Name = lower(p.joinedName().Text)
		if p.oneOf("=", "to") == "" && set.Name != "role" {
			fail(p.unexpected().WithHint("write SET name = value"))
		}
	}
	set.Reset = set.Reset || p.accept("default")
	if !set.Reset {
		set.Value = p.settingValue()
	}
	return set
}

// settingValue joins the rest of the statement without its quotes: 500ms, 0,2-4 or ISO, MDY.
func (p *parser) settingValue() string {
	var value strings.Builder
	for {
		t := p.next()
		if t.Kind == ParamToken {
			fail(syntaxError(t).WithHint("SET takes no parameters; WITH (Name = ?) after a statement does"))
		}
		value.WriteString(t.Text)
		if p.atEnd() {
			return value.String()
		}
		if p.token.Start > t.End && t.key != "-" {
			value.WriteByte(' ')
		}
	}
}

func (p *parser) transactionModes() *Begin {
	begin := &Begin{}
	for {
		switch mode := p.oneOf("read only", "read write", "isolation level", "deferrable", "not deferrable", ","); mode {
		case "":
			return begin
		case "read only", "read write":
			begin.ReadOnly, begin.ReadWrite = mode == "read only", mode == "read write"
		case "isolation level":
			begin.Isolation = lower(p.phrase("serializable", "repeatable read", "read committed", "read uncommitted"))
		}
	}
}

// IsRepeatable reports an isolation level, in lower case, in which a transaction's reads all
// see the same messages.
func IsRepeatable(level string) bool { return level == "repeatable read" || level == "serializable" }

func (p *parser) transactionEnd(first Token) Body {
	p.oneOf("work", "transaction")
	if first.key == "rollback" && p.accept("to") {
		p.accept("savepoint")
		return &Command{At: At{first.Pos}, Kind: RollbackTo, Name: p.label().Folded()}
	}
	p.accept("and", "no", "chain")
	if first.key == "commit" || first.key == "end" {
		return &Commit{}
	}
	return &Rollback{}
}
