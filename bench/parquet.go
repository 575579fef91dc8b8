package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// parquetRows compare whole processes that write a file, or read one.
func (b *bench) parquetRows() []comparison {
	e, flat := b.still(), b.flat(b.messages, partitions)
	return []comparison{{
		work: "Parquet export, wide rows", baselineName: "CSV export", needs: []*dataset{e.dataset}, unit: elapsed,
		ours: b.export(e.dataset, "parquet"), baseline: b.export(e.dataset, "csv"),
	}, {
		work: "Parquet export, narrow rows", baselineName: "CSV export", needs: []*dataset{flat}, unit: elapsed,
		ours: b.export(flat, "parquet"), baseline: b.export(flat, "csv"),
	}, {
		work: "Parquet import", baselineName: "CSV import", needs: []*dataset{e.dataset}, unit: elapsed,
		ours: b.importExported(e, "parquet"), baseline: b.importExported(e, "csv"),
	}}
}

func (b *bench) exportPath(d *dataset, format string) string {
	return filepath.Join(b.folder, d.topic+"."+format)
}

// export times SELECT * into a file. Its answer is what DuckDB finds there.
func (b *bench) export(d *dataset, format string) side {
	return func(ctx context.Context) (outcome, error) {
		binary, err := b.binary(ctx)
		if err != nil {
			return outcome{}, err
		}
		file, err := os.Create(b.exportPath(d, format))
		if err != nil {
			return outcome{}, err
		}
		defer file.Close()
		var remarks strings.Builder
		command := exec.CommandContext(ctx, binary, "query", "-b", b.brokers, "-o", format, "SELECT * FROM "+d.topic)
		command.Stdout, command.Stderr = file, &remarks
		began := time.Now()
		if err := command.Run(); err != nil {
			return outcome{}, fmt.Errorf("-o %s: %w: %s", format, err, &remarks)
		}
		seconds := time.Since(began).Seconds()
		// Without the Sync, the kernel would write the file out during the other side's run.
		if err := file.Sync(); err != nil {
			return outcome{}, err
		}
		answer, err := b.sumUpFile(ctx, file.Name())
		return outcome{answer: answer, figure: seconds}, err
	}
}

func (b *bench) sumUpFile(ctx context.Context, path string) (sums string, err error) {
	db, err := b.open("duckdb", "")
	if err != nil {
		return "", err
	}
	defer db.Close()
	const query = "SELECT concat_ws(' ', count(*), sum(id), sum(amount::decimal(18,4)), sum(epoch_ms(_timestamp))) FROM '%s'"
	err = db.QueryRowContext(ctx, fmt.Sprintf(query, path)).Scan(&sums)
	return sums, err
}

// importExported times the import of our own export, with its keys and timestamps.
func (b *bench) importExported(e *events, format string) side {
	path := b.exportPath(e.dataset, format)
	return func(ctx context.Context) (outcome, error) {
		if _, err := os.Stat(path); err != nil {
			if _, err := b.export(e.dataset, format)(ctx); err != nil {
				return outcome{}, err
			}
		}
		return b.writeBy(e, `"$KAFKASQL" import -b "$BROKERS" "$TARGET" '`+path+`'`)(ctx)
	}
}
