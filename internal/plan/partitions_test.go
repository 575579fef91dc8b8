package plan_test

import (
	"testing"

	"github.com/kafkasql/kafkasql/internal/plan"
)

// partitionsRead gives those of the first six that a scan reads, as digits.
func partitionsRead(scan *plan.Scan) (read string) {
	for partition := range int32(6) {
		if scan.Bounds.Keeps("a", partition) {
			read += string('0' + partition)
		}
	}
	return read
}

func TestConditionsPickPartitions(t *testing.T) {
	for where, want := range map[string]string{
		// What Spark writes for a task's range, and for the filters that it pushes down.
		`"_partition" < 1 or "_partition" is null`:                                                               "0",
		`("id" IS NOT NULL) AND ("id" > 1) AND ("_partition" < 2 or "_partition" is null)`:                       "01",
		`"_partition" >= 1 AND "_partition" < 2`:                                                                 "1",
		`("_partition" IS NOT NULL) AND (NOT ("_partition" = 1))`:                                                "02345",
		`NOT ("_partition" IN (1, 4))`:                                                                           "0235",
		`("_partition" < 1) OR ("_partition" > 4)`:                                                               "05",
		`CASE WHEN "_partition" IS NULL THEN NULL ELSE FALSE END`:                                                "",
		`(NOT ("_partition" != 2 OR "_partition" IS NULL OR 2 IS NULL) OR ("_partition" IS NULL AND 2 IS NULL))`: "2",

		"_partition IS NULL":                             "",
		"_offset IS NULL":                                "",
		"_partition % 3 = 1":                             "14",
		"_partition::int = 3":                            "3",
		"_partition < 1.5":                               "01",
		"6 / _partition = 3":                             "02",
		"_partition = id":                                "012345",
		"_partition < random()":                          "012345",
		"(_partition = 1 AND id = 1) OR _offset IS NULL": "1",
		"NOT (_partition <> 1 OR id = 1)":                "1",
		"_partition = 1 OR _timestamp IS NULL":           "012345",
		"_partition = 1 OR id IS NULL":                   "012345",
	} {
		for _, from := range []string{"orders", "(SELECT * FROM orders) SPARK_GEN_SUBQ_0"} {
			if got := partitionsRead(bind(t, "SELECT id FROM "+from+" WHERE "+where).Scans[0]); got != want {
				t.Errorf("%s WHERE %s reads %q, want %q", from, where, got, want)
			}
		}
	}
}

func TestAnOuterJoinMakesMetadataNull(t *testing.T) {
	const test = "(b._partition < 1 OR b._partition IS NULL)"
	for from, want := range map[string]string{
		"orders a JOIN orders b USING (id) WHERE " + test:                                   "0",
		"orders a RIGHT JOIN orders b USING (id) WHERE " + test:                             "0",
		"orders a LEFT JOIN orders b ON a.id = b.id AND " + test:                            "0",
		"orders a LEFT JOIN orders b USING (id) WHERE NOT b._partition > 0":                 "0",
		"orders a LEFT JOIN orders b USING (id) WHERE " + test:                              "012345",
		"orders a FULL JOIN (SELECT * FROM orders) b USING (id) WHERE " + test:              "012345",
		"orders a LEFT JOIN orders b USING (id) WHERE b._offset IS NULL":                    "012345",
		"orders a LEFT JOIN orders b USING (id) WHERE (b._partition > 0) IS NOT TRUE":       "012345",
		"orders a LEFT JOIN orders b USING (id) WHERE coalesce(b._partition, 0) = 0":        "012345",
		"(SELECT r._partition FROM orders l LEFT JOIN orders r USING (id)) b WHERE " + test: "012345",
	} {
		if got := partitionsRead(bind(t, "SELECT 1 FROM "+from).Scans[1]); got != want {
			t.Errorf("%s reads %q, want %q", from, got, want)
		}
	}
}
