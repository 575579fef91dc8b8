package connect

import (
	"math"
	"time"

	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// Debezium has no one way to send PostgreSQL's infinite dates and timestamps. The numbers
// differ by its version, and between a snapshot and the stream of changes.
const (
	// The milliseconds that PostgreSQL's JDBC driver uses, which Debezium documents.
	jdbcInfinity, jdbcMinusInfinity = 9223372036825200000, -9223372036832400000
)

var (
	// days has first PostgreSQL's own markers, moved to 1970 and wrapped round in 32 bits.
	// The last two of each are JDBC's, wrapped likewise, on the day of the connector's zone.
	days = format.Unit{Infinities: &format.Infinities{
		Positive: []int64{-2147472692, 2146033979, -622191234, -622191233},
		Negative: []int64{-2147472691, -625821272, -625821271},
	}}
	millisSince1970 = format.Unit{Step: time.Millisecond, Infinities: &format.Infinities{
		Positive: []int64{jdbcInfinity, jdbcInfinity / 1000},
		Negative: []int64{jdbcMinusInfinity, jdbcMinusInfinity / 1000},
	}}
	microsSince1970 = format.Unit{Step: time.Microsecond, Infinities: &format.Infinities{
		Positive: []int64{jdbcInfinity, math.MaxInt64},
		Negative: []int64{jdbcMinusInfinity, math.MinInt64},
	}}
	nanosSince1970 = format.Unit{Step: time.Nanosecond, Infinities: &format.Infinities{
		Positive: []int64{math.MaxInt64},
		Negative: []int64{math.MinInt64},
	}}
)

// InfinityOf returns "infinity" or "-infinity" for the text that stands for one when
// time.precision.mode is isostring, and otherwise the text itself.
func InfinityOf(text []byte) []byte {
	switch string(text) {
	case "-5877611-06-21Z", "+5877611-06-21Z", "+292278994-08-16Z", "+292278994-08-17Z",
		"+294247-01-10T04:00:25.2Z", "+292278994-08-16T23:00:00Z":
		return []byte("infinity")
	case "-5877611-06-22Z", "+292269055-12-02Z", "+292269055-12-03Z",
		"-290308-12-21T19:59:27.6Z", "-292275055-05-16T23:00:00Z":
		return []byte("-infinity")
	}
	return text
}
