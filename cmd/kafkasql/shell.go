package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/shell"
	"github.com/kafkasql/kafkasql/internal/config"
)

func newShellCommand() *cobra.Command {
	var cluster clusterFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "shell",
		Short: "Open an interactive SQL prompt",
		Long: `Open a SQL prompt with history and completion. Type \? there for its commands.
The history is kept in ~/.kafkasql_history, or in $KAFKASQL_HISTORY.`,
		Example: `  kafkasql shell -b localhost:9092
  kafkasql shell --dsn "ConfigFile=client.properties" -X ReadOnly=true`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := cluster.config()
			if err != nil {
				return err
			}
			return runShell(cmd.Context(), cfg, &output, "Connected to "+strings.Join(cfg.BootstrapServers, ", ")+".")
		},
	}
	cluster.add(cmd)
	cluster.addGroup(cmd)
	output.add(cmd)
	return cmd
}

func runShell(ctx context.Context, cfg config.Config, output *outputFlags, greeting string) error {
	if render.Format(output.format.value) == render.Parquet {
		return usagef("-o parquet writes the result of one query: give its SQL")
	}
	cfg.ForManyQuestions()
	return output.withConsole(cfg, func(c *console.Console) error {
		if err := c.DB.Ping(ctx); err != nil {
			return err
		}
		return shell.Run(ctx, c, greeting+"\n"+`Type \dt for the tables, \? for help and \q to quit.`)
	})
}
