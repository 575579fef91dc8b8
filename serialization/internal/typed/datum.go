package typed

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

// Kind is the outward form of a Datum.
type Kind uint8

// The kinds. A JSON value is a Scalar until it is opened.
const (
	Scalar Kind = iota
	Object
	Array
)

// Datum is a row being written, or a part of one, with its nesting restored.
type Datum struct {
	Name    string // within an Object
	Kind    Kind
	Value   batch.Value
	Members []Datum
	// InJSON is set for what came out of a JSON value.
	InJSON bool

	column string
	depth  int
	index  int // of the row's value, or -1
	// record is the type that the row names for an object, in the value at recordIndex.
	record      []byte
	recordIndex int
	// guesses is in how many ways the objects around the datum are being tried.
	guesses int
}

// encoder hands each row to a function as a Datum.
type encoder struct {
	root    Datum
	columns []schema.Column
	encode  func(dst []byte, d *Datum) ([]byte, error)
}

// NewEncoder returns an encoder for rows of the given columns.
func NewEncoder(columns []schema.Column, encode func(dst []byte, d *Datum) ([]byte, error)) (format.Encoder, error) {
	root, placed := arrange(format.Nest(NamesApart(columns)), columns, nil)
	if placed < len(columns) {
		return nil, sqlerr.InvalidArgument.New("two of the columns are the same field").WithHint("write one of them")
	}
	return &encoder{root, columns, encode}, nil
}

func arrange(tree *format.Tree, columns []schema.Column, path []string) (d Datum, placed int) {
	d = Datum{Name: tree.Name, Kind: Object, Value: batch.NullOf(batch.Unknown), depth: len(path), index: tree.Column, recordIndex: -1}
	if tree.Column >= 0 {
		d.column, placed = columns[tree.Column].Name, 1
	} else if len(path) > 0 {
		d.column = format.NameOf(path)
	}
	for _, child := range tree.Children {
		if child.Name == noField {
			d.recordIndex, placed = child.Column, placed+1
			continue
		}
		member, n := arrange(child, columns, append(path, child.Name))
		d.Members, placed = append(d.Members, member), placed+n
	}
	return d, placed
}

func (e *encoder) Encode(dst []byte, row []batch.Value) ([]byte, error) {
	for i := range row {
		if err := scalar.Check(&e.columns[i], &row[i]); err != nil {
			return nil, err
		}
	}
	if err := e.root.fill(row); err != nil {
		return nil, err
	}
	if dst == nil {
		dst = []byte{} // a message may have no bytes, and is then still no tombstone
	}
	return e.encode(dst, &e.root)
}

// fill takes the row's values. A record counts as NULL when all its columns are,
// that of its name included.
func (d *Datum) fill(row []batch.Value) error {
	d.Kind, d.Value, d.record = Object, batch.NullOf(batch.Unknown), nil
	for i := range d.Members {
		if err := d.Members[i].fill(row); err != nil {
			return err
		}
		d.Value.Null = d.Value.Null && d.Members[i].Value.Null
	}
	named := d.recordIndex >= 0 && !row[d.recordIndex].Null
	if named {
		d.record = row[d.recordIndex].Bytes
	}
	if d.index < 0 || row[d.index].Null && (len(d.Members) > 0 || named) {
		d.Value.Null = d.Value.Null && !named
		return nil
	}
	if whole := row[d.index]; !d.Value.Null && (whole.Type != batch.JSON || !d.agreesWith(whole.Bytes)) {
		return d.Errorf(sqlerr.InvalidArgument, "a value is given both whole and by its fields, and they differ")
	}
	d.Kind, d.Value = Scalar, row[d.index]
	return nil
}

// agreesWith reports that a JSON text has every value of the datum. SELECT * gives a
// record in both ways where another record type has JSON in its place.
func (d *Datum) agreesWith(text []byte) bool {
	if d.Kind == Scalar {
		return d.Value.Null || bytes.Equal(d.Value.AppendJSON(nil), text)
	}
	return !slices.ContainsFunc(d.Members, func(m Datum) bool { return !m.agreesWith(jsonwalk.Field(text, []byte(m.Name))) })
}

// Errorf returns an error about the datum's column.
func (d *Datum) Errorf(kind *sqlerr.Kind, text string, args ...any) *sqlerr.Error {
	return kind.New(text, args...).OnColumn(d.column)
}

// Blame names the datum's column in an error, which may be nil.
func (d *Datum) Blame(err error) error {
	if err == nil {
		return nil
	}
	return sqlerr.From(err, sqlerr.InvalidValue).OnColumn(d.column)
}

// Missing is the error for a field that needs a value, and has none.
func (d *Datum) Missing(field string) error {
	err := d.Errorf(sqlerr.InvalidValue, "the schema needs a value for %q", field).WithCode("23502")
	if d.InJSON || d.Value.Type == batch.JSON {
		return err
	}
	return err.WithHint("give its column a value that is not NULL")
}

// Absent returns an object with no members, to stand for a field of d.
func (d *Datum) Absent(name string) *Datum {
	return &Datum{Name: name, Kind: Object, Value: batch.NullOf(batch.Unknown), InJSON: d.InJSON, column: d.column, depth: d.depth + 1}
}

