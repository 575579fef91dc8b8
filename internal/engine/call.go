package engine

import (
	"bytes"
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/procedures"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

var levelFor = map[procedures.Effect]Level{procedures.MovesOffsets: Read, procedures.Writes: Write, procedures.Administers: Admin}

func (st *statement) planCall(call *sqlparse.Call) (*prepared, error) {
	p, err := procedures.Find(call.Name)
	if err != nil {
		return nil, err
	}
	params, err := p.Match(call.Args)
	if err != nil {
		return nil, err
	}
	values := make([]batch.Value, len(params))
	for i, arg := range call.Args {
		if values[i], err = st.eval(arg.Value, params[i].Type); err != nil {
			return nil, err
		}
	}
	return &prepared{columns: p.Columns, run: func(ctx context.Context) (_ *Result, err error) {
		if p.Effect == procedures.Writes {
			defer st.session.failTxOn(&err)
		}
		if level, changes := levelFor[p.Effect]; changes {
			if err := st.session.allow(level, p.Name); err != nil {
				return nil, err
			}
		}
		out, err := p.Run(ctx, st, params, values, st.cfg.Topic)
		if err != nil {
			return nil, err
		}
		r := st.fixedResult("CALL", p.Columns, []*batch.Batch{out})
		r.affected = int64(out.Len)
		return r, nil
	}}, nil
}

// Produce writes one message as it is.
func (st *statement) Produce(ctx context.Context, record produce.Record) (produce.Record, error) {
	if err := st.view.CheckTopic(ctx, record.Topic); err != nil {
		return record, err
	}
	// The bytes may be those of a parameter, which its caller is free to change later.
	record.Key, record.Value = bytes.Clone(record.Key), bytes.Clone(record.Value)
	records := []produce.Record{record}
	err := st.withProducer(ctx, func(p produce.Producer) error { return p.Produce(ctx, records) })
	return records[0], err
}

// WriteSchema writes a schema file from a fresh sample.
func (st *statement) WriteSchema(ctx context.Context, tableName, fileName string) (string, error) {
	if st.cfg.Location == "" {
		return "", sqlerr.InvalidArgument.New("CreateSchema has no folder to write in").WithHint("set Location in the DSN")
	}
	st.view.Resample()
	t, err := st.topicTable(ctx, tableNamed(tableName))
	if err != nil {
		return "", err
	}
	if t.Kind == table.Raw || t.Blank() {
		return "", sqlerr.InvalidArgument.New("%q has no fields to declare", tableName).WithHint("name a topic that has a message or a schema")
	}
	return schema.Save(st.cfg.Location, fileName, t.File())
}

// CreateTopic creates a topic that the user will be able to see.
func (st *statement) CreateTopic(ctx context.Context, topic string, partitions int32, replication int16, settings map[string]string) error {
	if err := st.allowTopic(topic); err != nil {
		return err
	}
	defer st.db.catalog.Forget(topic)
	return st.db.client.CreateTopic(ctx, topic, partitions, replication, settings)
}

func (st *statement) allowTopic(topic string) error {
	if !st.session.seesTopic(topic) {
		return sqlerr.Permission.New("topic %q is outside the topics that this connection may use", topic)
	}
	return nil
}

// DeleteTopic deletes a topic.
func (st *statement) DeleteTopic(ctx context.Context, topic string) error {
	if err := st.view.CheckTopic(ctx, topic); err != nil {
		return err
	}
	return st.deleteTable(ctx, topic)
}

// DeleteGroup deletes a group that has no members.
func (st *statement) DeleteGroup(ctx context.Context, group string) error {
	if err := st.session.allowGroup(group); err != nil {
		return err
	}
	return st.db.client.DeleteGroup(ctx, group)
}

// SeekGroup moves the group's offsets.
func (st *statement) SeekGroup(ctx context.Context, topic string, partitions []int32, to config.Point) ([]kafka.Commit, error) {
	if err := st.cfg.ValidateRead(); err != nil {
		return nil, err
	}
	if err := st.view.CheckTopic(ctx, topic); err != nil {
		return nil, err
	}
	offsets, err := fetch.Resolve(ctx, st.db.client, topic, partitions, to)
	if err != nil {
		return nil, err
	}
	commits := make([]kafka.Commit, 0, len(offsets))
	for tp, offset := range offsets {
		commits = append(commits, kafka.Commit{TP: tp, Offset: offset})
	}
	if !st.cfg.Share {
		done, err := st.session.committer.CommitGiven(ctx, st.groupID(), st.cfg.Singleton, topic, commits)
		if len(done) > 0 {
			st.refuseAfterSeek(topic)
		}
		return done, err
	}
	if st.session.tx != nil {
		return nil, sqlerr.DueToTx(sqlerr.TxState.New("a share group cannot be moved in a transaction"))
	}
	// The broker moves only a group that has no members.
	st.session.closeQueue()
	return commits, st.db.shareGroups.Seek(ctx, st.cfg.ConsumerGroupID, offsets)
}
