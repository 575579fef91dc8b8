package sqlparse

import (
	"strconv"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// maxNumberedParam is the wire protocol's limit. It keeps $2000000000 from
// allocating that many parameters.
const maxNumberedParam = 65535

// params numbers the parameters of a statement.
type params struct {
	style byte // '?', '$' or '@'
	count int
	named map[string]int
}

// paramIndex notes the next token if it is a parameter, and returns its index.
func (p *parser) paramIndex() int {
	t, all := &p.token, p.params
	if t.Kind != ParamToken {
		return 0
	}
	if all.style != 0 && all.style != t.Text[0] {
		fail(sqlerr.Syntax.New("the statement mixes styles of parameter").At(t.Pos).WithHint("use only one of ?, $1 and @name"))
	}
	all.style = t.Text[0]
	if _, seen := all.named[t.Text]; all.style == '@' && !seen {
		if all.named == nil {
			all.named = map[string]int{}
		}
		all.named[t.Text] = len(all.named)
		p.gauge.bytes += 2 * termBytes
	}
	index := all.indexAt(&p.scanner)
	if all.style == '$' && (index < 0 || index >= maxNumberedParam) {
		fail(sqlerr.Syntax.New("there is no parameter %s", clip(t.Text)).WithCode("42P02").At(t.Pos).
			WithHint("parameters are numbered from $1 to $%d", maxNumberedParam))
	}
	all.count = max(all.count, index+1)
	return index
}

// indexAt returns the index of the current token, if that is a parameter that has been noted.
func (all *params) indexAt(s *scanner) int {
	switch {
	case s.token.Kind != ParamToken:
		return 0
	case all.style == '?':
		return s.questionMarks - 1
	case all.style == '@':
		return all.named[s.token.Text]
	}
	n, _ := strconv.Atoi(s.token.Text[1:]) // too large a number comes out as the largest int
	return n - 1
}

// names returns Statement.Params.
func (all *params) names() []string {
	if all.count == 0 {
		return nil
	}
	names := make([]string, all.count)
	for text, index := range all.named {
		names[index] = text[1:]
	}
	return names
}
