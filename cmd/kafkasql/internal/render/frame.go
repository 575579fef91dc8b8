package render

import (
	"io"
	"slices"
	"strings"
)

// The terminal's codes that a Frame uses.
const (
	enterSpareScreen = "\x1b[?1049h"
	leaveSpareScreen = "\x1b[?1049l"
	// A line that is too long for a window which has just shrunk must not push the others down.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	toTop           = "\x1b[H"
	eraseBelow      = "\x1b[J"
)

// Frame shows one picture after another in the same place, on the terminal's spare screen. Each is
// gathered first and then written over the last in one piece, so nothing flickers.
type Frame struct {
	screen        *Screen
	cells, height int // the terminal's, when the picture began

	title   string
	partial string
	// head and tail have the picture's first and last lines, up to a screen of each.
	head, tail []string
	lines      int // all that were written

	shown []string // the picture on the screen, or nil
}

// NewFrame returns a Frame, which the caller must close.
func (s *Screen) NewFrame() *Frame { return &Frame{screen: s} }

// Begin starts a picture. Notices become part of it.
func (f *Frame) Begin(title string) {
	*f = Frame{screen: f.screen, shown: f.shown, title: title}
	f.cells, f.height = f.screen.out.size()
	f.screen.hold(false)
}

// Resized reports that the latest picture was made for another size.
func (f *Frame) Resized() bool {
	cells, height := f.screen.out.size()
	return cells != f.cells || height != f.height
}

func (f *Frame) Write(data []byte) (int, error) {
	lines := strings.Split(f.partial+string(data), "\n")
	lines, f.partial = lines[:len(lines)-1], lines[len(lines)-1]
	f.lines += len(lines)
	f.head = append(f.head, lines[:min(len(lines), f.height-len(f.head))]...)
	f.tail = append(f.tail, lines...)
	f.tail = f.tail[max(len(f.tail)-f.height, 0):]
	return len(data), nil
}

// Show puts the picture on the screen. The progress of the next one takes the place of its last line.
func (f *Frame) Show() error {
	style := f.screen.Fit(Options{})
	picture := wrap(f.title, f.cells)
	for remark := range strings.Lines(f.screen.release()) {
		picture = append(picture, wrap(strings.TrimSuffix(remark, "\n"), f.cells)...)
	}
	picture = append(picture, "")
	picture = append(picture, f.body(f.height-1-len(picture), style)...)

	var text strings.Builder
	if f.shown == nil {
		text.WriteString(enterSpareScreen)
	}
	text.WriteString(toTop + wrapOff)
	for _, line := range picture {
		// Spaces cover the old line. The code that erases would take a full line's last character.
		text.WriteString(line + spaces(f.cells-width(undim.Replace(line))) + "\n")
	}
	text.WriteString(eraseBelow + style.dim("Ctrl-C stops") + "\r" + wrapOn)
	f.shown = picture
	return f.screen.control(text.String())
}

// body leaves out the middle of what is too tall, since the newest rows may be at either end.
func (f *Frame) body(room int, style Options) []string {
	if f.lines <= room {
		return f.head
	}
	kept := max(room-1, 0)
	last := kept / 2
	gap := style.dim("… " + Count(int64(f.lines-kept), "more line") + " …")
	return slices.Concat(f.head[:kept-last], []string{gap}, f.tail[len(f.tail)-last:])
}

// Close goes back to the usual screen, and leaves the last picture there.
func (f *Frame) Close() {
	if f.shown != nil {
		_ = f.screen.control(leaveSpareScreen + strings.Join(f.shown, "\n") + "\n") // Broken tells of a failure
	}
	f.screen.Remark("%s", f.screen.release())
}

// control writes text that leaves the cursor at the start of a line, though it may not end in a line break.
func (s *Screen) control(text string) error {
	_, err := io.WriteString(s, text)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.midLine = false
	return err
}
