package shell

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/procedures"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// completionTimeout keeps a slow cluster from freezing the prompt.
const completionTimeout = 2 * time.Second

// catalog is what completion needs of a session.
type catalog interface {
	Tables(ctx context.Context) ([]bridge.TableInfo, error)
	Columns(ctx context.Context, table string) ([]schema.Column, error)
}

// complete returns the word that the cursor ends, and what may take its place.
func complete(ctx context.Context, c catalog, before, after string) (word string, choices []string) {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()

	// A topic's name may have hyphens. Elsewhere a hyphen is a minus.
	head := strings.TrimRightFunc(before, func(r rune) bool { return inWord(r) || r == '-' })
	if !followsAny(head, "from", "join", "into", "describe", `\d`, `\dt`) {
		head = strings.TrimRightFunc(before, inWord)
	}
	word = before[len(head):]
	for _, choice := range candidates(ctx, c, head, word, after) {
		lower, prefix := strings.ToLower(choice), strings.ToLower(word)
		if strings.HasPrefix(lower, prefix) && render.Escape(choice) == choice && !slices.Contains(choices, choice) {
			choices = append(choices, choice)
		}
	}
	return word, choices
}

func inWord(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(`_."\`, r)
}

// followsAny reports whether the last word of head is one of these.
func followsAny(head string, words ...string) bool {
	fields := strings.Fields(strings.ToLower(strings.ReplaceAll(head, ";", " ")))
	return len(fields) > 0 && slices.Contains(words, fields[len(fields)-1])
}

func candidates(ctx context.Context, c catalog, head, word, after string) (all []string) {
	switch {
	case strings.HasPrefix(word, `\`):
		for _, c := range commands() {
			all = append(all, c.name)
		}
		return all
	case followsAny(head, `\format`):
		return formats()
	case followsAny(head, `\pager`, `\timing`, `\x`):
		return []string{"on", "off"}
	case followsAny(head, `\o`, `\i`, watchCommand):
		return nil
	case followsAny(head, "from", "join", "into", "describe", `\d`, `\dt`):
		return tableNames(ctx, c)
	case followsAny(head, "call", "exec", "execute"):
		for _, p := range procedures.All() {
			all = append(all, p.Name)
		}
		return all
	case followsAny(head, "show"):
		return append(propertyNames(), inCaseOf(word, "TABLES"), inCaseOf(word, "ALL"))
	case followsAny(head, "set", "reset"):
		return propertyNames()
	}
	tokens, err := sqlparse.Lex(head)
	if err != nil { // inside a string or a comment
		return nil
	}
	if inProperties(tokens) {
		return propertyNames()
	}
	// The table is often to the right of the cursor.
	more, _ := sqlparse.Lex(after)
	all = append(columnNames(ctx, c, head, tokens, word), columnNames(ctx, c, after, more, word)...)
	if word != "" || len(all) == 0 {
		for _, keyword := range sqlparse.Keywords {
			all = append(all, inCaseOf(word, keyword))
		}
	}
	return all
}

func inCaseOf(word, keyword string) string {
	if word != strings.ToUpper(word) {
		return strings.ToLower(keyword)
	}
	return keyword
}

// inProperties reports whether a name of WITH (Name = value, ...) comes next.
func inProperties(tokens []sqlparse.Token) bool {
	for i := len(tokens) - 1; i > 0 && tokens[i].Text != ")"; i-- {
		if tokens[i].Text == "(" {
			last := tokens[len(tokens)-1].Text
			return strings.EqualFold(tokens[i-1].Text, "with") && (last == "(" || last == ",")
		}
	}
	return false
}

func propertyNames() (names []string) {
	for _, p := range config.Properties() {
		if p.PerStatement {
			names = append(names, p.Name)
		}
	}
	return names
}

// Completion offers less when the cluster fails. The next statement will say why.

func tableNames(ctx context.Context, c catalog) (names []string) {
	tables, _ := c.Tables(ctx)
	for _, t := range tables {
		name := t.Name
		if !readsAsTable(name) {
			name = sqlparse.QuoteName(name)
		}
		if t.Schema == "latest" {
			name = "latest." + name
		}
		names = append(names, name)
	}
	return names
}

// readsAsTable reports whether a topic's name needs no quotes after FROM.
func readsAsTable(name string) bool {
	table, _, err := sqlparse.ParseTableName(name)
	return err == nil && tableName(table) == name
}

func tableName(table *sqlparse.Table) string {
	parts := make([]string, len(table.Parts))
	for i, part := range table.Parts {
		parts[i] = part.Text
	}
	return strings.Join(parts, ".")
}

// columnNames lists the columns of the statement's tables. When word starts
// with a table's alias, they have that in front.
func columnNames(ctx context.Context, c catalog, sql string, tokens []sqlparse.Token, word string) (names []string) {
	for _, t := range tokens {
		if t.Kind != sqlparse.WordToken || !followsAny(t.Text, "from", "join", "into") {
			continue
		}
		table, afterTable, err := sqlparse.ParseTableName(sql[t.End:])
		if err != nil {
			continue
		}
		rest, _ := sqlparse.Lex(afterTable)
		if len(rest) > 0 && strings.EqualFold(rest[0].Text, "as") {
			rest = rest[1:]
		}
		qualifier, _, dotted := strings.Cut(word, ".")
		qualified := dotted && (strings.EqualFold(qualifier, table.Parts[len(table.Parts)-1].Text) ||
			len(rest) > 0 && strings.EqualFold(qualifier, rest[0].Text))
		columns, _ := c.Columns(ctx, tableName(table))
		for _, column := range columns {
			name := columnName(column.Name)
			names = append(names, name)
			if qualified {
				names = append(names, qualifier+"."+name)
			}
		}
	}
	return names
}

// columnName leaves customer.city without quotes, as it is usually written.
func columnName(name string) string {
	for part := range strings.SplitSeq(name, ".") {
		if sqlparse.QuoteName(part) != part {
			return sqlparse.QuoteName(name)
		}
	}
	return name
}
