//go:build interop && linux

// Package planning_test measures what the longest statements take to parse and plan,
// each in a process of its own.
package planning_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const shapeVariable, sizeVariable = "KAFKASQL_TEST_SHAPE", "KAFKASQL_TEST_SHAPE_MIB"

func TestTheLongestStatementsStayWithin500MiB(t *testing.T) {
	if name := os.Getenv(shapeVariable); name != "" {
		planOne(t, name)
		return
	}
	for _, shape := range exectest.LongShapes {
		// One that is refused at 16 MiB costs the most at a length where it still parses.
		sizes := []int{16}
		if !shape.Fits {
			sizes = []int{3, 6, 12}
		}
		for _, size := range sizes {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
			child.Env = append(os.Environ(), shapeVariable+"="+shape.Name, sizeVariable+"="+strconv.Itoa(size))
			output, err := child.CombinedOutput()
			report := regexp.MustCompile(`(planned|refused) in \S+, peak (\d+) MiB`).FindSubmatch(output)
			if err != nil || report == nil {
				t.Fatalf("%s: %v\n%s", shape.Name, err, output)
			}
			t.Logf("%s, %d MiB: %s", shape.Name, size, report[0])
			if peak, _ := strconv.Atoi(string(report[2])); peak > 500 || shape.Fits && string(report[1]) != "planned" {
				t.Errorf("%s, %d MiB: %s", shape.Name, size, output)
			}
		}
	}
}

func planOne(t *testing.T, name string) {
	shape := exectest.LongShapes[slices.IndexFunc(exectest.LongShapes, func(s exectest.LongShape) bool { return s.Name == name })]
	size, _ := strconv.Atoi(os.Getenv(sizeVariable))
	sql, q := shape.SQL(size<<20), exectest.Query{Tables: bridgetest.New(exectest.Orders(t, time.Now()))}
	started, outcome := time.Now(), "planned"
	_, err := exectest.Bind(t.Context(), sql, q.Env())
	if errors.Is(err, sqlerr.Limit) {
		outcome = "refused"
	} else if err != nil {
		t.Fatal(err)
	}
	took := time.Since(started).Round(time.Millisecond)
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	kilobytes, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	fmt.Printf("%s in %v, peak %d MiB\n", outcome, took, kilobytes>>10)
}
