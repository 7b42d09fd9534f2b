package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Server is one member of a cluster: its id, its ports and its directory. These stay
// the same while the server's process is stopped and started.
type Server struct {
	ID       int
	Observer bool

	cluster *Cluster
	ports   ports
	kind    Kind
	binary  string
	changed map[string]string
	proc    *process // nil while stopped
	crashed error    // the first unexpected exit of a process
}

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	paused bool
}

func (s *Server) String() string { return fmt.Sprintf("server %d (%s, %s)", s.ID, s.kind, s.Addr()) }

// Addr returns the address for clients.
func (s *Server) Addr() string { return fmt.Sprintf("%s:%d", loopback, s.ports.client) }

// PeerAddrs returns the addresses that the server binds for other servers.
func (s *Server) PeerAddrs() (quorum, election string) {
	return fmt.Sprintf("%s:%d", loopback, s.ports.quorum), fmt.Sprintf("%s:%d", loopback, s.ports.election)
}

// Kind returns the implementation, zooid or Apache, that the server was last started as.
func (s *Server) Kind() Kind { return s.kind }

// Pid returns the id of the running process, or 0 if the server is stopped.
func (s *Server) Pid() int {
	if s.proc == nil {
		return 0
	}
	return s.proc.cmd.Process.Pid
}

// DataDir returns the dataDir of zoo.cfg.
func (s *Server) DataDir() string { return s.path("data") }

// LogDir returns the dataLogDir of zoo.cfg. Without Options.SeparateLogDir, that is DataDir.
func (s *Server) LogDir() string {
	if s.cluster.opts.SeparateLogDir {
		return s.path("datalog")
	}
	return s.DataDir()
}

// Files returns the paths of the server's data files whose names match pattern.
func (s *Server) Files(pattern string) (paths []string) {
	for _, dir := range slices.Compact([]string{s.DataDir(), s.LogDir()}) {
		matches, _ := filepath.Glob(filepath.Join(dir, "version-2", pattern)) // Glob fails only for a malformed pattern.
		paths = append(paths, matches...)
	}
	return paths
}

// NewestSnapshot returns the highest zxid in the name of an uncompressed snapshot, or 0.
func (s *Server) NewestSnapshot() (newest int64) {
	for _, path := range s.Files("snapshot.*") {
		if zxid, err := strconv.ParseInt(strings.TrimPrefix(filepath.Ext(path), "."), 16, 64); err == nil {
			newest = max(newest, zxid)
		}
	}
	return newest
}

// Binary returns the path of the zooid that the server runs.
func (s *Server) Binary() string { return s.binary }

// UseBinary makes the server run another zooid, from its next start on.
func (s *Server) UseBinary(path string) { s.binary = path }

func (s *Server) path(name string) string {
	return filepath.Join(s.cluster.janitor.dir, strconv.Itoa(s.ID), name)
}

// Log returns all that the server's processes have printed.
func (s *Server) Log() string {
	text, err := os.ReadFile(s.path("log"))
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// startMark begins the output of each process in a server's log.
const startMark = "=== starting"

// LatestLog returns what the server's latest process has printed.
func (s *Server) LatestLog() string {
	log := s.Log()
	return log[max(0, strings.LastIndex(log, startMark)):]
}

// Start launches a stopped server as the same kind as before. It does not wait until the
// server serves.
func (s *Server) Start() error { return s.StartAs(s.kind) }

// StartAs launches a stopped server as the given kind. It does not wait until the server
// serves.
func (s *Server) StartAs(kind Kind) error {
	if s.proc != nil {
		return fmt.Errorf("%v is already running", s)
	}
	s.kind = kind
	if s.cluster.opts.apacheOnly {
		s.kind = Apache
	}
	cmd, err := s.command()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Fprintln(log, startMark, s)
	cmd.Stdout, cmd.Stderr, cmd.Dir = log, log, s.path("")
	// zooid reads -D switches from these two variables, so clear any values that the test
	// process has inherited.
	cmd.Env = append(os.Environ(), "JVMFLAGS=", "SERVER_JVMFLAGS=")
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%v: %w", s, err)
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	s.proc = p
	s.cluster.janitor.adopt(cmd.Process.Pid)
	go func() {
		_ = cmd.Wait() // The exit status is read from ProcessState.
		s.cluster.janitor.forget(cmd.Process.Pid)
		close(p.exited)
	}()
	return nil
}

func (s *Server) command() (*exec.Cmd, error) {
	opts, cfg := &s.cluster.opts, s.path("zoo.cfg")
	if s.kind == Apache {
		return cmp.Or(opts.Apache, TestedApache()).command(slices.Concat(opts.JVMFlags, opts.Switches), cfg)
	}
	if s.binary == "" {
		return nil, errors.New("a zooid server needs Options.Binary")
	}
	return exec.Command(s.binary, slices.Concat([]string{"serve"}, opts.Switches, []string{cfg})...), nil
}

// Kill ends the process with SIGKILL and waits for it. It does nothing if the server is
// stopped.
func (s *Server) Kill() {
	if s.proc == nil {
		return
	}
	s.crashed = s.crash()
	_ = s.proc.cmd.Process.Kill() // Kill fails only if the process has already ended.
	<-s.proc.exited
	s.proc = nil
}

// Stop ends the process with SIGTERM and waits for it. An unclean exit is an error.
func (s *Server) Stop() error {
	if err := s.signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-s.proc.exited:
	case <-time.After(patience):
		s.Kill()
		return fmt.Errorf("%v ignored SIGTERM for %v", s, patience)
	}
	state := s.proc.cmd.ProcessState
	s.proc = nil
	const jvmTerminated = 128 + int(syscall.SIGTERM)
	if state.Success() || s.kind == Apache && state.ExitCode() == jvmTerminated {
		return nil
	}
	return fmt.Errorf("%v after SIGTERM: %v", s, state)
}

// Exited reports whether the process has ended by itself, and with which exit code. It
// is for tests that expect the exit, so the server then counts as stopped and not as
// crashed.
func (s *Server) Exited() (code int, exited bool) {
	if s.proc == nil {
		return 0, false
	}
	select {
	case <-s.proc.exited:
		code, s.proc = s.proc.cmd.ProcessState.ExitCode(), nil
		return code, true
	default:
		return 0, false
	}
}

// Pause freezes the process with SIGSTOP. Its sockets stay open.
func (s *Server) Pause() error {
	if err := s.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	s.proc.paused = true
	return s.awaitFrozen()
}

// Resume undoes Pause.
func (s *Server) Resume() error {
	if err := s.signal(syscall.SIGCONT); err != nil {
		return err
	}
	s.proc.paused = false
	return nil
}

func (s *Server) signal(sig syscall.Signal) error {
	if s.proc == nil {
		return fmt.Errorf("%v is not running", s)
	}
	if err := s.proc.cmd.Process.Signal(sig); err != nil {
		return fmt.Errorf("%v: %w", s, err)
	}
	return nil
}

func (s *Server) crash() error {
	if s.crashed != nil || s.proc == nil {
		return s.crashed
	}
	select {
	case <-s.proc.exited:
		return fmt.Errorf("%v ended by itself: %v", s, s.proc.cmd.ProcessState)
	default:
		return nil
	}
}
