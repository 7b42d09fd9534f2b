package cluster

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// janitorScript remembers the last line of pids that it read. When its input
// ends, it kills them and removes the directory. A dying server can create one
// more file, hence the second try.
const janitorScript = `
while read -r line; do pids=$line; done
[ -z "$pids" ] || kill -KILL $pids
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
`

// A janitor owns a temporary directory and the processes that work in it. It is
// a shell that waits on a pipe, which the kernel closes however this process
// ends: a deferred call would miss a panic, a test timeout and SIGKILL.
type janitor struct {
	dir  string
	cmd  *exec.Cmd
	pipe io.WriteCloser

	mu   sync.Mutex
	pids []int
}

func newJanitor() (*janitor, error) {
	dir, err := os.MkdirTemp("", "zooid-cluster-")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("sh", "-c", janitorScript, "janitor", dir)
	// In a group of its own, it is spared the terminal's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		os.Remove(dir)
		return nil, fmt.Errorf("starting the janitor: %w", err)
	}
	return &janitor{dir: dir, cmd: cmd, pipe: pipe}, nil
}

func (j *janitor) adopt(pid int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pids = append(j.pids, pid)
	j.sendPids()
}

// forget must follow a process's end, or its pid could come to name a stranger.
func (j *janitor) forget(pid int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pids = slices.DeleteFunc(j.pids, func(p int) bool { return p == pid })
	j.sendPids()
}

func (j *janitor) sendPids() { fmt.Fprintln(j.pipe, strings.Trim(fmt.Sprint(j.pids), "[]")) }

func (j *janitor) close() {
	j.pipe.Close()
	_ = j.cmd.Wait() // Nobody could do better with what rm left.
}
