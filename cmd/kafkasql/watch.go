package main

import (
	"regexp"

	"github.com/spf13/cobra"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
)

// watchFlags say whether a script's last reads are repeated, and how.
type watchFlags struct {
	seconds string // "" without --watch
	pace    console.Pace
}

// usualSeconds is what --watch is without a value.
var usualSeconds = console.UsualPause.String()

func (f *watchFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.seconds, "watch", "", "run the SQL again and again, with so many `SECONDS` between, until Ctrl-C")
	cmd.Flags().Lookup("watch").NoOptDefVal = usualSeconds
	cmd.Flags().IntVar(&f.pace.Runs, "count", 0, "with --watch, stop after `n` runs")
	cmd.MarkFlagsMutuallyExclusive("watch", "commit")
}

func (f *watchFlags) wanted() bool { return f.seconds != "" }

// settle works out the pace, and returns the arguments that are SQL. The 5 of "--watch 5" comes
// as an argument, since the flag's value is optional.
func (f *watchFlags) settle(args []string) (sql []string, err error) {
	switch {
	case f.pace.Runs < 0:
		return nil, usagef("--count must be above zero")
	case !f.wanted() && f.pace.Runs > 0:
		return nil, usagef("--count needs --watch")
	case !f.wanted():
		return args, nil
	}
	for _, arg := range args {
		if f.seconds == usualSeconds && startsAsNumber.MatchString(arg) {
			f.seconds = arg
		} else {
			sql = append(sql, arg)
		}
	}
	if f.pace.Pause, err = console.ParsePause(f.seconds); err != nil {
		return nil, usageError{err}
	}
	return sql, nil
}

var startsAsNumber = regexp.MustCompile(`^\.?\d`)
