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

// janitorScript reads lines of process ids, and remembers the last line. When its input
// ends, it kills those processes and removes the directory $1. It tries the removal
// twice, because a server that is being killed can still create a file.
const janitorScript = `
while read -r line; do pids=$line; done
[ -z "$pids" ] || kill -KILL $pids
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
`

// A janitor cleans up a temporary directory and the processes that work in it. It is an sh
// process that waits for a pipe to close. The kernel closes the pipe no matter how the Go
// process ends, whereas a deferred call would not run after a panic in another goroutine, a
// test timeout or SIGKILL.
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
	// The janitor gets its own process group, so that Ctrl-C in the terminal does not kill
	// it before it has cleaned up.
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

// forget removes pid from the processes to kill. It must be called when the process has
// ended, or the janitor could kill an unrelated process that has reused the id.
func (j *janitor) forget(pid int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pids = slices.DeleteFunc(j.pids, func(p int) bool { return p == pid })
	j.sendPids()
}

func (j *janitor) sendPids() { fmt.Fprintln(j.pipe, strings.Trim(fmt.Sprint(j.pids), "[]")) }

func (j *janitor) close() {
	j.pipe.Close()
	_ = j.cmd.Wait() // If rm failed, the caller could not remove the files either.
}
