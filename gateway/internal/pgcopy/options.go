// Package pgcopy reads and writes the three formats of PostgreSQL's COPY.
package pgcopy

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Options are those of one COPY, checked and with their defaults.
type Options struct {
	Binary bool

	csv                      bool
	header, matchHeader      bool
	delimiter, quote, escape byte
	null                     string
	charset                  charset.Charset
	// These are nil unless given.
	forceQuote, forceNotNull, forceNull *sqlparse.CopyOption
}

// uses says where an option may stand.
type uses struct{ binary, text, to, from bool }

var optionUses = map[string]uses{
	"format":         {binary: true, text: true, to: true, from: true},
	"encoding":       {binary: true, text: true, to: true, from: true},
	"header":         {binary: true, text: true, to: true, from: true},
	"freeze":         {binary: true, text: true, to: true, from: true},
	"on_error":       {binary: true, text: true, from: true},
	"delimiter":      {text: true, to: true, from: true},
	"null":           {text: true, to: true, from: true},
	"quote":          {to: true, from: true},
	"escape":         {to: true, from: true},
	"force_quote":    {to: true},
	"force_not_null": {from: true},
	"force_null":     {from: true},
}

// NewOptions refuses every option that would not be honoured.
func NewOptions(command *sqlparse.Command) (*Options, error) {
	o := &Options{delimiter: '\t', null: `\N`, quote: '"'}
	given, from := command.Copy.Options, command.Kind == sqlparse.CopyFrom
	// The format decides the others' defaults.
	if i := slices.IndexFunc(given, func(option sqlparse.CopyOption) bool { return option.Name == "format" }); i >= 0 {
		if err := o.setFormat(&given[i]); err != nil {
			return nil, err.At(given[i].Pos)
		}
	}
	seen := map[string]bool{}
	for i := range given {
		option := &given[i]
		if seen[option.Name] {
			return nil, sqlerr.Syntax.New("the option %s is given twice", strings.ToUpper(option.Name)).At(option.Pos)
		}
		seen[option.Name] = true
		err := o.checkUse(option.Name, from)
		if err == nil {
			err = o.set(option)
		}
		if err != nil {
			return nil, err.At(option.Pos)
		}
	}
	if !seen["escape"] {
		o.escape = o.quote
	}
	return o, o.checkTogether(from)
}

func (o *Options) setFormat(option *sqlparse.CopyOption) *sqlerr.Error {
	switch option.Value {
	case "text":
	case "csv":
		o.csv, o.delimiter, o.null = true, ',', ""
	case "binary":
		o.Binary = true
	default:
		return sqlerr.InvalidArgument.New("COPY has no format %.40q", option.Value).
			WithHint("use text, csv or binary; kafkasql query and kafkasql import have more")
	}
	return nil
}

func (o *Options) checkUse(name string, from bool) *sqlerr.Error {
	use, known := optionUses[name]
	name = strings.ToUpper(name)
	switch {
	case !known:
		return sqlerr.Syntax.New("COPY has no option %.40q", name).WithHint("it takes FORMAT, HEADER, DELIMITER, NULL, QUOTE, ESCAPE, " +
			"FORCE_QUOTE, FORCE_NOT_NULL, FORCE_NULL and ENCODING, and properties written as Name = value")
	case !use.text && !o.csv:
		return sqlerr.Unsupported.New("%s needs FORMAT csv", name)
	case !use.binary && o.Binary:
		return sqlerr.Syntax.New("%s cannot be used with FORMAT binary", name)
	case from && !use.from:
		return sqlerr.Unsupported.New("%s is only for COPY TO", name)
	case !from && !use.to:
		return sqlerr.Unsupported.New("%s is only for COPY FROM", name)
	}
	return nil
}

func (o *Options) set(option *sqlparse.CopyOption) (err *sqlerr.Error) {
	switch option.Name {
	case "header":
		o.matchHeader = strings.EqualFold(option.Value, "match")
		o.header = o.matchHeader
		if !o.matchHeader {
			o.header, err = isOn(option)
		}
	case "freeze":
		if on, err := isOn(option); err != nil || on {
			return sqlerr.Unsupported.New("FREEZE means nothing for a topic").WithHint("leave it out")
		}
	case "on_error":
		if !strings.EqualFold(option.Value, "stop") {
			return sqlerr.Unsupported.New("ON_ERROR can only be stop").WithHint("COPY writes all rows or none")
		}
	case "delimiter":
		o.delimiter, err = oneByte(option)
	case "quote":
		o.quote, err = oneByte(option)
	case "escape":
		o.escape, err = oneByte(option)
	case "null":
		o.null = option.Value
		if !option.HasValue {
			return sqlerr.Syntax.New("NULL needs a string")
		}
	case "encoding":
		o.charset, err = lookupEncoding(option.Value)
	case "force_quote":
		o.forceQuote, err = columnList(option)
	case "force_not_null":
		o.forceNotNull, err = columnList(option)
	case "force_null":
		o.forceNull, err = columnList(option)
	}
	return err
}

