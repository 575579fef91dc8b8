package console

import (
	"context"
	"errors"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// mayPage leaves out a write, which quitting the pager would stop halfway, a read whose rows
// must be seen as they come, and one that commits each row that it writes.
func (c *Console) mayPage(result *engine.Result, s Statement) bool {
	return c.Pager != "" && c.Screen.CanDraw() && engine.OnlyReads(s.Statement) &&
		!result.Live() && !c.Session.ConfigFor(s.Statement, s.Args).AutoCommit
}

// page writes a result, through the pager if it turns out not to fit the terminal.
func (c *Console) page(ctx context.Context, result *engine.Result, output render.Options) (done outcome, err error) {
	untilQuit, quit := context.WithCancel(ctx)
	defer quit()
	pager := c.Screen.NewPager(c.Pager, quit)
	done.rows, err = write(untilQuit, result, pager, output, false)
	if errors.Is(err, render.ErrPagerQuit) || errors.Is(err, context.Canceled) {
		done.cutShort, err = true, ctx.Err()
	}
	pagerErr := pager.Close(c.explain(ctx, err))
	done.paging = pager.Waited()
	if err != nil || !pager.Started() {
		return done, err
	}
	if pagerErr != nil {
		return done, pagerErr
	}
	// A pager reads ahead of what it shows, so nothing tells how far the user has come.
	return done, result.Disown(sqlerr.CannotCommit.New("the result went to a pager, which may not have shown every row").
		WithHint(`read it again after \pager off or \o FILE, or put the CALL on the SELECT's line`))
}
