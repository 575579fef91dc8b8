package main

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"time"
)

// scratchTopic is made anew for each run of a side that writes.
const scratchTopic = "bench_scratch"

// writingRows compare whole processes. kcat is given our default compression.
func (b *bench) writingRows() []comparison {
	e := b.still()
	const kcatProduce = `kcat -P -b "$BROKERS" -t "$TARGET" -z snappy`
	one := []*dataset{e.dataset}
	return []comparison{{
		work: "import of JSON Lines", baselineName: "kcat -P", needs: one, unit: elapsed,
		ours:     b.writeBy(e, `"$KAFKASQL" import -b "$BROKERS" "$TARGET" "$FILE"`),
		baseline: b.writeBy(e, kcatProduce+` -l "$FILE"`),
	}, {
		work: "A raw. copy of a topic", baselineName: `kcat -C \| kcat -P`, needs: one, unit: elapsed,
		ours:     b.writeBy(e, `"$KAFKASQL" query -b "$BROKERS" "INSERT INTO raw.$TARGET (_key, _value) SELECT _key, _value FROM raw.$SOURCE"`),
		baseline: b.writeBy(e, `kcat -C -q -b "$BROKERS" -t "$SOURCE" -c "$COUNT" -K ' ' | `+kcatProduce+` -K ' '`),
	}}
}

// writeBy times a shell command that fills the scratch topic, and fails unless that then has all the events.
func (b *bench) writeBy(e *events, script string) side {
	return func(ctx context.Context) (outcome, error) {
		binary, err := b.binary(ctx)
		if err != nil {
			return outcome{}, err
		}
		file, err := b.file(e.dataset, 0, e.rows)
		if err != nil {
			return outcome{}, err
		}
		if err := b.remake(ctx, scratchTopic, partitions); err != nil {
			return outcome{}, err
		}
		defer func() { _, _ = b.admin.DeleteTopic(ctx, scratchTopic) }()
		command := exec.CommandContext(ctx, "sh", "-c", script)
		command.Env = append(command.Environ(), "KAFKASQL="+binary, "BROKERS="+b.brokers, "FILE="+file,
			"SOURCE="+e.topic, "TARGET="+scratchTopic, "COUNT="+strconv.Itoa(e.rows))
		began := time.Now()
		if output, err := command.CombinedOutput(); err != nil {
			return outcome{}, fmt.Errorf("%s: %w: %s", script, err, output)
		}
		seconds := time.Since(began).Seconds()
		var count, ids int
		err = b.db.QueryRowContext(ctx, "SELECT count(*), sum(id) FROM "+scratchTopic).Scan(&count, &ids)
		if err == nil && (count != e.rows || ids != count*(count-1)/2) {
			err = fmt.Errorf("%s wrote %d messages that are not the %d events", script, count, e.rows)
		}
		return outcome{answer: checked, figure: seconds}, err
	}
}
