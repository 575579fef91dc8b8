package engine

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/procedures"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// creation is one CREATE TABLE. The file is written before the topic is made and is
// removed after it, so that nobody writes the topic in another format.
type creation struct {
	st     *statement
	parsed *sqlparse.CreateTable
	file   *schema.File
	// topicArgs and topicValues are for the procedure CreateTopic.
	topicArgs   []sqlparse.Argument
	topicValues []batch.Value

	// renamed has a name for each column of the query, if the statement gives any.
	renamed []sqlparse.Name

	id kafka.TopicID
	// transactional says that the rows are written in a transaction of Kafka's.
	transactional bool
	// insert is set for CREATE TABLE AS, once its rows are on their way.
	insert *insert
	// filled says that they are all written. The table then stays, since the
	// commit of their offsets may have been taken even if it fails.
	filled bool
}

const formatProperty = "SerializationFormat"

var tableProperties = []string{"Partitions", "ReplicationFactor", "Config", formatProperty}

func (st *statement) planCreateTable(ctx context.Context, parsed *sqlparse.CreateTable) (*prepared, error) {
	st.consumer, st.creating = nil, nil // a stale plan may have left them
	if err := st.allowLasting(parsed.Command(), "the table's schema file"); err != nil {
		return nil, err
	}
	name, err := st.newName(&parsed.Table)
	if err != nil {
		return nil, err
	}
	if !kafka.LegalTopic(name) || name[0] == '.' {
		return nil, sqlerr.InvalidArgument.New("%.300q cannot be the name of a table", name).At(parsed.Table.Parts[0].Pos).
			WithHint("use letters, digits, dots, hyphens and underscores, with no dot first")
	}
	c := &creation{
		st: st, parsed: parsed, transactional: st.atomic(),
		file: &schema.File{Table: name, DropWithTopic: true, Value: schema.Part{Format: "JSON"}},
	}
	if err := c.readProperties(); err != nil {
		return nil, err
	}
	if parsed.Query == nil {
		err = c.declareColumns()
	} else {
		err = c.describeQuery(ctx)
	}
	return &prepared{run: c.run}, err
}

func (c *creation) readProperties() error {
	c.topicArgs = []sqlparse.Argument{{Name: sqlparse.Name{Text: "Topic"}, Value: &sqlparse.Literal{}}}
	c.topicValues = []batch.Value{batch.OfText(c.file.Table)}
	for _, arg := range c.parsed.With {
		if !slices.ContainsFunc(tableProperties, func(name string) bool { return strings.EqualFold(name, arg.Name.Text) }) {
			return sqlerr.UnknownProperty.New("a table has no property %.80q", arg.Name.Text).At(arg.Name.Pos).
				WithHint("it takes %s", strings.Join(tableProperties, ", ")).Suggest(arg.Name.Text, tableProperties)
		}
		if strings.EqualFold(arg.Name.Text, formatProperty) {
			own := statement{cfg: config.Default(), env: c.st.env, paramTypes: c.st.paramTypes}
			if err := own.applyWith([]sqlparse.Argument{arg}); err != nil {
				return err
			}
			if format := own.cfg.SerializationFormat; format != "Auto" {
				c.file.Value.Format = format
			}
			continue
		}
		v, err := c.st.eval(arg.Value, batch.Text)
		if err != nil {
			return err
		}
		c.topicArgs, c.topicValues = append(c.topicArgs, arg), append(c.topicValues, v)
	}
	return nil
}

func (c *creation) run(ctx context.Context) (*Result, error) {
	st := c.st
	err := c.make(ctx)
	if isDuplicate(err) && c.parsed.IfNotExists {
		st.notify("%q exists already, so nothing was created", c.file.Table)
		return st.fixedResult(c.parsed.Command(), nil, nil), nil
	}
	if err != nil {
		return nil, err
	}
	r, err := c.fill(ctx)
	switch tx := st.session.tx; {
	case tx != nil && !errors.Is(err, kafka.ErrStalePlan): // a stale plan has written nothing, and is run again
		tx.undo = append(tx.undo, c.undo)
	case err == nil:
	case errors.Is(err, sqlerr.OutcomeUnknown) && !errors.Is(err, sqlerr.Write):
		// A commit may have taken all the rows. Unconfirmed rows are only some of them.
	case c.filled:
		err = c.tellClient(sqlerr.From(err, sqlerr.Canceled).Prefix("the table was made and filled, but "))
	default:
		err = joined(err, c.tellClient(c.undo(context.WithoutCancel(ctx))))
	}
	return r, err
}

