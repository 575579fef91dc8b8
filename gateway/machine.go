package gateway

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
)

// leastMemory is the smallest budget within which a read gets anywhere.
const leastMemory = 32 << 20

var defaultMemory = sync.OnceValue(func() int64 {
	const unknown = 2 << 30
	if bytes := machineMemory(os.DirFS("/")); bytes > 0 {
		return max(bytes/2, leastMemory)
	}
	return unknown
})

// limitFiles has the file of a cgroup's limit, by its controller, which is "" in cgroup v2.
var limitFiles = map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}

// machineMemory returns the memory of a Linux machine, or its container's limit
// if that is less. It returns 0 elsewhere.
func machineMemory(root fs.FS) int64 {
	read := func(name string) string {
		data, _ := fs.ReadFile(root, name) // a file that is missing sets no limit
		return strings.TrimSpace(string(data))
	}
	var bytes int64
	if _, err := fmt.Sscanf(read("proc/meminfo"), "MemTotal: %d kB", &bytes); err != nil {
		return 0
	}
	bytes <<= 10
	for line := range strings.Lines(read("proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(rest, ":")
		file, limitsMemory := limitFiles[controller]
		if !limitsMemory {
			continue
		}
		// The groups above bound it too, and a container may see its own as the top one.
		for group = path.Join("/", group); ; group = path.Dir(group) {
			if limit, err := strconv.ParseInt(read(path.Join("sys/fs/cgroup", controller, group, file)), 10, 64); err == nil {
				bytes = min(bytes, limit)
			}
			if group == "/" {
				break
			}
		}
	}
	return bytes
}
