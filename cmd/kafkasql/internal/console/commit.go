package console

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// ErrNoGroup refuses a commit that the next run could not find.
var ErrNoGroup = errors.New("--commit needs a consumer group: give --group NAME")

// NamesGroup reports whether the statement sets ConsumerGroupId, by WITH or by SET.
func (s Statement) NamesGroup() bool {
	set, isSet := s.Body.(*sqlparse.Set)
	inWith := slices.ContainsFunc(s.With, func(a sqlparse.Argument) bool { return strings.EqualFold(a.Name.Text, "ConsumerGroupId") })
	return inWith || isSet && !set.Reset && strings.EqualFold(set.Name, "ConsumerGroupId")
}

// followsCommit reports a statement that must find the reads before it committed. An
// INSERT ... SELECT is none: it would miss the messages that they have seen.
func (s Statement) followsCommit() bool {
	switch body := s.Body.(type) {
	case *sqlparse.Call, *sqlparse.Begin, *sqlparse.Commit, *sqlparse.Rollback:
		return true
	case *sqlparse.Insert:
		return body.Source == nil
	}
	return false
}

// runReported runs a statement of a script whose reads are to be committed.
func (c *Console) runReported(ctx context.Context, s Statement) error {
	if s.followsCommit() {
		if err := c.commitReport(ctx); err != nil {
			return err
		}
		return c.run(ctx, s)
	}
	if c.report == nil {
		c.report = c.Session.BeginReport()
	}
	if err := c.run(ctx, s); err != nil {
		return err
	}
	if _, inserts := s.Body.(*sqlparse.Insert); c.report.AddCopy() || inserts {
		return c.commitReport(ctx)
	}
	return nil
}

// willCommit reports whether the result is to be committed. It fails before the first
// row if a commit would be refused, since the next run would repeat those rows.
func (c *Console) willCommit(result *engine.Result, s Statement) (bool, error) {
	if !c.Commit {
		return false, nil
	}
	switch err := result.Committable(); {
	case errors.Is(err, sqlerr.NoResultSet):
		return false, nil
	case err != nil:
		return false, err
	case c.Session.ConfigFor(s.Statement, s.Args).ConsumerGroupID == "":
		return false, ErrNoGroup
	}
	return true, nil
}

// Finish commits the last reads of a script that has succeeded, if Commit is set.
func (c *Console) Finish(ctx context.Context) error {
	err := c.commitReport(ctx)
	if err == nil && c.Commit && !c.committed {
		c.Screen.Notice("nothing was committed, as no statement read a topic")
	}
	return c.explain(ctx, err)
}

func (c *Console) commitReport(ctx context.Context) error {
	report := c.report
	if report == nil {
		return nil
	}
	c.report = nil
	if report.Empty() {
		return report.Commit(ctx)
	}
	if err := c.Screen.Sync(); err != nil {
		return err
	}
	if err := report.Commit(ctx); err != nil {
		return err
	}
	c.committed = true
	if c.Summary {
		c.Screen.Remark("(offsets committed)\n")
	}
	return nil
}
