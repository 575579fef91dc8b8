// Command kafkasql runs SQL over Kafka topics. Try it with no cluster:
//
//	kafkasql demo "SELECT status, count(*) FROM orders GROUP BY status"
//
// To add a command, write a function that returns its *cobra.Command in a file
// of its own, and list it in newRoot.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
)

const (
	exitFailure  = 1
	exitWrongUse = 2
)

// version is set by scripts/release.
var version string

func main() {
	// Asking for SIGPIPE turns it into a write error, so that a closed pipe
	// still lets us leave groups and abort transactions.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	root, started := newRoot(), false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return
	}
	if !errors.Is(err, console.ErrReported) {
		fmt.Fprint(os.Stderr, render.Error(err))
	}
	if _, wrongUse := errors.AsType[usageError](err); wrongUse || !started {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		os.Exit(exitWrongUse)
	}
	os.Exit(exitFailure)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "kafkasql",
		Short: "Kafka topics as SQL tables",
		Example: `  kafkasql demo
  kafkasql query -b localhost:9092 "SELECT * FROM orders LIMIT 10"
  kafkasql shell --dsn "BootstrapServers=broker:9093;ConfigFile=client.properties"`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("kafkasql {{.Version}}\n")
	root.AddCommand(newDemoCommand(), newQueryCommand(), newShellCommand(), newImportCommand(), newListenCommand(), newServeCommand(), newUserCommand())
	refuseUnknownNames(root)
	return root
}

// refuseUnknownNames mends cobra's own commands, which answer a wrong name with help and status 0.
func refuseUnknownNames(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.Args = cobra.ArbitraryArgs
			cmd.RunE = func(*cobra.Command, []string) error {
				return usagef("name the shell: bash, zsh, fish or powershell")
			}
		}
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// usageError ends a command with the status for wrong use.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// untilSignal returns a context that ends at SIGINT or SIGTERM. A second
// signal ends the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
