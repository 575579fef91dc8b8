package render

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

const (
	defaultHeight    = 24
	progressDelay    = 400 * time.Millisecond
	progressInterval = 100 * time.Millisecond
)

// Screen keeps data, remarks and the progress line out of each other's way.
// Data goes to standard output through Write, all else to standard error. It is
// safe for concurrent use.
type Screen struct {
	out, remarks output
	// standard is where data goes while it is not redirected.
	standard output

	broken atomic.Bool

	mu      sync.Mutex
	showing bool // the progress line is up
	midLine bool // the data on the terminal does not end with a line break
	// held gathers the remarks while a pager or a Frame has the terminal, and is otherwise nil.
	held   *strings.Builder
	paging bool
}

// output is a place to write to, which may be a terminal.
type output struct {
	io.Writer
	terminal *os.File // nil for anything else
}

func outputTo(w io.Writer) output {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return output{w, file}
	}
	return output{Writer: w}
}

// size returns zeros for anything but a terminal.
func (o output) size() (cells, lines int) {
	if o.terminal == nil {
		return 0, 0
	}
	cells, lines, _ = term.GetSize(int(o.terminal.Fd()))
	if cells < 1 || lines < 1 {
		return defaultWidth, defaultHeight
	}
	return cells, lines
}

func (o output) width() int {
	cells, _ := o.size()
	return cells
}

// NewScreen returns the Screen of two outputs.
func NewScreen(out, remarks io.Writer) *Screen {
	return &Screen{out: outputTo(out), standard: outputTo(out), remarks: outputTo(remarks)}
}

func isDumb() bool { return os.Getenv("TERM") == "dumb" }

// Fit completes o with what standard output is just now.
func (s *Screen) Fit(o Options) Options {
	o.Width = s.out.width()
	o.Color = o.Width > 0 && os.Getenv("NO_COLOR") == "" && !isDumb()
	return o
}

// Watched reports whether remarks go to a terminal.
func (s *Screen) Watched() bool { return s.remarks.terminal != nil }

func (s *Screen) Write(data []byte) (int, error) {
	// A pipe can block for long, and the progress line should go on meanwhile.
	if s.out.terminal != nil && len(data) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.clear()
		s.midLine = data[len(data)-1] != '\n'
	}
	n, err := s.out.Write(data)
	if err != nil {
		s.broken.Store(true)
	}
	return n, err
}

// Redirect sends the data to a file from now on, or with nil back to standard output. It closes
// the file that it was sent to before. No result may be being written.
func (s *Screen) Redirect(file *os.File) (err error) {
	if s.Redirected() {
		err = s.out.Writer.(*os.File).Close()
	}
	s.out = s.standard
	if file != nil {
		s.out = outputTo(file)
	}
	s.broken.Store(false)
	return err
}

// Redirected reports that the data goes to the file of Redirect.
func (s *Screen) Redirected() bool { return s.out != s.standard }

// CanDraw reports that standard output has the data, and is a terminal whose cursor can be moved.
func (s *Screen) CanDraw() bool { return s.out.terminal != nil && !s.Redirected() && !isDumb() }

// Broken reports whether some data could not be written.
func (s *Screen) Broken() bool { return s.broken.Load() }

// Appends reports that the data goes to a file that has some already.
func (s *Screen) Appends() bool {
	file, ok := s.out.Writer.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// Aside returns a Screen whose data goes with the remarks.
func (s *Screen) Aside() *Screen { return NewScreen(s.remarks.Writer, s.remarks.Writer) }

// Sync puts the data on disk, if it goes to a file.
func (s *Screen) Sync() error {
	if file, ok := s.out.Writer.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			err := file.Sync()
			s.broken.CompareAndSwap(false, err != nil)
			return err
		}
	}
	return nil
}

// Remark writes whole lines, which are already escaped, to standard error.
func (s *Screen) Remark(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held != nil {
		fmt.Fprintf(s.held, format, args...)
		return
	}
	s.clear()
	if s.midLine && s.Watched() {
		fmt.Fprintln(s.remarks)
		s.midLine = false
	}
	fmt.Fprintf(s.remarks, format, args...)
}

// hold keeps the remarks back, if they would reach a terminal. With paging it hides the progress line too.
func (s *Screen) hold(paging bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
	s.paging = paging
	if s.Watched() {
		s.held = new(strings.Builder)
	}
}

// release ends hold, and returns the remarks for the caller to show.
func (s *Screen) release() (remarks string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held != nil {
		remarks = s.held.String()
	}
	s.held, s.paging = nil, false
	return remarks
}

// Notice tells of something that is no error.
func (s *Screen) Notice(text string) { s.Remark("notice: %s\n", Escape(text)) }

func (s *Screen) clear() {
	if s.showing {
		fmt.Fprint(s.remarks, "\r\x1b[K")
		s.showing = false
	}
}

// ShowProgress keeps a line of progress up on a terminal, once the work has
// turned out to be long, until stop is first called.
func (s *Screen) ShowProgress(poll func() Progress) (stop func()) {
	if !s.Watched() || isDumb() {
		return func() {}
	}
	start, done := time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for wait := progressDelay; ; wait = progressInterval {
			select {
			case <-done:
				s.draw("")
				return
			case <-time.After(wait):
				s.draw(poll().Line(time.Since(start), s.remarks.width()))
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
	})
}

func (s *Screen) draw(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line == "" {
		s.clear()
	} else if !s.midLine && !s.paging {
		fmt.Fprint(s.remarks, "\r"+line+"\x1b[K")
		s.showing = true
	}
}
