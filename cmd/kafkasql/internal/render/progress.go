package render

import (
	"fmt"
	"strings"
	"time"
)

// Progress is how far some long work has come.
type Progress struct {
	// Done and Total are in any one unit. Total is 0 when there is no known end.
	Done, Total int64
	Messages    int64
	// Waiting is set when a live read has caught up.
	Waiting bool
}

// Line describes the progress, in less than the given width.
func (p Progress) Line(elapsed time.Duration, cells int) string {
	const barCells = 20
	messages := Count(p.Messages, "message")
	line := fmt.Sprintf("%s  %s/s", messages, grouped(int64(float64(p.Messages)/max(elapsed.Seconds(), 1e-3))))
	switch {
	case p.Waiting:
		line = messages + ", waiting for more (Ctrl-C stops)"
	case p.Total > 0:
		share := min(float64(p.Done)/float64(p.Total), 1)
		if share > 0 && share < 1 {
			left := time.Duration(min(elapsed.Seconds()*(1-share)/share, 1e9)+1) * time.Second
			line += fmt.Sprintf("  %v left", left)
		}
		line = fmt.Sprintf("%3d%%  %s", int(100*share), line)
		if width(line)+barCells+1 < cells {
			filled := int(share * barCells)
			line = strings.Repeat("█", filled) + strings.Repeat("░", barCells-filled) + " " + line
		}
	}
	line, _ = cut(line, cells-1)
	return line
}

// Elapsed formats a time to about three figures.
func Elapsed(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}