// tellClient repeats in a notice that the table stays. A gateway's client gets only the
// first of two errors, and after a cancel only that it was cancelled.
func (c *creation) tellClient(stays error) error {
	if stays != nil && c.st.session.client != nil {
		c.st.notify("%s", sqlerr.From(stays, sqlerr.Internal).Message)
	}
	return stays
}

// make writes the file and creates the topic, or does neither.
func (c *creation) make(ctx context.Context) error {
	st, name := c.st, c.file.Table
	if err := st.allowTopic(name); err != nil {
		return err
	}
	if err := c.checkVacant(ctx); err != nil {
		return err
	}
	err := schema.Create(st.cfg.Location, c.file)
	if errors.Is(err, fs.ErrExist) {
		// Another process may have come first.
		if taken := c.checkVacant(ctx); taken != nil {
			return taken
		}
	}
	if err != nil {
		return err
	}
	// A request that was cut off could still make the topic, unknown to us.
	if err := c.createTopic(context.WithoutCancel(ctx)); err != nil {
		if errors.Is(err, sqlerr.Timeout) || errors.Is(err, sqlerr.Connection) {
			err = sqlerr.From(err, sqlerr.Connection).WithHint("the broker may have made the empty topic all the same; DeleteTopic removes it")
		}
		return joined(err, schema.RemoveWithTopic(st.cfg.Location, name))
	}
	c.id = st.db.client.KnownID(name)
	return nil
}

func (c *creation) createTopic(ctx context.Context) error {
	procedure, err := procedures.Find(sqlparse.Name{Text: "CreateTopic"})
	if err != nil {
		return err
	}
	params, err := procedure.Match(c.topicArgs)
	if err == nil {
		_, err = procedure.Run(ctx, c.st, params, c.topicValues, "")
	}
	return err
}

// checkVacant refuses a name that is taken. A file without its topic may be that of a
// CREATE TABLE under way, which gets some time to end.
func (c *creation) checkVacant(ctx context.Context) error {
	const patience, pause = 5 * time.Second, 50 * time.Millisecond
	st := c.st
	v, err := st.anyView(&c.parsed.Table, nil)
	if err != nil {
		return err
	}
	if v != nil {
		return errDuplicate("view", v.name, &c.parsed.Table)
	}
	for giveUp := time.Now().Add(min(patience, st.cfg.Timeout)); ; time.Sleep(pause) {
		view := st.db.catalog.View(&st.cfg, st.session.seesTopic)
		name, err := st.existingTable(ctx, view, &c.parsed.Table)
		if name == "" || err != nil {
			return err
		}
		files, _ := view.Files() // it has read them
		i := slices.IndexFunc(files, func(f *schema.File) bool { return f.Table == name && f.Topic == name })
		if i >= 0 {
			err = view.CheckTopic(ctx, name)
		}
		switch {
		case err == nil:
			return errDuplicate("table", name, &c.parsed.Table)
		case !errors.Is(err, sqlerr.UnknownTable):
			return err
		case !files[i].DropWithTopic || time.Now().After(giveUp):
			return sqlerr.File.New("the schema file %q declares the table already, and its topic does not exist", files[i].FileName).
				WithHint("remove the file, or make the topic with CALL CreateTopic(...)")
		}
	}
}

// open returns the new table. The statement's format properties are for its SELECT.
func (c *creation) open(ctx context.Context) (*table.Table, error) {
	cfg := c.st.cfg
	cfg.Format = c.st.session.cfg.Format
	cfg.MessageKeyColumn = c.st.cfg.MessageKeyColumn
	return c.st.db.catalog.View(&cfg, c.st.session.seesTopic).Named(ctx, c.file.Table, table.Decoded, false)
}

// undo removes the topic and its file, unless they are no longer only this statement's.
func (c *creation) undo(ctx context.Context) error {
	name, client := c.file.Table, c.st.db.client
	if client.CheckIDs(ctx, map[string]kafka.TopicID{name: c.id}) != nil {
		return nil //nolint:nilerr // it has been replaced, so ours is gone
	}
	shared, err := c.writtenByOthers(ctx)
	if err == nil && shared {
		err = sqlerr.TxState.New("another writer has put messages in it")
	}
	if err == nil {
		err = c.st.deleteTable(ctx, name)
	}
	if err == nil || errors.Is(err, sqlerr.UnknownTable) {
		return nil
	}
	return sqlerr.From(err, sqlerr.Broker).Prefix("the new table %q stays: ", name).WithHint("CALL DeleteTopic(...) removes it")
}
