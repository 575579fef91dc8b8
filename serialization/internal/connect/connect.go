// Package connect knows the type names of Kafka Connect and Debezium.
package connect

import (
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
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
	Unit time.Duration // of a Count
}

// The schema parameters of a decimal.
const (
	ScaleParameter     = "scale"
	PrecisionParameter = "connect.decimal.precision"
)

// Types has the meaning of each name of a schema ("connect.name" in Avro).
var Types = map[string]Logical{
	"org.apache.kafka.connect.data.Decimal":   {batch.Decimal, Unscaled, 0},
	"org.apache.kafka.connect.data.Date":      {batch.Date, Count, 0},
	"org.apache.kafka.connect.data.Time":      {batch.Time, Count, time.Millisecond},
	"org.apache.kafka.connect.data.Timestamp": {batch.TimestampTZ, Count, time.Millisecond},
	"io.debezium.time.Date":                   {batch.Date, Count, 0},
	"io.debezium.time.Time":                   {batch.Time, Count, time.Millisecond},
	"io.debezium.time.MicroTime":              {batch.Time, Count, time.Microsecond},
	"io.debezium.time.NanoTime":               {batch.Time, Count, time.Nanosecond},
	"io.debezium.time.Timestamp":              {batch.Timestamp, Count, time.Millisecond},
	"io.debezium.time.MicroTimestamp":         {batch.Timestamp, Count, time.Microsecond},
	"io.debezium.time.NanoTimestamp":          {batch.Timestamp, Count, time.Nanosecond},
	"io.debezium.time.ZonedTimestamp":         {batch.TimestampTZ, Text, 0},
	"io.debezium.time.IsoDate":                {batch.Date, Text, 0},
	"io.debezium.time.IsoTime":                {batch.Time, Text, 0},
	"io.debezium.time.IsoTimestamp":           {batch.Timestamp, Text, 0},
	"io.debezium.data.VariableScaleDecimal":   {batch.Decimal, ScaleInside, 0},
	"io.debezium.data.Json":                   {batch.JSON, Text, 0},
	"io.debezium.data.Uuid":                   {batch.UUID, Text, 0},
}
