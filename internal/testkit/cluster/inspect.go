package cluster

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// PeakMemory returns the highest resident memory, in bytes, that the running process has
// had. Only Linux records the peak; on other systems the result is the current size.
func (s *Server) PeakMemory() (int64, error) { return s.memory("VmHWM") }

// Memory returns the running process's resident memory, in bytes.
func (s *Server) Memory() (int64, error) { return s.memory("VmRSS") }

// ProcessorTime returns the user and system CPU time that the running process has used.
// It works only on Linux.
func (s *Server) ProcessorTime() (time.Duration, error) {
	// In /proc/PID/stat, utime has index 11 among the fields after the command name, and
	// stime follows it. Both count ticks of 10 ms (USER_HZ).
	const userTime, tick = 11, 10 * time.Millisecond
	stat, err := os.ReadFile(s.procDir() + "/stat")
	if err != nil {
		return 0, err
	}
	var user, system time.Duration
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	_, err = fmt.Sscan(fields[userTime]+" "+fields[userTime+1], &user, &system)
	return (user + system) * tick, err
}

func (s *Server) memory(key string) (int64, error) {
	if s.proc == nil {
		return 0, fmt.Errorf("%v is not running", s)
	}
	read := func() (string, error) { return s.ps("rss") }
	if runtime.GOOS == "linux" {
		read = func() (string, error) { return statusField(s.procDir(), key) }
	}
	field, err := read()
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseInt(strings.TrimSuffix(field, " kB"), 10, 64)
	return kib << 10, err
}

// awaitFrozen waits until SIGSTOP has stopped every thread of the process. Before that,
// a thread could still answer a peer.
func (s *Server) awaitFrozen() error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if s.frozen() {
			return nil
		}
	}
	return fmt.Errorf("%v still runs after SIGSTOP", s)
}

func (s *Server) frozen() bool {
	if runtime.GOOS != "linux" {
		state, _ := s.ps("state")
		return strings.HasPrefix(state, "T")
	}
	threads, _ := filepath.Glob(s.procDir() + "/task/*")
	for _, dir := range threads {
		if state, _ := statusField(dir, "State"); !strings.HasPrefix(state, "T") {
			return false
		}
	}
	return len(threads) > 0
}

func (s *Server) procDir() string { return fmt.Sprintf("/proc/%d", s.proc.cmd.Process.Pid) }

func statusField(procDir, key string) (string, error) {
	text, err := os.ReadFile(procDir + "/status")
	if err != nil {
		return "", err
	}
	value, ok := fields(string(text), ":")[key]
	if !ok {
		return "", fmt.Errorf("%s/status has no %s", procDir, key)
	}
	return value, nil
}

func (s *Server) ps(column string) (string, error) {
	out, err := exec.Command("ps", "-o", column+"=", "-p", strconv.Itoa(s.proc.cmd.Process.Pid)).Output()
	return strings.TrimSpace(string(out)), err
}
