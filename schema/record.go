package schema

import (
	"slices"
	"strings"
)

// RecordName is the last part of the name of a column that has Records, and the
// member that names a union's branch within JSON.
const RecordName = "_schema"

// SameRecord compares the names of two record types as Avro does, without namespaces.
func SameRecord(a, b string) bool {
	return a[strings.LastIndexByte(a, '.')+1:] == b[strings.LastIndexByte(b, '.')+1:]
}

// TakesRecordsOf reports whether a copy into c must keep the record names of
// another table's column. It need not if c has one type, which the other table
// knows nothing of: that copy is a conversion.
func (c *Column) TakesRecordsOf(source *Column) bool {
	return slices.ContainsFunc(source.Records, func(name string) bool {
		return len(c.Records) > 1 || len(c.Records) == 1 && SameRecord(c.Records[0], name) || slices.Contains(c.OtherRecords, name)
	})
}

// joinRecords returns the Records of a column that is made of two.
func joinRecords(a, b []string) []string {
	if a == nil || b == nil {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