// Open takes one level of a JSON value apart. Any other datum is returned as is.
func (d *Datum) Open() (*Datum, error) {
	if d.Kind != Scalar || d.Value.Type != batch.JSON || d.Value.Null {
		return d, nil
	}
	o := &Datum{Name: d.Name, Value: d.Value, InJSON: true, column: d.column, depth: d.depth, record: d.record, guesses: d.guesses}
	text := bytes.TrimSpace(d.Value.Bytes)
	var err error
	switch first := text[0]; first {
	case '{', '[':
		err = o.split(text)
	case '"':
		o.Value = batch.OfText(string(jsonwalk.Unquote(text)))
	case 't', 'f':
		o.Value = batch.OfBool(first == 't')
	case 'n':
		o.Value = batch.NullOf(batch.Unknown)
	default:
		if string(text) == "-0" {
			o.Value = batch.OfFloat(math.Copysign(0, -1))
		} else if o.Value, err = batch.Parse(batch.Bigint, text); err != nil {
			o.Value, err = batch.Parse(batch.Decimal, text)
		}
	}
	return o, d.Blame(err)
}

func (d *Datum) split(text []byte) error {
	if d.depth >= format.MaxDepth {
		return sqlerr.Limit.New("the value nests more than %d levels deep", format.MaxDepth)
	}
	d.Kind = Array
	if text[0] == '{' {
		d.Kind = Object
	}
	for key, value := range jsonwalk.Members(text, text[0]) {
		d.Members = append(d.Members, Datum{
			Name:   string(jsonwalk.Unquote(key)),
			Value:  batch.Value{Type: batch.JSON, Bytes: slices.Clip(value), Null: string(value) == "null"},
			InJSON: true, column: d.column, depth: d.depth + 1, guesses: d.guesses,
		})
	}
	return nil
}

// OpenAs opens a datum that must be an Object or an Array.
func (d *Datum) OpenAs(kind Kind) (*Datum, error) {
	if d.Kind == Scalar && d.Value.Type == batch.Text && !d.InJSON && json.Valid(d.Value.Bytes) {
		asJSON := *d
		asJSON.Value.Type, d = batch.JSON, &asJSON
	}
	o, err := d.Open()
	if err == nil && o.Kind != kind {
		needed := "object"
		if kind == Array {
			needed = "array"
		}
		err = d.Errorf(sqlerr.TypeMismatch, "the schema needs a JSON %s, not %s", needed, d)
	}
	return o, err
}

// Pairs opens a datum as a map. A NULL column is a key that the map lacks.
func (d *Datum) Pairs() (*Datum, error) {
	o, err := d.OpenAs(Object)
	if err != nil || o.InJSON {
		return o, err
	}
	given := *o
	given.Members = slices.DeleteFunc(slices.Clone(o.Members), func(m Datum) bool { return m.Value.Null })
	return &given, nil
}

// String shows the start of the datum, for an error.
func (d *Datum) String() string {
	const shown = 60
	if d.Kind == Object && !d.InJSON {
		return "a record"
	}
	text := d.Value.AppendJSON(nil)
	if len(text) > shown {
		return string(bytes.ToValidUTF8(text[:shown], nil)) + "..."
	}
	return string(text)
}

// Member returns the member of that name, or nil. It looks at position guess first.
func (d *Datum) Member(name string, guess int) *Datum {
	if !d.InJSON && guess < len(d.Members) && d.Members[guess].Name == name {
		return &d.Members[guess]
	}
	for i := len(d.Members) - 1; i >= 0; i-- {
		if d.Members[i].Name == name {
			return &d.Members[i]
		}
	}
	return nil
}

// As returns the datum as a value of a type. Within JSON, bytes are in base64.
func (d *Datum) As(t batch.Type) (batch.Value, error) {
	if t != batch.JSON {
		var err error
		if d, err = d.Open(); err != nil {
			return batch.Value{}, err
		}
	}
	v := d.Value
	switch {
	case d.Kind != Scalar || v.Null:
		return v, d.Errorf(sqlerr.TypeMismatch, "the schema needs a value of type %s, not %s", t, d)
	case d.InJSON && v.Type == batch.Text && t == batch.Bytea:
		raw, err := base64.StdEncoding.AppendDecode([]byte{}, v.Bytes)
		return batch.OfBytes(raw), d.Blame(err)
	case v.Type == batch.Decimal && t == batch.Double:
		v.Type = batch.Text // rounded to the nearest double, as any literal is
	}
	v, err := batch.Convert(v, t)
	return v, d.Blame(err)
}

// Unavailable reports that the datum is Debezium's placeholder, as text or in JSON.
func (d *Datum) Unavailable() bool {
	text := d.Value.Bytes
	return d.Value.Type == batch.Text && string(text) == format.Unavailable || d.Value.Type == batch.JSON && string(text) == format.UnavailableJSON
}

// Int returns the datum as an integer of at most that many bits.
func (d *Datum) Int(bits int) (int64, error) {
	v, err := d.As(batch.Bigint)
	if err == nil && v.Int<<(64-bits)>>(64-bits) != v.Int {
		err = d.Errorf(sqlerr.OutOfRange, "%d does not fit a field of %d bits", v.Int, bits)
	}
	return v.Int, err
}

// Float32 returns the nearest 32-bit float.
func (d *Datum) Float32() (float32, error) {
	v, err := d.As(batch.Double)
	if err != nil || float64(float32(v.Float)) == v.Float || math.IsNaN(v.Float) {
		return float32(v.Float), err
	}
	f, err := strconv.ParseFloat(strconv.FormatFloat(v.Float, 'e', -1, 64), 32)
	if err != nil || f == 0 {
		return 0, d.Errorf(sqlerr.OutOfRange, "%v does not fit a 32-bit float", v.Float)
	}
	return float32(f), nil
}
