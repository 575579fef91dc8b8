package main

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func newQueryCommand() *cobra.Command {
	var cluster clusterFlags
	var script scriptFlags
	cmd := &cobra.Command{
		Use:   "query [SQL...]",
		Short: "Run SQL and print the rows",
		Long: `Run the statements in the arguments, in a file or on standard input, in order,
and stop at the first that fails. Rows go to standard output as they arrive.`,
		Example: `  kafkasql query -b localhost:9092 "SELECT * FROM orders LIMIT 10"
  kafkasql query -o csv -p day=2026-03-01 "SELECT * FROM orders WHERE created_at >= @day"
  kafkasql query --chart "SELECT status, count(*) FROM orders GROUP BY 1"
  kafkasql query --watch=5 --chart "SELECT status, count(*) FROM orders GROUP BY 1 ORDER BY 1"
  kafkasql query -g nightly --commit -o jsonl -f report.sql > new-rows.jsonl`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := cluster.config()
			if err != nil {
				return err
			}
			statements, err := script.load(args)
			if err != nil {
				return err
			}
			return script.run(cmd.Context(), cfg, statements)
		},
	}
	cluster.add(cmd)
	cluster.addGroup(cmd)
	script.add(cmd)
	return cmd
}

// scriptFlags say where the SQL comes from and what is done with its rows.
type scriptFlags struct {
	outputFlags
	file   string
	params []string
	commit bool
	watch  watchFlags
}

func (f *scriptFlags) add(cmd *cobra.Command) {
	f.outputFlags.add(cmd, string(render.Parquet))
	f.addSource(cmd)
	cmd.Flags().BoolVar(&f.commit, "commit", false, "commit the group's offsets once all results are written")
	f.watch.add(cmd)
}

func (f *scriptFlags) addSource(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.file, "file", "f", "", "read the SQL from `FILE`; - is standard input")
	cmd.Flags().StringArrayVarP(&f.params, "param", "p", nil, "a `value` for ? or $1, or name=value for @name (repeatable)")
}

func (f *scriptFlags) load(args []string) ([]console.Statement, error) {
	args, err := f.watch.settle(args)
	if err != nil {
		return nil, err
	}
	scripts, err := f.read(args)
	if err != nil {
		return nil, err
	}
	var statements []console.Statement
	for _, script := range scripts {
		parsed, err := console.Parse(script)
		if err != nil {
			return nil, err
		}
		statements = append(statements, parsed...)
	}
	if len(statements) == 0 {
		return nil, usagef("there is no SQL to run")
	}
	if err := console.Bind(statements, f.params); err != nil {
		return nil, usageError{err}
	}
	return statements, nil
}

func (f *scriptFlags) read(args []string) ([]string, error) {
	switch {
	case len(args) > 0 && f.file != "":
		return nil, usagef("give the SQL as an argument or with -f, not both")
	case len(args) > 1 && slices.Contains([]string{"select", "insert", "show", "describe", "call"}, strings.ToLower(args[0])):
		return nil, usagef("put the SQL in quotes: each argument is a statement")
	case len(args) > 0:
		return args, nil
	case f.file != "" && f.file != "-":
		text, err := os.ReadFile(f.file)
		return []string{string(text)}, err
	case f.file == "" && term.IsTerminal(int(os.Stdin.Fd())):
		return nil, usagef("there is no SQL to run: give it as an argument or with -f, or use 'kafkasql shell'")
	}
	text, err := io.ReadAll(os.Stdin)
	return []string{string(text)}, err
}

func (f *scriptFlags) run(ctx context.Context, cfg config.Config, statements []console.Statement) error {
	if f.commit && cfg.ConsumerGroupID == "" && !slices.ContainsFunc(statements, console.Statement.NamesGroup) {
		return usageError{console.ErrNoGroup}
	}
	var watched []console.Statement
	if f.watch.wanted() {
		if render.Format(f.format.value) == render.Parquet {
			return usagef("a Parquet file holds one result, so it cannot be watched")
		}
		var err error
		if statements, watched, err = console.SplitWatched(statements); err != nil {
			return usageError{err}
		}
		cfg.ForManyQuestions()
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	return f.withConsole(cfg, func(c *console.Console) error {
		if err := c.PlanParquet(statements); err != nil {
			return usageError{err}
		}
		c.Commit = f.commit
		for i, statement := range statements {
			if err := c.CheckSettled(statement, statements[i+1:]); err != nil {
				return err
			}
			err := c.Run(ctx, statement)
			// A reader that has gone, as after "| head", is a failure only if work was left.
			if errors.Is(err, console.ErrClosedPipe) && !f.commit && watched == nil && i == len(statements)-1 {
				return nil
			}
			if err != nil {
				return err
			}
		}
		if watched != nil {
			if err := c.Watch(ctx, watched, f.watch.pace); !errors.Is(err, console.ErrClosedPipe) {
				return err
			}
			return nil
		}
		if c.Session.TxStatus() != engine.Idle {
			return sqlerr.TxState.New("the SQL ends inside a transaction, which is rolled back").WithHint("end it with COMMIT")
		}
		return c.Finish(ctx)
	})
}
