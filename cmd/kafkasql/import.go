package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/console"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/importer"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/parquetfile"
	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

func newImportCommand() *cobra.Command {
	var cluster clusterFlags
	var file fileFlags
	var job importer.Import
	var metadata, placing choice
	var create bool
	cmd := &cobra.Command{
		Use:   "import TOPIC FILE",
		Short: "Write the rows of a CSV, JSON or Parquet file to a topic",
		Long: `Write each row of a CSV, JSON, JSON Lines or Parquet file as a message, in the
topic's own format: JSON, if it is empty and has no schema. FILE may be - for
standard input. Into raw.TOPIC, it restores a dump of "SELECT *, _headers FROM raw.t".

The import stops at the first bad line, and says how many rows came before it.`,
		Example: `  kafkasql import -b localhost:9092 customers customers.csv --key id
  kafkasql import events export.json --row-path Records --atomic
  gunzip -c events.jsonl.gz | kafkasql import events - --create
  kafkasql import raw.orders orders-dump.jsonl --create`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("import takes a TOPIC and a FILE")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := cluster.config()
			if err != nil {
				return err
			}
			job.File, err = file.options()
			if err != nil {
				return err
			}
			job.Topic, job.File.MaxMessageBytes = args[0], cfg.MaxMessageBytes
			job.Metadata, job.Placing = importer.Metadata(metadata.value), importer.Placing(placing.value)
			input := os.Stdin
			if args[1] != "-" {
				input, err = os.Open(args[1])
				if err != nil {
					return err
				}
				defer input.Close()
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return new(outputFlags).withConsole(cfg, func(c *console.Console) error {
				job.Session = c.Session
				file := &importFile{Reader: input, name: input.Name()}
				defer file.discardCopy()
				if create {
					if err := ensureTopic(ctx, c, &job, file); err != nil {
						return err
					}
				}
				return runImport(ctx, c, &job, file)
			})
		},
	}
	cluster.add(cmd)
	file.add(cmd)
	cmd.Flags().StringVar(&job.Key, "key", "", "use this `COLUMN` as each message's key too")
	metadata.add(cmd, "metadata", "", "`how` to treat columns such as _key, _timestamp and _offset",
		"auto", string(importer.TakeMetadata), string(importer.PlainData))
	placing.add(cmd, "partition", "", "`how` to place rows that have _partition", "auto", string(importer.KeepPartitions), string(importer.ByKey))
	cmd.Flags().BoolVar(&job.Atomic, "atomic", false, "write all rows or none, in one transaction")
	cmd.Flags().BoolVar(&create, "create", false, "create the topic if it is missing, with the cluster's defaults")
	return cmd
}

// fileFlags overrule what the readers find out about a file.
type fileFlags struct {
	format, decimal, dateOrder  choice
	delimiter, charset, rowPath string
	header, noHeader            bool
}

func (f *fileFlags) add(cmd *cobra.Command) {
	f.format.add(cmd, "format", "", "what the file holds", "auto", "csv", "json", "jsonl", "parquet")
	cmd.Flags().StringVar(&f.delimiter, "delimiter", "", "the `character` between CSV fields, or tab (default: detected)")
	f.decimal.add(cmd, "decimal", "", "the decimal `mark` of CSV numbers", "auto", "point", "comma")
	f.dateOrder.add(cmd, "date-order", "", "the `order` of a CSV date such as 03/04/2026", "auto", "dmy", "mdy")
	cmd.Flags().BoolVar(&f.header, "header", false, "the CSV starts with its columns' names (default: detected)")
	cmd.Flags().BoolVar(&f.noHeader, "no-header", false, "it does not, so the columns are col1, col2, ...")
	cmd.Flags().StringVar(&f.charset, "charset", "", "the file's character `set`, if not Unicode: windows-1252, say")
	cmd.Flags().StringVar(&f.rowPath, "row-path", "", "the `path` to the rows inside a JSON document: data/items, say")
	cmd.MarkFlagsMutuallyExclusive("header", "no-header")
}

