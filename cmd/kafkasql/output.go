package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/kafka"
)

// outputFlags say how rows are written. The zero value writes tables.
type outputFlags struct {
	format              choice
	chart, keepFormulas bool
}

// add offers the formats of text, and any more.
func (f *outputFlags) add(cmd *cobra.Command, more ...string) {
	f.format.add(cmd, "output", "o", "how to write rows", slices.Concat(render.Formats, more)...)
	cmd.Flags().BoolVar(&f.chart, "chart", false, "draw a result of labels and a number as bars")
	cmd.Flags().BoolVar(&f.keepFormulas, "keep-formulas", false, "in CSV, put no ' before text that a spreadsheet would run")
	cmd.MarkFlagsMutuallyExclusive("output", "chart")
}

// withConsole connects for the length of use.
func (f *outputFlags) withConsole(cfg config.Config, use func(*console.Console) error) (err error) {
	db, err := engine.Open(cfg, kafka.Extras{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	output := render.Options{Format: render.Format(f.format.value), KeepFormulas: f.keepFormulas}
	if f.chart {
		output.Format = render.Chart
	}
	c := console.New(db, render.NewScreen(os.Stdout, os.Stderr), output)
	defer c.Session.Close()
	return use(c)
}

// choice is a flag that takes one of a few words. The first is the default.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) add(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) {
	c.value, c.allowed = allowed[0], allowed
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	completeWith(cmd, name, allowed, cobra.ShellCompDirectiveKeepOrder)
}

func (c *choice) Set(value string) error {
	c.value = strings.ToLower(value)
	if !slices.Contains(c.allowed, c.value) {
		return fmt.Errorf("use one of %s", strings.Join(c.allowed, ", "))
	}
	return nil
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return "format" }
