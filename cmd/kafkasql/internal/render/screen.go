package render

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

const (
	progressDelay    = 400 * time.Millisecond
	progressInterval = 100 * time.Millisecond
)

// Screen keeps data, remarks and the progress line out of each other's way.
// Data goes to standard output through Write, all else to standard error. It is
// safe for concurrent use.
type Screen struct {
	out, remarks io.Writer
	// These return a terminal's width, and 0 for anything else.
	outWidth, remarksWidth func() int

	broken atomic.Bool

	mu      sync.Mutex
	showing bool // the progress line is up
	midLine bool // the data on the terminal does not end with a line break
}

// NewScreen returns the Screen of two outputs.
func NewScreen(out, remarks io.Writer) *Screen {
	return &Screen{out: out, remarks: remarks, outWidth: widthOf(out), remarksWidth: widthOf(remarks)}
}

func widthOf(w io.Writer) func() int {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return func() int { return 0 }
	}
	return func() int {
		if cells, _, err := term.GetSize(int(file.Fd())); err == nil && cells > 0 {
			return cells
		}
		return defaultWidth
	}
}

func isDumb() bool { return os.Getenv("TERM") == "dumb" }

// Fit completes o with what standard output is just now.
func (s *Screen) Fit(o Options) Options {
	o.Width = s.outWidth()
	o.Color = o.Width > 0 && os.Getenv("NO_COLOR") == "" && !isDumb()
	return o
}

// Watched reports whether remarks go to a terminal.
func (s *Screen) Watched() bool { return s.remarksWidth() > 0 }

func (s *Screen) Write(data []byte) (int, error) {
	// A pipe can block for long, and the progress line should go on meanwhile.
	if s.outWidth() > 0 && len(data) > 0 {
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

// Broken reports whether some data could not be written.
func (s *Screen) Broken() bool { return s.broken.Load() }

// Appends reports that the data goes to a file that has some already.
func (s *Screen) Appends() bool {
	file, ok := s.out.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// Aside returns a Screen whose data goes with the remarks.
func (s *Screen) Aside() *Screen { return NewScreen(s.remarks, s.remarks) }

// Sync puts the data on disk, if it goes to a file.
func (s *Screen) Sync() error {
	if file, ok := s.out.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file.Sync()
		}
	}
	return nil
}

// Remark writes whole lines, which are already escaped, to standard error.
func (s *Screen) Remark(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
	if s.midLine && s.Watched() {
		fmt.Fprintln(s.remarks)
		s.midLine = false
	}
	fmt.Fprintf(s.remarks, format, args...)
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
				s.draw(poll().Line(time.Since(start), s.remarksWidth()))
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
	} else if !s.midLine {
		fmt.Fprint(s.remarks, "\r"+line+"\x1b[K")
		s.showing = true
	}
}
