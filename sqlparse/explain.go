package sqlparse

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func (p *parser) explain() Body {
	explain := &Explain{Format: "text"}
	if p.sees("(") && p.peek(1).isBareName() && p.peek(1).key != "values" {
		p.skip()
		for more := true; more; more = p.accept(",") {
			p.explainOption(explain)
		}
		p.expect(")")
	} else {
		explain.Analyze = p.oneOf("analyze", "analyse") != ""
		explain.Verbose = p.accept("verbose")
	}
	if !p.seesQueryStatement() && !p.sees("insert") {
		fail(p.unexpected().WithHint("EXPLAIN takes a SELECT or an INSERT"))
	}
	explain.Body = p.body()
	return explain
}

func (p *parser) explainOption(explain *Explain) {
	switch option := p.label(); lower(option.Text) {
	case "analyze", "analyse":
		explain.Analyze = p.optionIsOn()
	case "verbose":
		explain.Verbose = p.optionIsOn()
	case "costs":
		explain.Costs = new(p.optionIsOn())
	case "timing":
		explain.Timing = new(p.optionIsOn())
	case "summary":
		explain.Summary = new(p.optionIsOn())
	case "buffers", "settings", "wal": // there is nothing of these to tell
		p.optionIsOn()
	case "format":
		format := p.next()
		explain.Format = lower(format.Text)
		if !slices.Contains([]string{"text", "json", "xml", "yaml"}, explain.Format) {
			fail(syntaxError(format).WithHint("expected TEXT, JSON, XML or YAML"))
		}
	default:
		fail(sqlerr.Unsupported.New("EXPLAIN has no option %q", clip(option.Text)).At(option.Pos).
			WithHint("it takes ANALYZE, VERBOSE, COSTS, TIMING, SUMMARY and FORMAT"))
	}
}

func (p *parser) optionIsOn() bool {
	if p.sees(",") || p.sees(")") {
		return true
	}
	t := p.next()
	switch lower(t.Text) {
	case "true", "on", "1":
		return true
	case "false", "off", "0":
	default:
		fail(syntaxError(t).WithHint("expected ON or OFF"))
	}
	return false
}
