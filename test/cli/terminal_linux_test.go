package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// A terminal is a pseudo-terminal with one zooid command running on it.
type terminal struct {
	running
	keys *os.File
	seen string
}

func (u user) onTerminal(args ...string) *terminal {
	fd := harness.Must(unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOCTTY, 0))
	harness.Check(u.t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	harness.Check(u.t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 120}))
	tty := harness.Must(os.OpenFile(fmt.Sprint("/dev/pts/", harness.Must(unix.IoctlGetInt(fd, unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))
	defer tty.Close()
	keys := os.NewFile(uintptr(fd), "terminal")
	harness.Check(u.t, keys.SetDeadline(time.Now().Add(30*time.Second)))
	cmd := u.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	harness.Check(u.t, cmd.Start())
	u.t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait(); keys.Close() })
	return &terminal{running: running{Cmd: cmd, t: u.t}, keys: keys}
}

// The method shows types the given keys on the terminal, and waits until the command prints
// the given text.
func (term *terminal) shows(keys, text string) {
	term.t.Helper()
	harness.Must(term.keys.WriteString(keys))
	for buf := make([]byte, 4096); !strings.Contains(term.seen, text); {
		n, err := term.keys.Read(buf)
		term.seen += string(buf[:n])
		if err != nil {
			term.t.Fatalf("no %q in %q: %v", text, term.seen, err)
		}
		if strings.Contains(string(buf[:n]), "\x1b[6n") { // Answer the query for the cursor's position, as a real terminal would.
			harness.Must(term.keys.WriteString("\x1b[1;1R"))
		}
	}
	_, term.seen, _ = strings.Cut(term.seen, text)
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	u := standalone(t).with("HOME="+home, "TERM=xterm")
	u.feed("a\x1b[2J\xff\u009b").ok("create -p /app/long\u202ename -")
	u.ok("create /app/setting on")
	u.onTerminal("get", "/app/long\u202ename").shows("", `a\u001b[2J\xff\u009b`+"\r\n")
	u.onTerminal("ls", "/app").shows("", `long\u202ename`)
	u.onTerminal("export", "/app").shows("", `long\u202ename`)

	lock := u.onTerminal("lock", "/l", "--", "sh", "-c", "read word; echo got $word")
	lock.shows("this\n", "got this")
	lock.exits(0)

	shell := u.onTerminal("shell")
	shell.shows("", "(CONNECTED) 0]")
	shell.shows("get -w /ap\t", "/app")
	shell.shows("/se\t", "/app/setting")
	shell.shows("\r", "on\r\n")
	shell.shows("", " 1]")
	u.ok("set /app/setting off")
	shell.shows("", "type:NodeDataChanged path:/app/setting")
	shell.shows("\x1b[A\r", "off\r\n")
	shell.shows("", " 2]")
	shell.shows("addauth digest u:s3cret\r", " 3]")
	shell.shows("quit\r", "quit")
	shell.exits(0)
	file := filepath.Join(home, ".zooid_history")
	if history := string(harness.Must(os.ReadFile(file))); !strings.Contains(history, "/app/setting") || strings.Contains(history, "s3cret") || harness.Must(os.Stat(file)).Mode() != 0o600 {
		t.Errorf("the history is %q, or others can read it", history)
	}
}
