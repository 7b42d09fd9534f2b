package cli_test

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func startDev(t *testing.T, port int, args ...string) *process {
	t.Helper()
	return start(t, append([]string{"dev", "--port", strconv.Itoa(port)}, args...)...)
}

// children returns the pid of every server that zooid dev has started so far.
func children(p *process) (pids []int) {
	for _, match := range regexp.MustCompile(`\(pid (\d+)\) (?:re)?started`).FindAllStringSubmatch(p.output(), -1) {
		pid, _ := strconv.Atoi(match[1])
		pids = append(pids, pid)
	}
	return pids
}

// isGone reports whether a process has ended. A zombie counts as ended, because in a
// container there may be no init process to reap it.
func isGone(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Contains(string(stat), ") Z ") || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

func TestDevSurvivesItsLeaderAndLeavesNothing(t *testing.T) {
	port := freePorts(t, 3)
	p := startDev(t, port)
	p.await("Ready")
	p.await(fmt.Sprintf("Connect string: %s,%s,%s\n", loopback(port), loopback(port+1), loopback(port+2)))
	for i := range 3 {
		awaitAnswer(t, port+i, "ruok", "imok")
	}

	leader := p.await(`(?s).*server (\d) \(pid (\d+)\) is leader`)
	pid, _ := strconv.Atoi(leader[2])
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	p.await(`server ` + leader[1] + ` \(pid \d+\) ended \(signal: killed\); restarting it in 5s`)
	p.await(`(?s)Ready.*server [^` + leader[1] + `] \(pid \d+\) is leader`)
	if !testing.Short() {
		again := p.await(`server ` + leader[1] + ` \(pid (\d+)\) restarted`)
		p.await(`\(pid ` + again[1] + `\) is follower`)
	}

	p.signal(syscall.SIGINT)
	p.wantExit(0, "Stopped.")
	for _, pid := range children(p) {
		if !isGone(pid) {
			t.Errorf("process %d is still there", pid)
		}
	}
	if left, _ := os.ReadDir(p.tempDir); len(left) > 0 {
		t.Errorf("temporary files are left: %v", left)
	}
}

func TestKilledDevTakesItsServersAlong(t *testing.T) {
	p := startDev(t, freePorts(t, 3))
	p.await("Ready")
	p.signal(syscall.SIGKILL)
	if len(children(p)) != 3 {
		t.Errorf("the servers are %v", children(p))
	}
	for _, pid := range children(p) {
		eventually(t, "a server to end", func() bool { return isGone(pid) })
	}
}

func TestClosedTerminalLeavesNoData(t *testing.T) {
	// If the test runs under nohup, SIGHUP is ignored, and zooid dev would inherit that.
	// Handling the signal here gives the child the default behaviour.
	handled := make(chan os.Signal, 1)
	signal.Notify(handled, syscall.SIGHUP)
	defer signal.Stop(handled)

	p := startDev(t, freePorts(t, 1), "--servers", "1")
	p.await("Ready")
	p.signal(syscall.SIGHUP)
	p.wantExit(0)
	if left, _ := os.ReadDir(p.tempDir); len(left) > 0 {
		t.Errorf("temporary files are left: %v", left)
	}
}

func TestDevDirKeepsItsEnsemble(t *testing.T) {
	dir, port := filepath.Join(t.TempDir(), `données \ 1`), freePorts(t, 4)
	p := startDev(t, port, "--dir", dir, "--servers", "1", "--observers", "1")
	p.await(`(?s)server 2 \(pid \d+\) is observer.*Ready`)
	awaitAnswer(t, port, "conf", "dataDir="+dir)
	startDev(t, port+2, "--dir", dir).wantExit(3, "in use by another zooid dev")
	p.signal(syscall.SIGTERM)
	p.wantExit(0)

	startDev(t, port, "--dir", dir, "--servers", "3").wantExit(2, "--servers 1 --observers 1")
	startDev(t, port+2, "--dir", dir).await(`(?s)server 2 \(pid \d+\) is observer.*Ready`)
}

func TestDevNamesATakenPort(t *testing.T) {
	port := freePorts(t, 3)
	occupy(t, port+1)
	startDev(t, port).wantExit(1, fmt.Sprintf("client port %d is in use", port+1), "--port")
}

func TestDevEndsWhenAServerCannotStart(t *testing.T) {
	p := startWithEnv(t, []string{"JVMFLAGS=-Dzookeeper.zooid.logFormat=xml"}, "dev", "--port", strconv.Itoa(freePorts(t, 3)))
	p.wantExit(2, "failed to start", "JVMFLAGS: zooid.logFormat")
}

func TestDevRefusesImpossibleNumbers(t *testing.T) {
	port := freePorts(t, 3)
	startDev(t, port, "--servers", "0").wantExit(2, "--servers must be")
	startDev(t, port, "--observers", "300").wantExit(2, "254 or fewer")
	startDev(t, 65535).wantExit(2, "--port must be")
}
