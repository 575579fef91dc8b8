package gateway

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kafkasql/kafkasql/gateway/internal/pgvalue"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// statement is what a Parse message makes.
type statement struct {
	command *command
	params  []uint32 // OIDs, 0 until known
	// columns are what the client was last told, and will decode rows by if it does not ask again.
	columns []batch.Column
	cost    cost
}

// query runs a message of the simple protocol.
func (c *conn) query(script string) error {
	c.dropStatement("")
	c.closePortal("")
	commands, err := c.parseScript(script)
	if err != nil {
		return err
	}
	if len(commands) == 0 {
		c.send(&pgproto3.EmptyQueryResponse{})
	}
	c.script = len(commands) > 1
	// The engine counts only the statement that it is running.
	if c.script {
		trees := cost{tree: treeSize(commands...)}
		if err := c.keep(trees); err != nil {
			return err
		}
		defer c.drop(trees)
	}
	for i, cmd := range commands {
		if len(cmd.Params) > 0 {
			return sqlerr.Syntax.New("the statement has parameters, and this kind of query carries no values").
				WithCode("42P02").WithHint("prepare it, or write the values into it")
		}
		p := &portal{command: cmd, simple: true, last: i == len(commands)-1}
		if err := c.run(p, true, allRows); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) parse(m *pgproto3.Parse) error {
	if m.Name == "" {
		c.dropStatement("")
	} else if c.statements[m.Name] != nil {
		return sqlerr.InvalidArgument.New("prepared statement %.80q already exists", m.Name).WithCode("42P05")
	}
	commands, err := c.parseScript(m.Query)
	if err != nil {
		return err
	}
	s := &statement{params: slices.Clone(m.ParameterOIDs)}
	switch len(commands) {
	case 0:
		s.command = &command{Statement: &sqlparse.Statement{Body: &sqlparse.Empty{}}}
	case 1:
		s.command = commands[0]
	default:
		return sqlerr.Syntax.New("cannot insert multiple commands into a prepared statement")
	}
	if err := c.checkNotAborted(s.command); err != nil {
		return err
	}
	if missing := len(s.command.Params) - len(s.params); missing > 0 {
		s.params = append(s.params, make([]uint32, missing)...)
	}
	s.command.ParamOIDs = s.params
	s.cost = cost{text: entryCost + len(m.Name) + len(m.Query) + 4*len(s.params), tree: treeSize(s.command)}
	if err := c.keepStatement(m.Name, s.cost); err != nil {
		return err
	}
	c.statements[m.Name] = s
	c.send(&pgproto3.ParseComplete{})
	return nil
}

func (c *conn) statement(name string) (*statement, error) {
	if s := c.statements[name]; s != nil {
		return s, nil
	}
	return nil, sqlerr.InvalidArgument.New("prepared statement %.80q does not exist", name).WithCode("26000")
}

func (c *conn) dropStatement(name string) {
	if s := c.statements[name]; s != nil {
		c.drop(s.cost)
		if name != "" {
			c.countPrepared(-s.cost.bytes())
		}
		delete(c.statements, name)
	}
}

func (c *conn) bind(m *pgproto3.Bind) error {
	s, err := c.statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	if err := c.checkNotAborted(s.command); err != nil {
		return err
	}
	if len(m.Parameters) != len(s.params) {
		return violation("%d parameters were bound, and the statement has %d", len(m.Parameters), len(s.params))
	}
	formats, err := spreadFormats(m.ParameterFormatCodes, len(s.params), "parameters")
	if err != nil {
		return err
	}
	if m.DestinationPortal == "" {
		c.closePortal("")
	}
	p := &portal{
		command: s.command, statement: s, expected: s.columns,
		formats: slices.Clone(m.ResultFormatCodes), cost: cost{text: s.cost.text + len(m.DestinationPortal)},
	}
	if m.DestinationPortal != "" { // it may outlive its statement for long
		p.cost.tree = s.cost.tree
	}
	for i, data := range m.Parameters {
		// Text can wait to learn its type from where it is used, but binary data cannot.
		if formats[i] == pgtype.BinaryFormatCode && data != nil && pgvalue.TypeOf(s.params[i]) == batch.Unknown {
			if _, err := c.inferTypes(s); err != nil {
				return err
			}
		}
		value, err := c.decoder.Decode(s.params[i], formats[i], data, c.zone)
		if err != nil {
			return sqlerr.From(err, sqlerr.InvalidValue).Prefix("parameter $%d: ", i+1)
		}
		p.args = append(p.args, value)
		// A short number with an exponent can stand for many digits.
		p.cost.text += len(value.Bytes) + valueCost
		if err := c.checkRoom(p.cost.text); err != nil {
			return err
		}
	}
	p.args = p.args[:len(s.command.Params)] // a client may declare more than the SQL has
	if err := c.addPortal(m.DestinationPortal, p); err != nil {
		return err
	}
	c.send(&pgproto3.BindComplete{})
	return nil
}

// spreadFormats gives each of n values its format, where one code may stand for all.
func spreadFormats(codes []int16, n int, what string) ([]int16, error) {
	for _, code := range codes {
		if code != pgtype.TextFormatCode && code != pgtype.BinaryFormatCode {
			return nil, violation("unknown format code %d", code)
		}
	}
	switch len(codes) {
	case 0:
		return make([]int16, n), nil
	case 1:
		return slices.Repeat(codes, n), nil
	case n:
		return codes, nil
	}
	return nil, violation("%d formats were given for %d %s", len(codes), n, what)
}

// inferTypes fills in the types of the parameters, and returns the result's columns.
func (c *conn) inferTypes(s *statement) ([]batch.Column, error) {
	declared := make([]batch.Type, len(s.params))
	for i, oid := range s.params {
		declared[i] = pgvalue.TypeOf(oid)
	}
	inferred, columns, err := c.inspect(s.command, declared[:len(s.command.Params)])
	if err != nil {
		return nil, err
	}
	for i, t := range declared {
		switch {
		case t != batch.Unknown:
		case i < len(inferred):
			s.params[i] = inferred[i].PostgresOID()
		default:
			s.params[i] = pgoid.Text
		}
	}
	return columns, nil
}

// inspect finds a command's types without running it. Columns are nil when it gives no rows.
func (c *conn) inspect(cmd *command, declared []batch.Type) (params []sqltype.Type, columns []batch.Column, err error) {
	if err := c.checkNotAborted(cmd); err != nil {
		return nil, nil, err
	}
	if cmd.own.Kind == sqlparse.Fetch {
		cursor, err := c.portal(cmd.own.Name)
		if err != nil {
			return nil, nil, err
		}
		err = c.interruptible(cursor.settle)
		return nil, cursor.columns, err
	}
	switch body := cmd.Body.(type) {
	case *sqlparse.Set, *sqlparse.Begin, *sqlparse.Commit, *sqlparse.Rollback, *sqlparse.Empty:
		return nil, nil, nil
	case *sqlparse.Show:
		shown, err := c.show(body.Name)
		if err != nil {
			return nil, nil, err
		}
		return nil, shown.Columns(), nil
	}
	parsed := cmd.forEngine()
	if parsed == nil {
		return nil, nil, nil
	}
	err = c.interruptible(func(ctx context.Context) error {
		description, err := c.session.Describe(ctx, parsed, declared)
		if err != nil {
			return cmd.locate(err)
		}
		params = description.Params
		if cmd.own.Kind == "" && cmd.copy == nil {
			columns = description.Columns
		}
		return nil
	})
	return params, columns, err
}

func (c *conn) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case 'S':
		s, err := c.statement(m.Name)
		if err != nil {
			return err
		}
		columns, err := c.inferTypes(s)
		if err != nil {
			return err
		}
		s.columns = columns
		c.noteDescribed(s.command, columns)
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: s.params})
		return c.sendColumns(columns, nil)
	case 'P':
		var err error
		c.describing, err = c.portal(m.Name)
		return err
	}
	return violation("cannot describe the kind %q", m.ObjectType)
}

