//go:build interop

package test

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// A runbook runs the shell blocks of docs/migrating.md, unchanged.
type runbook struct {
	t       *testing.T
	servers *cluster.Cluster
	bin     string
	pids    map[*cluster.Server]int
}

// run runs a block of commands for one server, and returns the output. A process that
// the block leaves in the background is recorded as that server's process.
func (r *runbook) run(block string, s *cluster.Server, cfg string) string {
	r.t.Helper()
	output, err := os.Create(filepath.Join(r.t.TempDir(), "log"))
	harness.Check(r.t, err)
	defer output.Close()
	// The final "wait" keeps sh running, so that sh reaps the background process when that
	// ends.
	sh := exec.Command("sh", "-e", "-c", block+"echo \"background=$!.\"; wait")
	sh.Env = append(os.Environ(), "PATH="+r.bin+":"+os.Getenv("PATH"), "SERVERS="+r.servers.ConnectString(),
		"CFG="+cfg, fmt.Sprint("PID=", r.pids[s]))
	sh.Stdout, sh.Stderr, sh.SysProcAttr = output, output, &syscall.SysProcAttr{Setpgid: true}
	harness.Check(r.t, sh.Start())
	ended := make(chan struct{})
	go func() {
		_ = sh.Wait() // The loop below detects a failure from the output.
		close(ended)
	}()
	r.t.Cleanup(func() {
		select {
		case <-ended:
		default:
			_ = syscall.Kill(-sh.Process.Pid, syscall.SIGKILL)
			<-ended
		}
	})
	for over := false; ; {
		out, _ := os.ReadFile(output.Name())
		if m := regexp.MustCompile(`background=(\d*)\.`).FindSubmatch(out); m != nil {
			if pid, err := strconv.Atoi(string(m[1])); err == nil {
				r.pids[s] = pid
			}
			return string(out)
		} else if over {
			r.t.Fatalf("%s\nfailed:\n%s", block, out)
		}
		select {
		case <-ended:
			over = true
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// roll runs a block for each server, with the leader last, and checks that all servers
// are then of the kind wantKind.
func (r *runbook) roll(block, wantKind string) {
	r.t.Helper()
	status := []string{"status", "--server", r.servers.ConnectString(), "--wait"}
	leader := regexp.MustCompile(`(\S+) +leader`).FindStringSubmatch(harness.Zooid(r.t, r.servers, status, 0))[1]
	for _, last := range []bool{false, true} {
		for _, s := range r.servers.Servers {
			if (s.Addr() == leader) == last {
				r.run(block, s, s.ConfigFile())
			}
		}
	}
	if out := harness.Zooid(r.t, r.servers, status, 0); strings.Count(out, " "+wantKind+" ") != 3 {
		r.t.Fatalf("not all are %s:\n%s", wantKind, out)
	}
}

func TestMigrationRunbook(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/migrating.md")
	harness.Check(t, err)
	var blocks []string
	for _, m := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, m[1])
	}
	if len(blocks) != 4 {
		t.Fatalf("the page has %d blocks of commands", len(blocks))
	}

	// The cluster supplies only the directories and the ports. Its own processes are
	// killed, and the servers are started by shell commands.
	servers := cluster.ForTest(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: map[string]string{"4lw.commands.whitelist": "srvr"}})
	r := &runbook{t: t, servers: servers, bin: t.TempDir(), pids: map[*cluster.Server]int{}}
	harness.Check(t, os.Symlink(servers.Binary(), filepath.Join(r.bin, "zooid")))
	// Use a substitute for zkServer.sh, because Debian's script writes to system
	// directories.
	launcher := fmt.Sprintf("#!/bin/sh\nexec java %s -Djute.maxbuffer=2000000 -cp %s org.apache.zookeeper.server.quorum.QuorumPeerMain \"$2\"\n",
		strings.Join(cluster.LightJVM(), " "), cluster.ApacheJars(t))
	harness.Check(t, os.WriteFile(filepath.Join(r.bin, "zkServer.sh"), []byte(launcher), 0o755))
	for _, s := range servers.Servers {
		s.Kill()
	}
	for _, s := range servers.Servers {
		harness.Wipe(t, s)
		r.run("zkServer.sh start-foreground $CFG &\n", s, s.ConfigFile())
	}
	harness.Zooid(t, servers, []string{"status", "--server", servers.ConnectString(), "--wait"}, 0, "apache", string(cluster.TestedApache()))
	app, _, err := zk.Connect(servers.Addrs(), time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
	harness.Check(t, err)
	defer app.Close()
	_, err = app.Create("/lock", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
	harness.Check(t, err)
	session := app.SessionID()

	first := servers.Servers[0]
	if out := r.run(blocks[0], first, ""); !strings.Contains(out, "zooid serve -Djute.maxbuffer=2000000 "+first.ConfigFile()) {
		t.Fatalf("check printed:\n%s", out)
	}

	spare := cluster.ForTest(t, cluster.Options{Voters: cluster.Zooid.Times(2)})
	observer := spare.Servers[0]
	spare.Servers[1].Kill()
	observer.Kill()
	r.run(blocks[1], observer, observerConfig(t, first, observer))
	harness.Eventually(t, "the observer serves", func() bool {
		status, _ := observer.Status()
		return status.Mode == cluster.Observer
	})
	if !harness.Connect(t, observer).Has("/lock") {
		t.Error("the observer lacks the node")
	}

	r.roll(blocks[2], "zooid")
	r.roll(blocks[3], "apache")
	harness.Eventually(t, "the client still holds its lock", func() bool {
		held, stat, err := app.Exists("/lock")
		return err == nil && held && stat.EphemeralOwner == session && app.SessionID() == session
	})
}

// observerConfig writes a zoo.cfg for a new observer with id 9, and returns its path. The file
// is based on the zoo.cfg of the server `member`. The observer uses the ports of the server
// `spare`.
func observerConfig(t *testing.T, member, spare *cluster.Server) string {
	t.Helper()
	text, err := os.ReadFile(member.ConfigFile())
	harness.Check(t, err)
	own, err := os.ReadFile(spare.ConfigFile())
	harness.Check(t, err)
	ports := regexp.MustCompile(`server.1=(.*):participant`).FindSubmatch(own)[1]
	dir := t.TempDir()
	text = fmt.Appendf(text, "server.9=%s:observer\ndataDir=%s\nclientPort=%s\n", ports, dir, strings.TrimPrefix(spare.Addr(), "127.0.0.1:"))
	harness.Check(t, os.WriteFile(filepath.Join(dir, "myid"), []byte("9\n"), 0o644))
	harness.Check(t, os.WriteFile(filepath.Join(dir, "zoo.cfg"), text, 0o644))
	return filepath.Join(dir, "zoo.cfg")
}
