// Package procedures holds what CALL can run, one procedure a file.
//
// It is not for users: its names are exported for the driver, the gateway and
// the command, and may change in any release. Programs run a procedure with
// CALL, and list them with SELECT * FROM sys_procedures.
package procedures

import (
	"context"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// All lists the procedures.
func All() []*Procedure {
	return []*Procedure{commitOffset, seekOffset, acknowledge, produceMessage, createSchema, createTopic, deleteTopic, deleteGroup, clearCache}
}

// Engine is what the procedures need from the connection that calls them.
type Engine interface {
	CommitResult(ctx context.Context, metadata string) ([]kafka.Commit, error)
	CommitTopic(ctx context.Context, topic, metadata string) ([]kafka.Commit, error)
	CommitAt(ctx context.Context, commit kafka.Commit) ([]kafka.Commit, error)
	// SeekGroup moves the group on the partitions, or on all of them for nil.
	SeekGroup(ctx context.Context, topic string, partitions []int32, to config.Point) ([]kafka.Commit, error)
	// Acknowledge settles one message, or all those handed over for an offset of -1.
	Acknowledge(ctx context.Context, how sharegroup.AckType, partition int32, offset int64) (int, error)
	// Produce writes the record, and returns it with its place and time.
	Produce(ctx context.Context, record produce.Record) (produce.Record, error)
	// WriteSchema returns the path written. An empty fileName is the table's name.
	WriteSchema(ctx context.Context, tableName, fileName string) (string, error)
	// CreateTopic takes -1 for the broker's default.
	CreateTopic(ctx context.Context, topic string, partitions int32, replication int16, settings map[string]string) error
	DeleteTopic(ctx context.Context, topic string) error
	DeleteGroup(ctx context.Context, group string) error
	// ClearCache takes "" for every topic, and returns the bytes freed.
	ClearCache(ctx context.Context, topic string) (int64, error)
}

// Effect is what a procedure changes, which decides who may call it.
type Effect uint8

// The effects, from the mildest.
const (
	Local Effect = iota // nothing outside this process
	MovesOffsets
	Writes
	Administers
)

// Procedure describes a procedure and runs it.
type Procedure struct {
	Name, Description string
	Effect            Effect
	Params            []Param
	Columns           []batch.Column

	run func(ctx context.Context, e Engine, a arguments, out *batch.Batch) error
}

// Param is a parameter of a procedure.
type Param struct {
	Name        string
	Type        batch.Type
	Required    bool
	Description string

	highest int64 // of a number, whose lowest is 0
}

// topicParam is the name of the parameter that defaults to the Topic property.
const topicParam = "Topic"

// Find returns the procedure of that name, in any case.
func Find(name sqlparse.Name) (*Procedure, error) {
	var names []string
	for _, p := range All() {
		if strings.EqualFold(p.Name, name.Text) {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return nil, sqlerr.UnknownProcedure.New("there is no procedure %q", name.Text).
		WithHint("sys_procedures lists them").Suggest(name.Text, names).At(name.Pos)
}

// Match returns the parameter that each argument is for.
func (p *Procedure) Match(args []sqlparse.Argument) ([]Param, error) {
	names := make([]string, len(p.Params))
	for i, param := range p.Params {
		names[i] = param.Name
	}
	matched := make([]Param, 0, len(args))
	for i, arg := range args {
		name := arg.Name
		switch {
		case name.Text != "":
			i = slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name.Text) })
			if i < 0 {
				return nil, sqlerr.InvalidArgument.New("%s has no parameter %q", p.Name, name.Text).
					WithHint("it takes %s", strings.Join(names, ", ")).Suggest(name.Text, names).At(name.Pos)
			}
		case i >= len(names):
			return nil, sqlerr.InvalidArgument.New("too many arguments for %s", p.Name).
				WithHint("it takes %s", strings.Join(names, ", ")).At(arg.Value.Position())
		case i > 0 && args[i-1].Name.Text != "":
			return nil, sqlerr.Syntax.New("an argument without a name follows a named one").At(arg.Value.Position())
		}
		if slices.Contains(matched, p.Params[i]) {
			return nil, sqlerr.InvalidArgument.New("%s is given twice", names[i]).At(arg.Value.Position())
		}
		matched = append(matched, p.Params[i])
	}
	return matched, nil
}

// Run calls the procedure with a value for each of the parameters that Match
// returned. defaultTopic is the Topic property.
func (p *Procedure) Run(ctx context.Context, e Engine, params []Param, values []batch.Value, defaultTopic string) (*batch.Batch, error) {
	a := arguments{values: map[string]batch.Value{}, defaultTopic: defaultTopic}
	for i, param := range params {
		if values[i].Null {
			continue
		}
		v, err := batch.Convert(values[i], param.Type)
		if err != nil {
			return nil, sqlerr.InvalidArgument.New("%s of %s: %s", param.Name, p.Name, sqlerr.From(err, sqlerr.InvalidValue).Message)
		}
		if param.Type == batch.Bigint && (v.Int < 0 || v.Int > param.highest) {
			return nil, sqlerr.InvalidArgument.New("%s is %d", param.Name, v.Int).WithHint("it must be from 0 to %d", param.highest)
		}
		a.values[param.Name] = v
	}
	for _, param := range p.Params {
		defaulted := param.Name == topicParam && defaultTopic != "" && p.Effect != Administers
		if param.Required && !a.has(param.Name) && !defaulted {
			return nil, sqlerr.InvalidArgument.New("%s needs %s", p.Name, param.Name).WithHint("pass it as %s => ...", param.Name)
		}
	}
	out := batch.New(p.Columns)
	return out, p.run(ctx, e, a, out)
}

// arguments holds the values given, by parameter. NULL counts as not given.
type arguments struct {
	values       map[string]batch.Value
	defaultTopic string
}

func (a arguments) has(name string) bool {
	_, ok := a.values[name]
	return ok
}

func (a arguments) text(name string) string { return string(a.values[name].Bytes) }

func (a arguments) topic() string {
	if a.has(topicParam) {
		return a.text(topicParam)
	}
	return a.defaultTopic
}

// number returns -1 when none is given.
func (a arguments) number(name string) int64 {
	if a.has(name) {
		return a.values[name].Int
	}
	return -1
}
