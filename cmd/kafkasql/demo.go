package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/demo"
	"github.com/kafkasql/kafkasql/gateway"
)

const demoGreeting = `This cluster lives in memory until you quit. Its topics are orders (still
arriving), customers, payments, shipments and readings. Try:

  SELECT customer.city, count(*), sum(total) FROM orders GROUP BY 1 ORDER BY 3 DESC;
  SELECT id, total FROM orders WITH (StartFrom = Latest, ReadDuration = 10);
  SELECT status, count(*) FROM orders GROUP BY 1 ORDER BY 1 \watch
`

func newDemoCommand() *cobra.Command {
	var cluster clusterFlags
	var script scriptFlags
	// The cluster and its Location end with the process, so anyone may make tables there.
	server := serveFlags{unlisted: gateway.Admin}
	var serve bool
	cmd := &cobra.Command{
		Use:   "demo [SQL...]",
		Short: "Try kafkasql on an embedded cluster with sample topics",
		Long: `Start a cluster inside this process, with two weeks of sample data, and run the
SQL on it, or else open the shell. Nothing is installed or kept.

  orders     nested JSON; one more arrives each second
  customers  compacted JSON with updates and deletions; see latest.customers
  payments   CSV, many rows a message
  shipments  Avro from a schema registry
  readings   XML`,
		Example: `  kafkasql demo
  kafkasql demo "SELECT status, count(*), sum(total) FROM orders GROUP BY 1"
  kafkasql demo --chart "SELECT created_at::date, count(*) FROM orders GROUP BY 1 ORDER BY 1"
  kafkasql demo --serve      # then: psql -h 127.0.0.1 -p 5433`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var statements []console.Statement
			if len(args) > 0 || script.file != "" || len(script.params) > 0 || script.commit || script.watch.wanted() {
				statements, err = script.load(args)
				if err != nil {
					return err
				}
			}
			d, err := demo.Start()
			if err != nil {
				return err
			}
			defer d.Close()
			d.KeepOrdering(time.Second)
			cluster.dsn = d.DSN()
			cfg, err := cluster.config()
			switch {
			case err != nil:
				return err
			case statements != nil:
				if err := script.run(cmd.Context(), cfg, statements); err != nil || !serve {
					return err
				}
			case !serve:
				return runShell(cmd.Context(), cfg, &script.outputFlags, demoGreeting)
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			fmt.Fprintf(os.Stderr, "The demo runs until Ctrl-C. For other commands:\n  export %s='%s'\n", dsnVariable, d.DSN())
			return server.run(ctx, cfg)
		},
	}
	cluster.addProperties(cmd)
	cluster.addGroup(cmd)
	script.add(cmd)
	cmd.Flags().BoolVar(&serve, "serve", false, "run the PostgreSQL gateway on the demo, until interrupted")
	server.add(cmd)
	return cmd
}
