package engine

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/pgcatalog"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/sqlparse"
)

func (in *insert) compileReturning(ctx context.Context) (err error) {
	if in.parsed.Returning == nil || in.returning != nil {
		return nil
	}
	if in.table, err = in.writer.TableWith(ctx, in.table, in.records); err != nil {
		return err
	}
	from := &sqlparse.From{Table: &in.parsed.Table, Alias: sqlparse.Alias{Name: in.parsed.Alias}}
	env := in.st.env
	env.Tables = onlyTable{&topicSource{table: in.table}}
	if client := in.st.session.client; client != nil {
		env.Catalog = pgcatalog.New(in.st, client)
	}
	tree, err := plan.Bind(ctx, &sqlparse.Query{Select: &sqlparse.Select{Items: in.parsed.Returning, From: []*sqlparse.From{from}}}, env)
	switch {
	case err != nil:
		return err
	case tree.Root.Grouped:
		return sqlerr.Syntax.New("RETURNING takes no aggregate")
	case exec.Lacks(tree) != "":
		return sqlerr.Unsupported.New("%s cannot be used in RETURNING", exec.Lacks(tree))
	}
	in.st.expectAll(tree.ParamTypes)
	in.returning = exec.New(tree, env)
	return nil
}

// onlyTable answers every name with one table.
type onlyTable struct{ source plan.Source }

func (t onlyTable) Open(context.Context, *sqlparse.Table) (plan.Source, error) { return t.source, nil }

func (in *insert) returns(column string) bool {
	return slices.ContainsFunc(in.returning.Used, func(c int) bool { return in.table.Columns[c].Name == column })
}

// gather reads the written records back as a SELECT would, and keeps their rows.
func (in *insert) gather(ctx context.Context, written []produce.Record) error {
	if in.returned == nil {
		in.kept = in.st.memory.Keeping(&memory.Use{For: "for the rows of RETURNING", Hint: "return fewer columns, or raise MaxMemory"})
	}
	worker := scan.NewWorker(in.table, table.Want{Columns: in.returning.Used, Memory: in.st.memory}, projectionOf(in.returning))
	defer worker.Close()
	for len(written) > 0 {
		tp := kafka.TP{Topic: written[0].Topic, Partition: written[0].Partition}
		var messages []records.Message
		for len(written) > 0 && written[0].Partition == tp.Partition {
			messages = append(messages, messageOf(&written[0]))
			written = written[1:]
		}
		batches, err := worker.Collect(ctx, records.NewChunk(tp, messages), &in.kept)
		if err != nil {
			return err
		}
		in.returned = append(in.returned, batches...)
	}
	return nil
}

func messageOf(r *produce.Record) records.Message {
	record := &kgo.Record{Offset: r.Offset, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(h))
	}
	return records.NewMessage(record)
}
