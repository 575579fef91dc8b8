//go:build cgo && unix

package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	// fileName is the comment in the first line of a block that the reader saves.
	fileName = regexp.MustCompile(`^(?:--|//) (\S+)\n`)
)

// recipe is one section of docs/recipes.md, with its files saved in a folder. Its topics
// have the page's names, so its cluster is always an embedded one.
type recipe struct {
	*testkit.Kit
	t        *testing.T
	dir      string
	commands []string
	// unused has the commands, and the names of the files, that the check has yet to try.
	unused map[string]bool
}

func newRecipe(t *testing.T, text string) *recipe {
	r := &recipe{Kit: testkit.Fake(t), t: t, dir: t.TempDir(), unused: map[string]bool{}}
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		language, code := block[1], block[2]
		if language == "sh" {
			command := strings.TrimSpace(code)
			r.commands = append(r.commands, command)
			r.unused[command] = true
			continue
		}
		name := fileName.FindStringSubmatch(code)
		if name == nil {
			t.Fatalf("this block is neither a command nor a named file:\n%s", code)
		}
		if err := os.WriteFile(filepath.Join(r.dir, name[1]), []byte(code), 0o600); err != nil {
			t.Fatal(err)
		}
		r.unused[name[1]] = true
	}
	return r
}

// use notes that a command or a file is tried, along with the files that it names.
func (r *recipe) use(block string) string {
	delete(r.unused, block)
	for _, word := range strings.Fields(block) {
		delete(r.unused, word)
	}
	return block
}

func (r *recipe) wantAllUsed() {
	for block := range r.unused {
		r.t.Errorf("the check does not try %s", block)
	}
}

// command returns the first of the recipe's commands that has the words.
func (r *recipe) command(words string) string {
	r.t.Helper()
	for _, command := range r.commands {
		if strings.Contains(command, words) {
			return r.use(command)
		}
	}
	r.t.Fatalf("no command has %q", words)
	return ""
}

func (r *recipe) shell(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*testkit.Patience)
	r.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), dsnVariable+"="+r.DSN(), raceOptions)
	return cmd
}

// run returns the standard output of the command that has the words.
func (r *recipe) run(words string) string {
	r.t.Helper()
	var stderr strings.Builder
	cmd := r.shell(r.command(words))
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

// failAtCommit runs a command whose transaction writes its rows, and is then refused its offsets.
func (r *recipe) failAtCommit(words string) {
	r.t.Helper()
	r.Cluster.Fake().ControlKey(kmsg.AddOffsetsToTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.AddOffsetsToTxnResponse)
		response.ErrorCode = kerr.GroupAuthorizationFailed.Code
		return response, nil, true
	})
	if out, err := r.shell(r.command(words)).CombinedOutput(); err == nil || !strings.Contains(string(out), "ACL") {
		r.t.Fatalf("want the commit refused, got %v: %s", err, out)
	}
}

func (r *recipe) read(name string) string {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	if err != nil {
		r.t.Fatal(err)
	}
	return string(text)
}

func (r *recipe) want(got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// consume returns the committed messages of a topic of one partition, as a plain consumer gets them.
func (r *recipe) consume(topic string) (records []*kgo.Record) {
	r.t.Helper()
	// A message of our own tells the consumer where to stop.
	end := &kgo.Record{Topic: topic, Value: []byte("the end")}
	r.SendRecords(end)
	ctx, cancel := context.WithTimeout(r.t.Context(), testkit.Patience)
	defer cancel()
	consumer := r.NewClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for len(records) == 0 || records[len(records)-1].Offset < end.Offset {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			r.t.Fatal(err)
		}
		records = append(records, fetches.Records()...)
	}
	return slices.DeleteFunc(records, func(m *kgo.Record) bool { return bytes.Equal(m.Value, end.Value) })
}

// service is a command that runs until it is stopped. Both its streams go to a file.
type service struct {
	r   *recipe
	cmd *exec.Cmd
	log string
}

func (r *recipe) start(command string) *service {
	r.t.Helper()
	s := &service{r: r, cmd: r.shell("exec " + command), log: r.Name("log")}
	log, err := os.Create(filepath.Join(r.dir, s.log))
	if err != nil {
		r.t.Fatal(err)
	}
	defer log.Close()
	s.cmd.Stdout, s.cmd.Stderr = log, log
	if err := s.cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Logf("%s printed:\n%s", command, r.read(s.log))
		}
	})
	return s
}

// await returns the pattern's first match in the output, and its groups.
func (s *service) await(pattern string) (match []string) {
	s.r.t.Helper()
	testkit.Eventually(s.r.t, "the output matches "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(s.r.read(s.log))
		return match != nil
	})
	return match
}

// stop returns all the output, once the command has ended in good order at SIGTERM.
func (s *service) stop() string {
	s.r.t.Helper()
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	if err := s.cmd.Wait(); err != nil {
		s.r.t.Errorf("%s: %v", s.cmd, err)
	}
	return s.r.read(s.log)
}
