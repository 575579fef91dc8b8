package shell

import (
	"context"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// watch repeats the SQL that was entered with the command, or else the last statement.
func (s *shell) watch(ctx context.Context, sql, argument string) error {
	s.noteLast(sql)
	pace, err := parsePace(argument)
	if err != nil {
		return err
	}
	statements, err := parse(sql)
	if err == nil && len(statements) == 0 {
		statements, err = parse(s.last)
	}
	if err != nil {
		return err
	}
	if len(statements) == 0 {
		return sqlerr.InvalidArgument.New("there is no statement to watch").WithHint(`write one first, as in SELECT count(*) FROM orders \watch`)
	}
	once, watched, err := console.SplitWatched(statements)
	if err != nil {
		return err
	}
	if err := s.runAll(ctx, once); err != nil {
		return err
	}
	return s.Watch(ctx, watched, pace)
}

// parsePace reads psql's arguments: SECONDS or i=SECONDS, and c=RUNS.
func parsePace(argument string) (pace console.Pace, err error) {
	pace.Pause = console.UsualPause
	for field := range strings.FieldsSeq(argument) {
		name, value, named := strings.Cut(field, "=")
		switch {
		case !named:
			pace.Pause, err = console.ParsePause(field)
		case name == "i" || name == "interval":
			pace.Pause, err = console.ParsePause(value)
		case name == "c" || name == "count":
			if pace.Runs, _ = strconv.Atoi(value); pace.Runs < 1 {
				err = sqlerr.InvalidArgument.New("%q is no count of runs", value).WithHint("give a whole number above zero")
			}
		default:
			err = sqlerr.InvalidArgument.New(`\watch has no option %q`, name).WithHint(`write \watch 5, or \watch 5 c=10 to stop after 10 runs`)
		}
		if err != nil {
			return pace, err
		}
	}
	return pace, nil
}
