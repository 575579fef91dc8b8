package pgfunc

import (
	"bytes"
	"regexp"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
)

const (
	// ElementBytes is what an element of an array or of JSON takes once it is split off.
	ElementBytes = 160
	// A function may make textCopies times the length of its arguments without asking.
	textCopies = 6
	// smallNeed is not worth a word with the account.
	smallNeed = 256 << 10
)

var evaluating = &memory.Use{For: "for the values of its expressions", Hint: "make them shorter, or raise MaxMemory"}

// Env is the state of one use of a function, on one goroutine.
type Env struct {
	Zone *time.Location
	// room is the memory left for the series of this batch of rows.
	room int64
	// meter has the most that a row has needed.
	meter                  memory.Meter
	rowBytes, patternBytes int64
	// The last regular expression and format, which the next row most likely repeats.
	pattern *regexp.Regexp
	format  string
	pieces  []piece
}

// NewEnv returns an Env, which must be closed.
func NewEnv(zone *time.Location, maxMemory int64, account *memory.Account) *Env {
	return &Env{Zone: zone, room: maxMemory, meter: account.Working(evaluating)}
}

// Close gives the memory back.
func (env *Env) Close() { env.meter.Note(0) }

// StartRow asks for what any function needs for these arguments. lists says that
// they may be arrays or JSON.
func (env *Env) StartRow(args []batch.Value, lists bool) error {
	const short = smallNeed / ElementBytes
	size := 0
	for i := range args {
		text := args[i].Bytes
		size += textCopies * len(text)
		if lists && len(text) > short {
			size += ElementBytes * bytes.Count(text, []byte(","))
		}
	}
	env.rowBytes = 0
	return env.need(size)
}

// need asks for more memory for this row.
func (env *Env) need(bytes int) error {
	env.rowBytes += int64(bytes)
	if size := env.rowBytes + env.patternBytes; size > env.meter.Size()+smallNeed {
		return env.meter.Set(size)
	}
	return nil
}
