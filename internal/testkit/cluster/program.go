package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// A Program is a directory and a loopback port for a process that is not a server, such
// as an application that uses the ensemble. The program can be started many times, with
// one process at a time. No process outlives Close, or the death of the process that
// called NewProgram. Its methods are safe for concurrent use.
type Program struct {
	name    string
	ports   ports
	janitor *janitor

	mu   sync.Mutex
	proc *process // nil while stopped
}

// NewProgram claims a directory and a port, and starts nothing.
func NewProgram(name string) (*Program, error) {
	claimed, err := claimPorts()
	if err != nil {
		return nil, err
	}
	j, err := newJanitor()
	if err != nil {
		claimed.release()
		return nil, err
	}
	return &Program{name: name, ports: claimed, janitor: j}, nil
}

func (p *Program) String() string { return fmt.Sprintf("%s (%s)", p.name, p.Addr()) }

// Dir returns the working directory of the program's processes.
func (p *Program) Dir() string { return p.janitor.dir }

// Port returns a port that is reserved for the program.
func (p *Program) Port() int { return p.ports.client }

// Addr returns the loopback address with the program's port.
func (p *Program) Addr() string { return fmt.Sprintf("%s:%d", loopback, p.Port()) }

func (p *Program) logFile() string { return filepath.Join(p.Dir(), "output") }

// Log returns all that the program's processes have printed.
func (p *Program) Log() string {
	text, err := os.ReadFile(p.logFile())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Start launches a command in the program's directory, and returns without waiting for
// the command to end.
func (p *Program) Start(command string, args ...string) error {
	_, err := p.launch(exec.Command(command, args...))
	return err
}

// Run runs a command in the program's directory, and waits for it to end. If the command
// fails, the error includes the program's output.
func (p *Program) Run(command string, args ...string) error {
	proc, err := p.launch(exec.Command(command, args...))
	if err != nil {
		return err
	}
	defer p.Kill()
	<-proc.exited
	if state := proc.cmd.ProcessState; !state.Success() {
		return fmt.Errorf("%s: %v\n%s", command, state, p.Log())
	}
	return nil
}

func (p *Program) launch(cmd *exec.Cmd) (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.proc != nil {
		return nil, fmt.Errorf("%v is already running", p)
	}
	log, err := os.OpenFile(p.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	fmt.Fprintln(log, startMark, p)
	cmd.Stdout, cmd.Stderr, cmd.Dir = log, log, p.Dir()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%v: %w", p, err)
	}
	p.proc = p.janitor.watch(cmd)
	return p.proc, nil
}

// watch registers a started command with the janitor, and unregisters it when the
// command ends.
func (j *janitor) watch(cmd *exec.Cmd) *process {
	proc := &process{cmd: cmd, exited: make(chan struct{})}
	j.adopt(cmd.Process.Pid)
	go func() {
		defer close(proc.exited)
		defer j.forget(cmd.Process.Pid)
		_ = cmd.Wait() // The exit status is read from ProcessState.
	}()
	return proc
}

// Kill ends the process with SIGKILL and waits for it. It does nothing if the program is
// stopped.
func (p *Program) Kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.proc != nil {
		_ = p.proc.cmd.Process.Kill() // Kill fails only if the process has already ended.
		<-p.proc.exited
		p.proc = nil
	}
}

// Crash returns an error if the latest process has ended by itself, without a call of Kill.
func (p *Program) Crash() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.proc == nil {
		return nil
	}
	select {
	case <-p.proc.exited:
		return fmt.Errorf("%v ended by itself: %v", p, p.proc.cmd.ProcessState)
	default:
		return nil
	}
}

// Close kills the process and removes the directory.
func (p *Program) Close() {
	p.Kill()
	p.ports.release()
	p.janitor.close()
}
