package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// fileVersion is the version of the schema file format that this package writes.
const fileVersion = 1

// File is a schema file: the declaration of one table. It names exactly one of
// Topic, Topics and Pattern.
type File struct {
	Version     int      `json:"version"`
	Table       string   `json:"table"`
	Description string   `json:"description,omitempty"`
	Topic       string   `json:"topic,omitempty"`
	Topics      []string `json:"topics,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	// DropWithTopic has DeleteTopic remove the file. CREATE TABLE sets it.
	DropWithTopic bool `json:"dropWithTopic,omitempty"`
	Value         Part `json:"value,omitzero"`
	Key           Part `json:"key,omitzero"`

	// FileName is the name within Location from which LoadDir read the file.
	FileName string `json:"-"`
}

// Part declares the values or the keys of a table. What it leaves empty comes
// from the connection's properties, or is detected.
type Part struct {
	Format string `json:"format,omitempty"`
	// Schema is the path of an .avsc or .proto file, relative to Location.
	Schema string `json:"schema,omitempty"`
	// MessageType picks a message of a .proto file or a named type of an .avsc.
	MessageType  string `json:"messageType,omitempty"`
	RowPath      string `json:"rowPath,omitempty"`
	CsvHeader    string `json:"csvHeader,omitempty"`
	CsvDelimiter string `json:"csvDelimiter,omitempty"`
	CsvQuote     string `json:"csvQuote,omitempty"`
	CsvDecimal   string `json:"csvDecimal,omitempty"`
	CsvDateOrder string `json:"csvDateOrder,omitempty"`
	Charset      string `json:"charset,omitempty"`
	// InferOthers makes Columns only some of the table's, and leaves the rest to the data.
	InferOthers bool     `json:"inferOthers,omitempty"`
	Columns     []Column `json:"columns,omitempty"`
}

// Formats names the formats, for properties and schema files alike.
var Formats = []string{"Auto", "JSON", "CSV", "XML", "Avro", "Protobuf", "String", "Binary", "Integer", "Long", "Float", "Double", "Boolean"}

// DecimalMarks and DateOrders name the conventions of CSV.
var (
	DecimalMarks = []string{"Auto", "Point", "Comma"}
	DateOrders   = []string{"Auto", "DMY", "MDY"}
)

var settingNames = []string{
	"version", "table", "description", "topic", "topics", "pattern", "dropWithTopic", "value", "key",
	"format", "schema", "messageType", "rowPath", "csvHeader", "csvDelimiter", "csvQuote", "csvDecimal", "csvDateOrder", "charset", "inferOthers", "columns",
	"name", "type", "path", "hidden", "notNull",
}

// parseFile reads a schema file. A table without a name takes defaultName.
func parseFile(data []byte, defaultName string) (*File, *sqlerr.Error) {
	data, err := charset.File(data)
	if err != nil {
		return nil, sqlerr.File.New("%w", err)
	}
	// The version comes first, since a newer file may have settings unknown here.
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, explainJSON(err, data)
	}
	switch {
	case head.Version < 1:
		return nil, sqlerr.File.New("it has no version").
			WithHint(`add "version": %d, or move the file out of Location if it declares no table`, fileVersion)
	case head.Version > fileVersion:
		return nil, sqlerr.File.New("it has version %d, and this release reads up to %d", head.Version, fileVersion).
			WithHint("upgrade kafkasql")
	}
	f := new(File)
	if err := unmarshalStrictly(data, f); err != nil {
		return nil, explainJSON(err, data)
	}
	f.Table = cmp.Or(f.Table, defaultName)
	return f, f.settle()
}

func unmarshalStrictly(data []byte, into any) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}

func explainJSON(err error, data []byte) *sqlerr.Error {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:max(0, min(int(e.Offset), len(data))-1)], []byte("\n"))
		return sqlerr.File.New("line %d: %v", line, e).WithHint("the file must be plain JSON, with no comments or trailing commas")
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if e.Field == "" {
			return sqlerr.File.New("found a JSON %s where an object belongs", e.Value)
		}
		return sqlerr.File.New("%q cannot be a JSON %s", e.Field, e.Value)
	}
	if quoted, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		name := strings.Trim(quoted, `"`)
		if slices.Contains(settingNames, name) {
			return sqlerr.File.New("the setting %s is in the wrong place", quoted).
				WithHint(`formats and columns go inside "value" or "key"`)
		}
		return sqlerr.File.New("unknown setting %s", quoted).Suggest(name, settingNames)
	}
	return sqlerr.File.New("%w", err)
}

