package engine

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Reset undoes every SET.
func (s *Session) Reset() {
	s.restore(nil)
	if s.tx != nil {
		s.tx.settingsAfter = nil
	}
}

// restore goes back to settings that were accepted before.
func (s *Session) restore(settings []config.Setting) {
	if err := s.apply(settings); err != nil {
		s.warn(err.Error())
	}
}

func (s *Session) apply(settings []config.Setting) error {
	cfg := s.db.cfg
	for _, setting := range settings {
		if err := cfg.Set(setting.Name, setting.Value, config.Statement); err != nil {
			return err
		}
	}
	s.cfg, s.settings = cfg, settings
	return nil
}

func (s *Session) set(set *sqlparse.Set) error {
	if set.Local && s.tx == nil {
		return sqlerr.TxState.New("SET LOCAL works only in a transaction").WithHint("use SET, or WITH (...) for one statement")
	}
	name := ""
	if !set.Reset || !strings.EqualFold(set.Name, "all") {
		property, err := config.Lookup(set.Name)
		if err != nil {
			return err
		}
		name = property.Name
	}
	edit := func(old []config.Setting) []config.Setting {
		kept := slices.DeleteFunc(slices.Clone(old), func(x config.Setting) bool { return name == "" || x.Name == name })
		if set.Reset {
			return kept
		}
		return append(kept, config.Setting{Name: name, Value: set.Value})
	}
	if err := s.apply(edit(s.settings)); err != nil {
		return err
	}
	if s.tx != nil && !set.Local {
		s.tx.settingsAfter = edit(s.tx.settingsAfter)
	}
	return nil
}

func (st *statement) planShow(show *sqlparse.Show) (*prepared, error) {
	properties, columns := config.Properties(), textColumns("name", "setting", "description")
	if !strings.EqualFold(show.Name, "all") {
		property, err := config.Lookup(show.Name)
		if err != nil {
			return nil, err
		}
		properties, columns = []*config.Property{property}, textColumns(property.Name)
	}
	return st.planRows("SHOW", columns, func(out *batch.Batch) error {
		for _, p := range properties {
			value := batch.OfText(st.Property(p))
			if len(columns) == 1 {
				out.AppendRow(value)
			} else {
				out.AppendRow(batch.OfText(p.Name), value, batch.OfText(p.Description))
			}
		}
		return nil
	}), nil
}

// Property returns the value in force. How the gateway reaches the cluster is
// only for its administrators to see.
func (st *statement) Property(p *config.Property) string {
	value, err := st.cfg.Get(p.Name)
	if err != nil || st.session.level < Admin && !p.PerStatement && value != p.Default {
		return "(hidden)"
	}
	return value
}

// TextResult returns the result of a SHOW that the caller has answered itself.
func (s *Session) TextResult(names []string, rows ...[]string) *Result {
	columns := textColumns(names...)
	out := batch.New(columns)
	for _, row := range rows {
		for i, text := range row {
			out.Cols[i].AppendString(text)
		}
		out.Len++
	}
	return s.newStatement(&record{}).fixedResult("SHOW", columns, []*batch.Batch{out})
}

func textColumns(names ...string) []batch.Column {
	columns := make([]batch.Column, len(names))
	for i, name := range names {
		columns[i] = batch.Column{Name: name, Type: batch.Text}
	}
	return columns
}
