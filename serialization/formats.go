package serialization

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/csvfmt"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/framed"
	"github.com/kafkasql/kafkasql/serialization/internal/jsonfmt"
	"github.com/kafkasql/kafkasql/serialization/internal/primitive"
	"github.com/kafkasql/kafkasql/serialization/internal/xmlfmt"
)

const auto = "Auto"

type entry struct {
	name string
	open format.Open
	// detect, for a format that is text, says whether a sample in UTF-8 is in it.
	detect func(opts Options, texts [][]byte) bool
	// file is set for the formats that OpenFile reads.
	file      func(*format.Stream, Options) (format.ReadRows, error)
	primitive bool
}

// formats has the code for each name of schema.Formats. Detection tries them in this order.
var formats = []entry{
	{name: "JSON", open: jsonfmt.Open, detect: jsonfmt.Detect, file: jsonfmt.OpenFile},
	{name: "XML", open: xmlfmt.Open, detect: xmlfmt.Detect},
	{name: "CSV", open: csvfmt.Open, detect: csvfmt.Detect, file: csvfmt.OpenFile},
	{name: "String", open: primitive.Open, detect: primitive.DetectString, primitive: true},
	{name: "Avro", open: framed.Open},
	{name: "Protobuf", open: framed.Open},
	{name: "Binary", open: primitive.Open, primitive: true},
	{name: "Integer", open: primitive.Open, primitive: true},
	{name: "Long", open: primitive.Open, primitive: true},
	{name: "Float", open: primitive.Open, primitive: true},
	{name: "Double", open: primitive.Open, primitive: true},
	{name: "Boolean", open: primitive.Open, primitive: true},
}

func lookup(name string) (entry, error) {
	if i := slices.IndexFunc(formats, func(e entry) bool { return strings.EqualFold(e.name, name) }); i >= 0 {
		return formats[i], nil
	}
	return entry{}, sqlerr.InvalidArgument.New("there is no format %q", name).
		WithHint("use one of %s", strings.Join(schema.Formats, ", ")).Suggest(name, schema.Formats)
}

// open returns the mapping of a source, and notes in c what it finds around that.
func (c *Codec) open(ctx context.Context, src format.Source) (format.Mapping, error) {
	if src.Format == "" || strings.EqualFold(src.Format, auto) {
		src.Format = auto
	} else {
		e, err := lookup(src.Format)
		if err != nil {
			return nil, err
		}
		src.Format = e.name
	}
	if src.Format == auto || src.Format == "JSON" {
		// Some messages are known by a schema or a signature.
		mapping, err := framed.Claim(ctx, src)
		if err != nil && src.MessageOnly && src.Registry == nil {
			// The bytes can be shown even though no schema can be had.
			src.Format = "Binary"
		} else if err != nil || mapping != nil {
			return whole(mapping, src), err
		}
	}
	if src.Format == auto {
		if err := c.refuseForeign(&src); err != nil {
			return nil, err
		}
	}
	src = c.unquote(src)
	if src.Format == auto {
		src.Format = detect(src)
	}
	e, err := lookup(src.Format)
	if err != nil {
		return nil, err
	}
	if src.MessageOnly && e.detect != nil {
		src.Format = "String"
		return primitive.Open(ctx, src)
	}
	mapping, err := e.open(ctx, src)
	if err != nil || e.primitive {
		return mapping, err
	}
	if e.detect != nil && src.Columns == nil && slices.ContainsFunc(mapping.Describe().Columns, hasReplacement) {
		return openValid(ctx, e, src)
	}
	return whole(mapping, src), nil
}

func hasReplacement(c schema.Column) bool { return strings.Contains(c.Name, "\uFFFD") }

// openValid leaves out the messages with invalid bytes, which must not name columns.
func openValid(ctx context.Context, e entry, src format.Source) (format.Mapping, error) {
	src.Sample = slices.DeleteFunc(src.Sample, func(message []byte) bool { return !src.Encoding.Valid(message) })
	if len(src.Sample) == 0 {
		return nil, sqlerr.BadMessage.New("the names of the fields are not valid %s", cmp.Or(src.Charset, "UTF-8")).
			WithHint("name their character set, as in Charset=windows-1252")
	}
	return e.open(ctx, src)
}

// binaryStandIn is a message that no text format takes.
var binaryStandIn = []byte{0}

// detect names the format of most of the sample.
func detect(src format.Source) string {
	if len(src.Sample) == 0 {
		return assume(src)
	}
	if name := primitive.DetectNumber(src.Sample); name != "" && src.Charset == "" {
		return name
	}
	texts := src.Encoding.Sample(src.Sample)
	for i, message := range src.Sample {
		// Keys are often hashes or ids, which must not make their messages bad.
		if src.Key && !src.Encoding.Valid(message) {
			texts[i] = binaryStandIn
		}
	}
	for _, e := range formats {
		if e.detect != nil && e.detect(src.Options, texts) {
			return e.name
		}
	}
	return "Binary"
}

// assume names the format of a topic that has no message yet.
func assume(src format.Source) string {
	switch {
	case src.Key && (src.Columns == nil || len(src.Columns[0].Path) == 0):
		return "String"
	case !src.Key && (src.CsvDelimiter != 0 || src.CsvQuote != 0 || strings.EqualFold(src.CsvHeader, "True")):
		return "CSV"
	default:
		return "JSON"
	}
}
