// Package connect knows the type names of Kafka Connect and Debezium.
package connect

import (
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// Wire is how a named type is stored.
type Wire uint8

// The ways of storing a named type.
const (
	Count       Wire = iota + 1 // an integer: see format.FromEpoch
	Unscaled                    // bytes, with the scale in the schema's parameters: see format.AppendUnscaled
	ScaleInside                 // a record of an integer "scale" and unscaled bytes "value"
	Text                        // a string: see batch.Parse
)

// Logical is the meaning of a type name.
type Logical struct {
	Type batch.Type
	Wire Wire
	Unit format.Unit // of a Count
}

// The schema parameters of a decimal.
const (
	ScaleParameter     = "scale"
	PrecisionParameter = "connect.decimal.precision"
)

// Types has the meaning of each name of a schema ("connect.name" in Avro).
var Types = map[string]Logical{
	"org.apache.kafka.connect.data.Decimal":   {Type: batch.Decimal, Wire: Unscaled},
	"org.apache.kafka.connect.data.Date":      {batch.Date, Count, days},
	"org.apache.kafka.connect.data.Time":      {batch.Time, Count, format.Unit{Step: time.Millisecond}},
	"org.apache.kafka.connect.data.Timestamp": {batch.TimestampTZ, Count, millisSince1970},
	"io.debezium.time.Date":                   {batch.Date, Count, days},
	"io.debezium.time.Time":                   {batch.Time, Count, format.Unit{Step: time.Millisecond, Long: true}},
	"io.debezium.time.MicroTime":              {batch.Time, Count, format.Unit{Step: time.Microsecond, Long: true}},
	"io.debezium.time.NanoTime":               {batch.Time, Count, format.Unit{Step: time.Nanosecond, Long: true}},
	"io.debezium.time.Timestamp":              {batch.Timestamp, Count, millisSince1970},
	"io.debezium.time.MicroTimestamp":         {batch.Timestamp, Count, microsSince1970},
	"io.debezium.time.NanoTimestamp":          {batch.Timestamp, Count, nanosSince1970},
	"io.debezium.time.ZonedTimestamp":         {Type: batch.TimestampTZ, Wire: Text},
	"io.debezium.time.IsoDate":                {Type: batch.Date, Wire: Text},
	"io.debezium.time.IsoTime":                {Type: batch.Time, Wire: Text},
	"io.debezium.time.IsoTimestamp":           {Type: batch.Timestamp, Wire: Text},
	"io.debezium.data.VariableScaleDecimal":   {Type: batch.Decimal, Wire: ScaleInside},
	"io.debezium.data.Json":                   {Type: batch.JSON, Wire: Text},
	"io.debezium.data.Uuid":                   {Type: batch.UUID, Wire: Text},
}
