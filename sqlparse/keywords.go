package sqlparse

import (
	"maps"
	"slices"
	"strings"
)

// Keywords lists the dialect's common words in upper case, for completion.
var Keywords = strings.Fields(`ALL AND AS ASC AT BEGIN BETWEEN BY CALL CASE CAST COMMIT CREATE CROSS CURRENT_DATE
	CURRENT_TIMESTAMP DESC DESCRIBE DISTINCT DROP ELSE END ESCAPE EXCEPT EXCLUDE EXEC EXISTS EXPLAIN EXTRACT FALSE FETCH FILTER
	FIRST FROM FULL GROUP HAVING ILIKE IN INNER INSERT INTERSECT INTERVAL INTO IS JOIN LAST LEFT LIKE LIMIT NOT NULL
	NULLS OFFSET ON ONLY OR ORDER OUTER OVER PARTITION QUALIFY RESET RETURNING RIGHT ROLLBACK ROWS SELECT SET SHOW TABLES
	THEN TIME TIMESTAMP TOP TRUE UNION USING VALUES VIEW WHEN WHERE WITH ZONE`)

var (
	// reserved words are never a column's whole name.
	reserved = wordSet(`all and as asc between by case desc distinct else end except false fetch for from having
		ilike in intersect into is join like limit not null on or returning select then true union using when
		where with`)

	// contextual words are reserved in PostgreSQL. Messages often have fields
	// with such names, so we take them as names where a value must stand, but
	// not as an alias without AS.
	contextual = wordSet(`any array both cast collate cross full group inner isnull lateral leading left natural
		notnull offset order outer right similar some table trailing window`)

	// reservedElsewhere are the rest of PostgreSQL's reserved words. To us they are plain names.
	reservedElsewhere = wordSet(`asymmetric check column constraint create default do foreign grant only overlaps
		placing primary references symmetric tablesample to unique user variadic`)

	// bareFunctions are called without parentheses.
	bareFunctions = wordSet(`current_catalog current_date current_role current_schema current_time
		current_timestamp current_user localtime localtimestamp session_user`)

	intervalUnits = wordSet(`year month week day hour minute second millisecond microsecond`)
)

// IsReserved reports whether a lower-case word needs quotes to be a name wherever one can stand.
func IsReserved(word string) bool { return reserved[word] || contextual[word] }

// ReservedWords lists those words, sorted.
func ReservedWords() []string {
	words := slices.AppendSeq(slices.Collect(maps.Keys(reserved)), maps.Keys(contextual))
	slices.Sort(words)
	return words
}

var lowerKeywords = func() map[string]string {
	words := map[string]string{}
	for _, word := range Keywords {
		words[word] = strings.ToLower(word)
	}
	return words
}()

// lower is strings.ToLower, but allocates nothing for a common keyword.
func lower(word string) string {
	if known, ok := lowerKeywords[word]; ok {
		return known
	}
	return strings.ToLower(word)
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
