package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
)

func newListenCommand() *cobra.Command {
	var cluster clusterFlags
	var script scriptFlags
	options := engine.ListenOptions{MaxBackoff: time.Minute}
	cmd := &cobra.Command{
		Use:   "listen SQL -- CMD [ARG...]",
		Short: "Hand new rows to a command, batch by batch",
		Long: `Read without end as a member of a consumer group, and run CMD for each batch with
the rows on its standard input as JSON Lines. CMD runs with no shell.

When CMD exits with 0 the batch is committed. Otherwise it is tried again, with
longer and longer waits, and at last listen fails with that batch not committed.
SIGTERM or Ctrl-C lets the batch in hand finish.`,
		Example: `  kafkasql listen -b localhost:9092 -g billing "SELECT * FROM orders" -- ./bill.py
  kafkasql listen -g archive --batch-size 5000 --batch-duration 1m \
      "SELECT id, total FROM orders" -- sh -c 'gzip >> orders.jsonl.gz'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			switch {
			case dash < 0 || dash == len(args):
				return usagef("give the SQL, then --, then the command to run")
			case options.BatchSize < 1 || options.BatchDuration <= 0 || options.MaxAttempts < 1 || options.Backoff <= 0:
				return usagef("--batch-size, --batch-duration, --attempts and --backoff must be above zero")
			}
			cfg, err := cluster.config()
			if err != nil {
				return err
			}
			statements, err := script.load(args[:dash])
			switch {
			case err != nil:
				return err
			case len(statements) > 1:
				return usagef("listen takes one SELECT")
			case cfg.ConsumerGroupID == "" && !statements[0].NamesGroup():
				return usagef("listen needs a consumer group: give --group NAME")
			}
			if _, err := exec.LookPath(args[dash]); err != nil {
				return usagef("%w; CMD runs with no shell, so for a pipeline write: -- sh -c '...'", err)
			}
			return script.withConsole(cfg, func(c *console.Console) error {
				return listen(cmd.Context(), c, statements[0], options, args[dash:])
			})
		},
	}
	cluster.add(cmd)
	cluster.addGroup(cmd)
	script.addSource(cmd)
	cmd.Flags().IntVar(&options.BatchSize, "batch-size", 1000, "run CMD when this many `rows` are waiting")
	cmd.Flags().DurationVar(&options.BatchDuration, "batch-duration", time.Second, "or when the first has waited this long")
	cmd.Flags().IntVar(&options.MaxAttempts, "attempts", 5, "give up after `n` failures in a row")
	cmd.Flags().DurationVar(&options.Backoff, "backoff", time.Second, "the wait after a failure; it doubles each time")
	return cmd
}

func listen(ctx context.Context, c *console.Console, s console.Statement, options engine.ListenOptions, argv []string) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	defer context.AfterFunc(ctx, func() { c.Screen.Notice("stopping after the batch in hand") })()
	options.MaxBackoff = max(options.MaxBackoff, options.Backoff)
	options.OnRetry = func(err error, attempt int, wait time.Duration) {
		c.Screen.Notice(fmt.Sprintf("attempt %d of %d: %v; trying again in %s", attempt, options.MaxAttempts, err, render.Elapsed(wait)))
	}
	if c.Screen.Watched() {
		c.Screen.Remark("Listening until Ctrl-C.\n")
	}
	return s.Locate(c.Session.Listen(ctx, s.Statement, s.Args, options, func(_ context.Context, columns []batch.Column, rows *batch.Batch) error {
		return runOnBatch(argv, columns, rows)
	}))
}

// runOnBatch takes no context, since a batch that has begun is always finished.
func runOnBatch(argv []string, columns []batch.Column, rows *batch.Batch) error {
	var input bytes.Buffer
	w, err := render.New(&input, columns, render.Options{Format: render.JSONLines})
	for row := 0; err == nil && row < rows.Len; row++ {
		err = w.Write(rows, row)
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		return err
	}
	command := exec.Command(argv[0], argv[1:]...)
	command.Stdin, command.Stdout, command.Stderr = &input, os.Stdout, os.Stderr
	command.SysProcAttr = ownProcessGroup()
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s failed on a batch of %s: %w", argv[0], render.Count(int64(rows.Len), "row"), err)
	}
	return nil
}