func (f *fileFlags) options() (serialization.Options, error) {
	formats := map[string]string{"auto": "Auto", "csv": "CSV", "json": "JSON", "jsonl": "JSON", "parquet": importer.Parquet}
	o := serialization.Options{Format: formats[f.format.value], Charset: f.charset, RowPath: f.rowPath, CsvHeader: "Auto"}
	o.CsvDecimal, o.CsvDateOrder = f.decimal.value, f.dateOrder.value
	if f.header {
		o.CsvHeader = "True"
	} else if f.noHeader {
		o.CsvHeader = "False"
	}
	switch {
	case strings.EqualFold(f.delimiter, "tab"), f.delimiter == `\t`:
		o.CsvDelimiter = '\t'
	case utf8.RuneCountInString(f.delimiter) > 1, strings.ContainsAny(f.delimiter, "\"\r\n"):
		return o, usagef("--delimiter takes one character other than a quote or line break, or tab")
	case f.delimiter != "":
		o.CsvDelimiter, _ = utf8.DecodeRuneInString(f.delimiter)
	}
	return o, nil
}

// importFile is the input of an import.
type importFile struct {
	io.Reader
	name string
	copy *parquetfile.Spool // of a pipe that had to be read twice
}

// whole returns all the input, which is still to be read afterwards.
func (f *importFile) whole(ctx context.Context) (_ *io.SectionReader, err error) {
	if file := parquetfile.SectionOf(f.Reader); file != nil {
		return file, nil
	}
	if f.copy, err = parquetfile.NewSpool(); err != nil {
		return nil, err
	}
	copied := make(chan error, 1)
	go func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		copied <- err
	}(f.copy, f.Reader)
	select {
	case <-ctx.Done():
		return nil, errors.New("interrupted; nothing was written")
	case err = <-copied:
		f.Reader = f.copy.Since(0)
		return f.copy.Since(0), err
	}
}

func (f *importFile) discardCopy() {
	if f.copy != nil {
		_ = f.copy.Close()
	}
}

func ensureTopic(ctx context.Context, c *console.Console, job *importer.Import, file *importFile) error {
	topic, partitions, err := job.Missing(ctx, file.whole)
	switch {
	case err != nil || topic == "":
		return err
	case partitions > 0:
		return c.Call(ctx, "CALL CreateTopic(?, ?)", batch.OfText(topic), batch.OfInt(int64(partitions)))
	}
	return c.Call(ctx, "CALL CreateTopic(?)", batch.OfText(topic))
}

func runImport(ctx context.Context, c *console.Console, job *importer.Import, input *importFile) error {
	var size int64
	if file := parquetfile.SectionOf(input.Reader); file != nil {
		size = file.Size()
	}
	if os.Getenv("GOGC") == "" {
		// Only a few parts of the file are alive, so by default a collection would follow each.
		const gcPercent = 300
		defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	}
	start := time.Now()
	stopProgress := c.Screen.ShowProgress(func() render.Progress {
		bytes, rows := job.Progress()
		return render.Progress{Done: bytes, Total: size, Messages: rows}
	})
	err := job.Run(ctx, input.Reader)
	stopProgress()
	if err != nil {
		return fmt.Errorf("%s: %w", input.name, err)
	}
	_, rows := job.Progress()
	if job.DoubtfulHeader {
		c.Screen.Notice("the first line was taken for the columns' names, and is not a row; --header or --no-header settles it")
	}
	for _, column := range job.Columns {
		if column.Notice != "" {
			c.Screen.Notice(column.Notice)
		}
	}
	for _, notice := range job.Notices {
		c.Screen.Notice(notice)
	}
	if rows == 0 {
		c.Screen.Notice(input.name + " has no rows")
	} else if len(job.Columns) > 0 {
		c.Screen.Remark("columns: %s\n", listColumns(job.Columns))
	}
	c.Screen.Remark("(%s written, %s)\n", render.Count(rows, "row"), render.Elapsed(time.Since(start)))
	return nil
}

// listColumns lets the user see that, say, amounts such as $12 were read as text.
func listColumns(columns []schema.Column) string {
	const maxListed = 30
	var list []string
	for _, c := range columns[:min(len(columns), maxListed)] {
		list = append(list, render.Escape(c.Name)+" "+c.Type.String())
	}
	if len(columns) > maxListed {
		list = append(list, fmt.Sprintf("and %d more", len(columns)-maxListed))
	}
	return strings.Join(list, ", ")
}
