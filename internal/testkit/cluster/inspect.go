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

// PeakMemory returns the most resident memory, in bytes, that the running
// process has had. Only Linux keeps the peak; elsewhere it is the present size.
func (s *Server) PeakMemory() (int64, error) { return s.memory("VmHWM") }

// Memory returns the running process's resident memory, in bytes.
func (s *Server) Memory() (int64, error) { return s.memory("VmRSS") }

// ProcessorTime returns what the running process has used, in the kernel too. It needs Linux.
func (s *Server) ProcessorTime() (time.Duration, error) {
	const userTime, tick = 11, 10 * time.Millisecond // the field after the name; USER_HZ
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

// awaitFrozen waits for a SIGSTOP to take hold. Until it has reached every
// thread, one of them could still answer a peer.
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