// settle checks the file and fills in its defaults.
func (f *File) settle() *sqlerr.Error {
	sources := 0
	for _, given := range []bool{f.Topic != "", len(f.Topics) > 0, f.Pattern != ""} {
		if given {
			sources++
		}
	}
	switch {
	case f.Table == "":
		return sqlerr.File.New("the table has no name")
	case sources == 0:
		f.Topic = f.Table
	case sources > 1:
		return sqlerr.File.New(`it has more than one of "topic", "topics" and "pattern"`).WithHint("keep one")
	case slices.Contains(f.Topics, ""):
		return sqlerr.File.New(`"topics" has an empty name`)
	}
	if _, err := regexp.Compile(f.Pattern); err != nil {
		return sqlerr.File.New(`"pattern": %w`, err)
	}
	if err := f.Value.settle(MetaNames); err != nil {
		return err.Prefix("value: ")
	}
	if err := f.Key.settle(nil); err != nil {
		return err.Prefix("key: ")
	}
	return nil
}

func (p *Part) settle(reserved []string) *sqlerr.Error {
	if err := respell(&p.Format, "format", Formats); err != nil {
		return err
	}
	if err := respell(&p.CsvHeader, "csvHeader", []string{"Auto", "True", "False"}); err != nil {
		return err
	}
	if err := cmp.Or(respell(&p.CsvDecimal, "csvDecimal", DecimalMarks), respell(&p.CsvDateOrder, "csvDateOrder", DateOrders)); err != nil {
		return err
	}
	if utf8.RuneCountInString(p.CsvDelimiter) > 1 || utf8.RuneCountInString(p.CsvQuote) > 1 {
		return sqlerr.File.New(`"csvDelimiter" and "csvQuote" take one character each`)
	}
	if p.Schema != "" {
		implied := "Avro"
		if strings.HasSuffix(strings.ToLower(p.Schema), ".proto") {
			implied = "Protobuf"
		}
		if p.Format != "" && p.Format != "Auto" && p.Format != implied {
			return sqlerr.File.New("the schema %q does not go with the format %s", p.Schema, p.Format).
				WithHint("Avro takes an .avsc file, and Protobuf a .proto file")
		}
		p.Format = implied
	}
	if len(p.Columns) > MaxColumns {
		return sqlerr.Limit.New("it has %d columns, and a table may have %d", len(p.Columns), MaxColumns)
	}
	seen := make(map[string]bool, len(p.Columns))
	for _, c := range p.Columns {
		name := strings.ToLower(c.Name)
		if slices.Contains(reserved, name) {
			return sqlerr.File.New("%q is the name of a metadata column", c.Name).
				WithHint(`every table has it already; to read a field of that name, give it another "name" and keep its "path"`)
		}
		if seen[name] {
			return sqlerr.File.New("two columns are named %q", c.Name).WithHint("names must differ by more than case")
		}
		seen[name] = true
	}
	return nil
}

// respell replaces a value, given in any case, by its spelling in choices.
func respell(value *string, setting string, choices []string) *sqlerr.Error {
	if *value == "" {
		return nil
	}
	for _, choice := range choices {
		if strings.EqualFold(*value, choice) {
			*value = choice
			return nil
		}
	}
	return sqlerr.File.New("unknown %s %q", setting, *value).
		WithHint("use one of %s", strings.Join(choices, ", ")).Suggest(*value, choices)
}

// columnLines matches an indented column, to be put back on one line. A JSON
// string holds no raw line break, so text within one cannot match.
var (
	columnLines = regexp.MustCompile(`(?ms)^ {6}\{\n.*?^ {6}\}`)
	lineBreak   = regexp.MustCompile(`\n *`)
)

// write writes the file with one column a line, which is easier to edit.
func (f *File) write(w io.Writer) error {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(f); err != nil {
		return fmt.Errorf("encode: %w", err)
	}
	_, err := w.Write(columnLines.ReplaceAllFunc(text.Bytes(), func(column []byte) []byte {
		spaced := bytes.ReplaceAll(column, []byte(",\n"), []byte(", \n"))
		return lineBreak.ReplaceAll(spaced, nil)
	}))
	return err
}
