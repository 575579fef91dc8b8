//go:build interop && unix

package faults

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// javaMember is a running JavaMember.java.
type javaMember struct {
	t *testing.T
	// leave has it leave its groups in good order, and waits for that.
	leave func()

	mu       sync.Mutex
	owned    map[string][]int32 // by group
	failures map[string]string
}

// startJava takes a job for each group, as JavaMember.java does.
func startJava(t *testing.T, brokers []string, jobs ...string) *javaMember {
	t.Helper()
	args := append([]string{"tool", "JavaMember.java", strings.Join(brokers, ",")}, jobs...)
	cmd := exec.Command(filepath.Join(testkit.Root(), "scripts", "kafka"), args...)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	j := &javaMember{t: t, owned: map[string][]int32{}, failures: map[string]string{}}
	var listening sync.WaitGroup
	listening.Go(func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			j.hear(lines.Text())
		}
	})
	j.leave = sync.OnceFunc(func() {
		_ = stdin.Close()
		listening.Wait()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the Java member: %v", err)
		}
	})
	t.Cleanup(j.leave)
	return j
}

func (j *javaMember) hear(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if group, failure, ok := strings.Cut(line, " failed "); ok {
		j.failures[group] = failure
		return
	}
	group, list, _ := strings.Cut(line, " has ")
	var partitions []int32
	if err := json.Unmarshal([]byte(list), &partitions); err != nil {
		j.t.Errorf("the Java member says %q", line)
	}
	j.owned[group] = partitions
}

// state returns its partitions in a group, and why it gave the group up, if it has.
func (j *javaMember) state(group string) (partitions []int32, failure string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.owned[group], j.failures[group]
}

// await returns its partitions in a group, once it has n.
func (j *javaMember) await(t *testing.T, group string, n int) (partitions []int32) {
	t.Helper()
	testkit.Eventually(t, "the Java member's share", func() bool {
		var failure string
		partitions, failure = j.state(group)
		if failure != "" {
			t.Fatalf("the Java member failed: %s", failure)
		}
		return len(partitions) == n
	})
	return partitions
}
