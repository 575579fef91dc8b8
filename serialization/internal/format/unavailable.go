package format

// Unavailable is what Debezium sends, unless it is set otherwise, in place of a large
// value that an update left unchanged. It stands in strings and bytes of any logical
// type. It is read as this text and never as NULL, which would say that the value is gone.
const Unavailable = "__debezium_unavailable_value"

// UnavailableJSON is Unavailable as a JSON string.
const UnavailableJSON = `"` + Unavailable + `"`

const unavailableHint = "Debezium sends it for a value that an update left unchanged: " +
	"declare the column as TEXT, or give the source table REPLICA IDENTITY FULL"