func (o *Options) checkTogether(from bool) error {
	switch {
	case o.Binary && o.header:
		return sqlerr.Unsupported.New("HEADER cannot be used with FORMAT binary")
	case o.Binary && o.charset.Foreign() != "":
		return sqlerr.Unsupported.New("FORMAT binary has no ENCODING but UTF8")
	case o.matchHeader && !from:
		return sqlerr.Unsupported.New("HEADER MATCH is only for COPY FROM")
	case strings.ContainsAny(o.null+string([]byte{o.delimiter, o.quote, o.escape}), "\r\n"):
		return sqlerr.InvalidArgument.New("DELIMITER, NULL, QUOTE and ESCAPE cannot hold a newline or a carriage return")
	case !o.csv && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, o.delimiter) >= 0:
		return sqlerr.InvalidArgument.New("DELIMITER cannot be %q, which is part of the text format's escapes", o.delimiter).
			WithHint("choose another, or use FORMAT csv")
	case o.csv && o.delimiter == o.quote:
		return sqlerr.InvalidArgument.New("DELIMITER and QUOTE must differ")
	case strings.IndexByte(o.null, o.delimiter) >= 0, o.csv && strings.IndexByte(o.null, o.quote) >= 0:
		return sqlerr.Unsupported.New("NULL cannot hold the delimiter or the quote")
	}
	return nil
}

func isOn(option *sqlparse.CopyOption) (bool, *sqlerr.Error) {
	if !option.HasValue && !option.Star && option.Columns == nil {
		return true, nil
	}
	switch strings.ToLower(option.Value) {
	case "true", "on", "1":
		return true, nil
	case "false", "off", "0":
		return false, nil
	}
	return false, sqlerr.Syntax.New("%s takes true or false", strings.ToUpper(option.Name))
}

func oneByte(option *sqlparse.CopyOption) (byte, *sqlerr.Error) {
	if len(option.Value) != 1 {
		return 0, sqlerr.Unsupported.New("%s must be one ASCII character", strings.ToUpper(option.Name)).WithHint(`a tab is written E'\t'`)
	}
	return option.Value[0], nil
}

func columnList(option *sqlparse.CopyOption) (*sqlparse.CopyOption, *sqlerr.Error) {
	if !option.Star && option.Columns == nil {
		return nil, sqlerr.InvalidArgument.New("%s takes columns in parentheses, or *", strings.ToUpper(option.Name))
	}
	return option, nil
}

// marked tells for each column whether an option, which may be nil, names it.
func marked(option *sqlparse.CopyOption, columns []batch.Column) ([]bool, error) {
	marks := slices.Repeat([]bool{option != nil && option.Star}, len(columns))
	if option == nil {
		return marks, nil
	}
	named := make([]schema.Column, len(columns))
	for i, column := range columns {
		named[i].Name = column.Name
	}
	for _, name := range option.Columns {
		i, err := schema.Find(named, name.Text, name.Quoted)
		if err != nil {
			return nil, sqlerr.From(err, sqlerr.UnknownColumn).Prefix("%s: ", strings.ToUpper(option.Name)).At(name.Pos)
		}
		marks[i] = true
	}
	return marks, nil
}

// encodings has the usual name for each of PostgreSQL's that we take. Those with several
// bytes to a character are left out, as its tables for them differ from everyone else's.
var encodings = map[string]string{
	"UTF8": "UTF-8", "UNICODE": "UTF-8", "SQLASCII": "UTF-8",
	"LATIN1": "ISO-8859-1", "LATIN2": "ISO-8859-2", "LATIN3": "ISO-8859-3", "LATIN4": "ISO-8859-4", "LATIN5": "ISO-8859-9",
	"LATIN6": "ISO-8859-10", "LATIN7": "ISO-8859-13", "LATIN8": "ISO-8859-14", "LATIN9": "ISO-8859-15", "LATIN10": "ISO-8859-16",
	"ISO88595": "ISO-8859-5", "ISO88596": "ISO-8859-6", "ISO88597": "ISO-8859-7", "ISO88598": "ISO-8859-8",
	"WIN1250": "windows-1250", "WIN1251": "windows-1251", "WIN1252": "windows-1252", "WIN1253": "windows-1253",
	"WIN1254": "windows-1254", "WIN1255": "windows-1255", "WIN1256": "windows-1256", "WIN1257": "windows-1257",
	"WIN1258": "windows-1258", "WIN866": "IBM866", "WIN874": "windows-874", "KOI8R": "KOI8-R",
}

var withoutDashes = strings.NewReplacer("-", "", "_", "")

func lookupEncoding(name string) (charset.Charset, *sqlerr.Error) {
	plain := func(name string) string { return strings.ToUpper(withoutDashes.Replace(name)) }
	for theirs, usual := range encodings {
		if plain(name) != theirs && plain(name) != plain(usual) {
			continue
		}
		if set, err := charset.Lookup(usual); err == nil {
			return set, nil
		}
	}
	return charset.Charset{}, sqlerr.InvalidArgument.New("COPY has no encoding %.40q", name).
		WithHint("use UTF8, or one with a byte to a character, such as LATIN1 or WIN1252")
}
