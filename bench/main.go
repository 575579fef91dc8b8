// Command bench fills a Kafka cluster with seeded data, runs kafkasql and its
// baselines in turn, checks that their answers agree, and prints medians and ratios.
//
//	go run ./bench -brokers "$(scripts/kafka start)"
//
// -only matches a row's path. That of a question is measure/question/engine,
// where the measure is first, new or refresh, and that of another row is
// events/work/baseline or orders/work/baseline:
//
//	go run ./bench -only '^(first|new)/top pages/driver' -cpuprofile cpu.out
//	go tool pprof -tagfocus timed=driver cpu.out
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"
)

type options struct {
	brokers, trino, chdb, profile string
	messages, runs                int
	large                         bool
	only                          *regexp.Regexp
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.brokers, "brokers", "127.0.0.1:19092", "the cluster, on which topics named bench_* are created and kept")
	flag.IntVar(&o.messages, "messages", 1_000_000, "messages in each topic")
	flag.IntVar(&o.runs, "runs", 5, "timed runs of each side")
	flag.BoolVar(&o.large, "large", false, "also measure ten times the messages, and 200 partitions")
	flag.StringVar(&o.trino, "trino", "", "the prefix in which conda-forge's trino-server is installed")
	flag.StringVar(&o.chdb, "chdb", "", "a Python that has PyPI's chdb, to add ClickHouse as a peer")
	flag.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile of the comparisons to this file")
	only := flag.String("only", "", "run the rows whose paths, such as first/join/driver, match this regular expression")
	flag.Parse()
	var err error
	o.only, err = regexp.Compile(*only)
	if err != nil || o.runs < 1 || o.messages < bulkRows {
		log.Fatalf("bench: -only must be a regular expression, -runs at least 1 and -messages at least %d", bulkRows)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, o)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, o options) error {
	b, err := newBench(o)
	if err != nil {
		return err
	}
	defer b.close()
	if o.profile != "" {
		file, err := os.Create(o.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%d messages, median of %d runs, %d cores, %s\n", o.messages, o.runs, runtime.NumCPU(), runtime.Version())
	for _, m := range measures {
		if err := b.runMeasure(ctx, os.Stdout, m); err != nil {
			return err
		}
	}
	if err := b.runComparisons(ctx, os.Stdout, "events", slices.Concat(b.cacheRows(), b.writingRows(), b.parquetRows(), b.linkRows())); err != nil {
		return err
	}
	return b.runComparisons(ctx, os.Stdout, "orders", slices.Concat(b.comparisons(), b.copyRows()))
}

// runComparisons prints a table of those of a group that -only picks.
func (b *bench) runComparisons(ctx context.Context, out io.Writer, group string, all []comparison) error {
	header := "\n| Work | kafkasql | Baseline | Its figure | Ratio |\n|---|---|---|---|---|\n"
	for _, c := range all {
		if !b.only.MatchString(group + "/" + c.work + "/" + c.baselineName) {
			continue
		}
		line, err := b.compare(ctx, c)
		if err != nil {
			return fmt.Errorf("%s against %s: %w", c.work, c.baselineName, err)
		}
		fmt.Fprintln(out, header+line)
		header = ""
	}
	return nil
}
