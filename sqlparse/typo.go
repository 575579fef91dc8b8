package sqlparse

import (
	"errors"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var clauseKeywords = strings.Fields("FROM WHERE GROUP HAVING ORDER LIMIT OFFSET JOIN UNION BETWEEN LIKE DESC")

// maxTypedBytes is more than anyone types. Longer SQL is not worth parsing again.
const maxTypedBytes = 1 << 20

// findTypo blames a misspelled keyword for the failure to parse a SELECT, if
// mending it gets the parser further. Such a word often passes for an alias, so
// that the failure shows one token late.
func findTypo(sql string, failure error) error {
	pos := syntaxErrorPosition(failure)
	if pos == 0 || len(sql) > maxTypedBytes {
		return nil
	}
	s := scanner{sql: sql}
	var before Token
	inSelect := false
	for s.scan() && s.token.Pos < pos {
		before, inSelect = s.token, inSelect || s.token.key == "select"
	}
	suspects := []Token{s.token, before}
	if !inSelect || s.token.Pos != pos {
		return nil
	}
	if s.scan() {
		pos = s.token.Pos
	}
	for _, t := range suspects {
		if t.Kind != WordToken || !t.isBareName() || len(t.Text) < 3 {
			continue
		}
		keyword := sqlerr.Nearest(strings.ToUpper(t.Text), clauseKeywords)
		if keyword == "" {
			continue
		}
		p := newParser(sql)
		p.mended = Token{Pos: t.Pos, key: lower(keyword)}
		if _, err := p.statement(); syntaxErrorPosition(err) == 0 || s.token.Kind != endToken && syntaxErrorPosition(err) > pos {
			return syntaxError(t).WithHint("did you mean %s?", keyword)
		}
	}
	return nil
}

// syntaxErrorPosition returns 0 unless err is a syntax error.
func syntaxErrorPosition(err error) int {
	if !errors.Is(err, sqlerr.Syntax) {
		return 0
	}
	return sqlerr.From(err, sqlerr.Syntax).Position
}