// answerDescribe answers the last message, if it was a portal's Describe. Nearly
// always the next one executes that portal: the running statement then gives
// the answer, and is planned only once.
func (c *conn) answerDescribe(next pgproto3.FrontendMessage) error {
	p := c.describing
	if m, ok := next.(*pgproto3.Execute); p == nil || ok && c.portals[m.Portal] == p {
		return nil
	}
	c.describing = nil
	if p.started && p.command.copy == nil {
		return c.sendColumns(p.columns, p.formats)
	}
	declared := make([]batch.Type, len(p.args))
	for i, arg := range p.args {
		if pgvalue.TypeOf(p.statement.params[i]) != batch.Unknown {
			declared[i] = arg.Type
		}
	}
	_, columns, err := c.inspect(p.command, declared)
	if isUndescribed(columns) {
		columns, err = c.inspectBound(p)
	}
	if err != nil {
		return err
	}
	p.expected = columns
	return c.sendColumns(columns, p.formats)
}

func (c *conn) sendColumns(columns []batch.Column, codes []int16) error {
	if len(columns) == 0 {
		c.send(&pgproto3.NoData{})
		return nil
	}
	formats, err := spreadFormats(codes, len(columns), "columns")
	if err != nil {
		return err
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(cString(column.Name)), DataTypeOID: pgoid.Of(column), DataTypeSize: -1,
			TypeModifier: pgoid.ModifierOf(column), Format: formats[i],
			TableOID: column.Origin.Table, TableAttributeNumber: uint16(column.Origin.Number),
		}
		if t, ok := pgoid.Lookup(fields[i].DataTypeOID); ok {
			fields[i].DataTypeSize = t.Size
		}
	}
	c.send(&pgproto3.RowDescription{Fields: fields})
	return nil
}

func (c *conn) execute(m *pgproto3.Execute) error {
	p, err := c.portal(m.Portal)
	if err != nil {
		return err
	}
	describe := c.describing == p
	c.describing = nil
	limit := int64(int32(m.MaxRows))
	if limit <= 0 || p.command.copy != nil {
		limit = allRows
	}
	p.paged = limit != allRows && isQuery(p.command)
	if c.tx == nil && isWrite(p.command) {
		stop := c.watchIdle()
		p.last = c.in.syncFollows()
		stop()
	}
	return c.run(p, describe, limit)
}

func (c *conn) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'S':
		c.dropStatement(m.Name)
	case 'P':
		c.closePortal(m.Name)
	default:
		return violation("cannot close the kind %q", m.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}
