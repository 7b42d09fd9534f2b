package cli_test

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/cli"
)

// asZooid names an environment variable. When it is set, the test binary runs as the zooid
// command and not as the tests.
const asZooid = "ZOOID_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asZooid) != "" {
		os.Exit(cli.Main())
	}
	os.Exit(m.Run())
}

// A process is a running zooid command.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	outFile string
	tempDir string // the process's TMPDIR
	done    chan struct{}
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	return startWithEnv(t, nil, args...)
}

func startWithEnv(t *testing.T, env []string, args ...string) *process {
	t.Helper()
	return startWithStderr(t, nil, env, args...)
}

// startWithStderr starts zooid with its standard error going to the given file. If that file
// is nil, standard error goes to the same file as standard output.
func startWithStderr(t *testing.T, stderr *os.File, env []string, args ...string) *process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, args...)
	cmd.Dir = t.TempDir()
	return launch(t, cmd, stderr, env)
}

// launch starts cmd, and stops it when the test ends.
func launch(t *testing.T, cmd *exec.Cmd, stderr *os.File, env []string) *process {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	p := &process{t: t, cmd: cmd, outFile: out.Name(), tempDir: t.TempDir(), done: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), asZooid+"=1", "TMPDIR="+p.tempDir, "JVMFLAGS=", "SERVER_JVMFLAGS=", "ZOOCFG=", "ZOOCFGDIR=", "GORACE=atexit_sleep_ms=0")
	p.cmd.Env = append(p.cmd.Env, env...)
	p.cmd.Stdout, p.cmd.Stderr = out, cmp.Or(stderr, out)
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // wantExit gets the exit code from ProcessState
		close(p.done)
	}()
	t.Cleanup(func() {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails if the process has already ended
		kill := time.AfterFunc(waitTimeout, func() { _ = p.cmd.Process.Kill() })
		<-p.done
		kill.Stop()
		if t.Failed() {
			t.Logf("%q printed:\n%s", cmd.Args, p.output())
		}
	})
	return p
}

func (p *process) output() string {
	data, _ := os.ReadFile(p.outFile)
	return string(data)
}

// await waits for output that matches pattern, and returns the submatches.
func (p *process) await(pattern string) (match []string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	eventually(p.t, "output like "+pattern, func() bool {
		match = re.FindStringSubmatch(p.output())
		return match != nil
	})
	return match
}

func (p *process) signal(sig syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Fatal(err)
	}
}

// wantExit waits for the process to end, and checks that it exited with the given code and
// printed each of the given texts.
func (p *process) wantExit(code int, texts ...string) {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(waitTimeout):
		p.t.Fatal("the process did not end")
	}
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Errorf("exit code %d, want %d", got, code)
	}
	for _, text := range texts {
		if !strings.Contains(p.output(), text) {
			p.t.Errorf("the output lacks %q", text)
		}
	}
}

const waitTimeout = 30 * time.Second

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	tick, timeout := time.NewTicker(10*time.Millisecond), time.After(waitTimeout)
	defer tick.Stop()
	for !holds() {
		select {
		case <-tick.C:
		case <-timeout:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func isFree(port int) bool {
	l, err := net.Listen("tcp", loopback(port))
	return err == nil && l.Close() == nil
}

// freePorts returns the first of n consecutive free ports. They lie below the ephemeral port
// range, and below the range that zooid dev uses for peer ports.
func freePorts(t *testing.T, n int) (first int) {
	t.Helper()
	eventually(t, "free ports", func() bool {
		first = 12000 + rand.IntN(7000)
		for i := range n {
			if !isFree(first + i) {
				return false
			}
		}
		return true
	})
	return first
}

// ask returns the reply to a four-letter word, or "" if there is none.
func ask(port int, word string) string {
	conn, err := net.Dial("tcp", loopback(port))
	if err != nil {
		return ""
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(waitTimeout))
	_, _ = io.WriteString(conn, word)
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

func awaitAnswer(t *testing.T, port int, word, want string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%q in the answer to %s", want, word), func() bool { return strings.Contains(ask(port, word), want) })
}
