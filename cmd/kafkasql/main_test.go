package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/kafkasqltest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"kafkasql": main})
}

// raceOptions spare each of the many processes the detector's second of sleep at exit.
const raceOptions = "GORACE=atexit_sleep_ms=0"

func hasCgo() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
}

// TestScripts gives each script an embedded cluster of its own, in $KAFKASQL_DSN
// and $BROKER, the condition [cgo] and these commands:
//
//	topic NAME [FILE]      create a topic of one partition, with a message for each line of FILE
//	status N ARG...        run kafkasql, which must exit with N
//	await FILE TEXT        wait until FILE holds TEXT
func TestScripts(t *testing.T) {
	type clusterKey struct{}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("KAFKASQL_TEST_REWRITE") != "",
		Setup: func(env *testscript.Env) error {
			cluster, err := kafkasqltest.Start()
			if err != nil {
				return err
			}
			env.Defer(cluster.Close)
			env.Values[clusterKey{}] = cluster
			env.Vars = append(env.Vars, dsnVariable+"="+cluster.DSN(), "BROKER="+cluster.Brokers()[0], raceOptions)
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "cgo" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return hasCgo(), nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"topic": func(ts *testscript.TestScript, _ bool, args []string) {
				cluster, _ := ts.Value(clusterKey{}).(*kafkasqltest.Cluster)
				ts.Check(cluster.CreateTopic(args[0], 1))
				for _, file := range args[1:] {
					ts.Check(cluster.Produce(args[0], strings.Split(strings.TrimSpace(ts.ReadFile(file)), "\n")...))
				}
			},
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				if err := ts.Exec("kafkasql", args[1:]...); err == nil || err.Error() != "exit status "+args[0] {
					ts.Fatalf("got %v, want exit status %s", err, args[0])
				}
			},
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				for deadline := time.Now().Add(testkit.Patience); ; time.Sleep(10 * time.Millisecond) {
					if text, _ := os.ReadFile(ts.MkAbs(args[0])); strings.Contains(string(text), args[1]) {
						return
					} else if time.Now().After(deadline) {
						ts.Fatalf("%s holds %q", args[0], text)
					}
				}
			},
		},
	})
}
