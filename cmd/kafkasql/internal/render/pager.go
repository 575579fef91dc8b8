package render

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// ErrPagerQuit means that the user has left the pager, and wants no more rows.
var ErrPagerQuit = errors.New("the pager has ended")

// UserPager returns the command in PAGER, or without that variable a usual one. "" is none.
func UserPager() string {
	if command, set := os.LookupEnv("PAGER"); set {
		return strings.TrimSpace(command)
	}
	for _, name := range []string{"less", "more"} {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}

// Pager takes one result. It passes lines on to the terminal while they fit, so that the rows of a
// slow read show as they come. Once they do not, it gives all of them to a command.
type Pager struct {
	screen  *Screen
	command string
	onQuit  func()

	partial []byte          // the start of a line
	shown   strings.Builder // what the terminal has had
	used    int             // and how many of its lines that takes
	missing bool            // the command is not installed

	input  io.WriteCloser // nil until the command starts
	wait   func() error
	waited time.Duration
}

// NewPager returns a Pager, which the caller must close. onQuit is called, from another
// goroutine, when the command ends.
func (s *Screen) NewPager(command string, onQuit func()) *Pager {
	return &Pager{screen: s, command: command, onQuit: onQuit}
}

// Started reports whether the command got the result.
func (p *Pager) Started() bool { return p.input != nil }

// Waited returns how long Write and Close have waited for the command.
func (p *Pager) Waited() time.Duration { return p.waited }

func (p *Pager) Write(data []byte) (int, error) {
	p.partial = append(p.partial, data...)
	// Only whole lines are passed on, so that no character or colour code is cut in two.
	end := bytes.LastIndexByte(p.partial, '\n') + 1
	lines := string(p.partial[:end])
	p.partial = p.partial[end:]
	if err := p.pass(lines); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (p *Pager) pass(lines string) error {
	if !p.Started() && !p.missing && !p.fits(lines) {
		if err := p.start(); err != nil {
			return err
		}
		if p.Started() {
			lines = p.shown.String() + lines
		}
	}
	if p.Started() {
		return p.send(lines)
	}
	if !p.missing {
		p.shown.WriteString(lines)
	}
	_, err := io.WriteString(p.screen, lines)
	return err
}

// fits counts the lines in, and leaves room for the summary and the prompt.
func (p *Pager) fits(lines string) bool {
	cells, height := p.screen.out.size()
	for line := range strings.Lines(undim.Replace(lines)) {
		p.used += 1 + max(width(strings.TrimSuffix(line, "\n"))-1, 0)/cells
	}
	return p.used <= height-2
}

// send leaves colours out, which not every pager passes on.
func (p *Pager) send(lines string) error {
	start := time.Now()
	_, err := io.WriteString(p.input, undim.Replace(lines))
	p.waited += time.Since(start)
	if err != nil {
		return ErrPagerQuit
	}
	return nil
}

func (p *Pager) start() error {
	// What only a shell can read is left for the shell to find.
	if name := strings.Fields(p.command)[0]; !strings.ContainsAny(name, `'"$~=({`) {
		if _, err := exec.LookPath(name); err != nil {
			p.missing = true
			p.screen.hold(false) // or the rows would scroll the notice away
			p.screen.Notice(fmt.Sprintf("the pager %q is not found, so the result was not paged; correct PAGER", name))
			return nil
		}
	}
	cmd := pagerCommand(p.command)
	cmd.Stdout, cmd.Stderr = p.screen.out.terminal, p.screen.remarks.Writer
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	p.screen.hold(true)
	restore := guardTerminal(p.screen.out.terminal)
	if err := cmd.Start(); err != nil {
		restore()
		return p.failed(err)
	}
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Wait()
		p.onQuit()
	}()
	p.input = input
	p.wait = func() error {
		err := <-ended
		if interrupted := restore(); interrupted {
			return nil // that is how it has ended
		}
		return err
	}
	return nil
}

func pagerCommand(command string) *exec.Cmd {
	// The trap keeps sh from ending at Ctrl-C while the pager still has the terminal.
	cmd := exec.Command("sh", "-c", "trap : INT; "+command)
	if runtime.GOOS == "windows" {
		cmd = exec.Command("cmd", "/C", command)
	}
	if _, set := os.LookupEnv("LESS"); !set {
		cmd.Env = append(os.Environ(), "LESS=KX") // quit at Ctrl-C, and leave the rows on the screen
	}
	return cmd
}

// guardTerminal keeps any number of Ctrl-Cs from ending this process under the pager. restore
// also mends the terminal after a pager that was killed.
func guardTerminal(terminal *os.File) (restore func() (interrupted bool)) {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	state, err := term.GetState(int(terminal.Fd()))
	return func() bool {
		signal.Stop(interrupts)
		if err == nil {
			_ = term.Restore(int(terminal.Fd()), state)
		}
		return len(interrupts) > 0
	}
}

func (p *Pager) failed(err error) error {
	return sqlerr.File.New("the pager %q failed: %w", p.command, err).WithHint(`correct PAGER, or enter \pager off`)
}

// Close waits until the user leaves the pager, and then shows the remarks that came meanwhile.
// A failure of the read becomes the pager's last lines, so that the rows do not pass for all.
func (p *Pager) Close(failure error) error {
	defer func() { p.screen.Remark("%s", p.screen.release()) }()
	rest := string(p.partial)
	if !p.Started() {
		_, err := io.WriteString(p.screen, rest)
		return err
	}
	if failure != nil {
		rest += "\n" + Error(failure)
	}
	_ = p.send(rest) // the user may have quit
	_ = p.input.Close()
	start := time.Now()
	err := p.wait()
	p.waited += time.Since(start)
	if err != nil {
		return p.failed(err)
	}
	return nil
}
