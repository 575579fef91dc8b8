package console

import (
	"errors"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// PlanParquet refuses a script or an output that cannot make one Parquet file, before any
// statement runs. Otherwise it picks the statement whose rows are the file.
func (c *Console) PlanParquet(statements []Statement) error {
	if c.Output.Format != render.Parquet {
		return nil
	}
	var results, calls []*sqlparse.Statement
	for _, s := range statements {
		if engine.OnlyReads(s.Statement) {
			results = append(results, s.Statement)
		}
		switch body := s.Body.(type) {
		case *sqlparse.Insert:
			if body.Returning != nil {
				results = append(results, s.Statement)
			}
		case *sqlparse.Call:
			calls = append(calls, s.Statement)
		}
	}
	// Beside a query, a CALL is there for what it does, such as a commit.
	if results == nil {
		results = calls
	}
	switch {
	case len(results) == 0:
		return errors.New("-o parquet needs a statement that gives rows")
	case len(results) > 1:
		return errors.New("a Parquet file holds one result, and the SQL gives several: run each by itself")
	case c.Screen.Fit(c.Output).Width > 0:
		return errors.New("-o parquet is not for a terminal: add > FILE.parquet")
	case c.Screen.Appends():
		return errors.New("a Parquet file cannot be added to: write a new one, with > and not >>")
	}
	c.parquet = results[0]
	return nil
}

// outputFor returns where and how a statement's rows are written. It refuses a format
// that shows rows only at the end, if they would be committed sooner or have no end.
func (c *Console) outputFor(result *engine.Result, s Statement) (*render.Screen, render.Options, error) {
	screen, output := c.Screen, c.Output
	if output.Format == render.Parquet && s.Statement != c.parquet {
		screen, output.Format = screen.Aside(), render.Table
	}
	cfg := c.Session.ConfigFor(s.Statement, s.Args)
	late := map[render.Format]string{render.Chart: "a chart is drawn", render.Parquet: "a Parquet file is written"}[output.Format]
	var err error
	switch {
	case late != "" && (cfg.AutoCommit || cfg.ImplicitAcks):
		err = sqlerr.InvalidArgument.New("%s at the end, so AutoCommit or Implicit acknowledgement would pass rows not yet shown", late).
			WithHint("leave that setting out, and use --commit, CALL CommitOffset() or CALL Acknowledge()")
	case output.Format == render.Parquet && result.Endless():
		err = sqlerr.InvalidArgument.New("%s at the end, and this read has none", late).
			WithHint("give ReadDuration a number of seconds, or add LIMIT, MaxMessages or IdleTimeout")
	}
	return screen, screen.Fit(output), err
}
