//go:build interop

package packaging

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// A container imitates the container image without a container engine. It has the
// image's scripts and environment variables, with the image's directories placed under
// dir.
type container struct {
	dir string
	env []string
}

// newContainer returns a container with the extra environment variables env. It finds
// the zooid binary in the .deb that is unpacked at root. Tests that do not run zooid
// pass an empty root.
func newContainer(t *testing.T, root string, env ...string) container {
	t.Helper()
	c := container{dir: openDir(t)}
	harness.Check(t, os.CopyFS(c.dir+"/bin", os.DirFS(repo+"/packaging/docker")))
	c.env = []string{fmt.Sprintf("PATH=%s/bin:%s/usr/bin:/usr/bin:/bin", c.dir, root), "HOSTNAME=4f2a9c1b7d3e"}
	for _, m := range regexp.MustCompile(`(ZOO_\w+)=(\S+)`).FindAllStringSubmatch(harness.ReadFile(t, repo+"/Dockerfile"), -1) {
		c.env = append(c.env, m[0])
	}
	c.env = append(c.env, env...)
	for i, variable := range c.env {
		if name, path, ok := strings.Cut(variable, "_DIR="); ok {
			c.env[i] = name + "_DIR=" + c.dir + path
			harness.Check(t, os.MkdirAll(c.dir+path, 0o755))
		}
	}
	return c
}

// entrypoint returns a command that runs the image's entrypoint, as "docker run" would.
func (c container) entrypoint(args ...string) *exec.Cmd {
	return c.exec(c.dir+"/bin/docker-entrypoint.sh", args...)
}

// shell returns a command that runs a line of sh with the container's environment, as
// "docker exec" would.
func (c container) shell(line string) *exec.Cmd { return c.exec("sh", "-c", line) }

func (c container) exec(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cmd
}

// wantID runs the entrypoint, and checks that the file myid then holds id.
func (c container) wantID(t *testing.T, id int) {
	t.Helper()
	harness.Run(t, c.entrypoint("true"))
	if got := harness.ReadFile(t, c.dir+"/data/myid"); got != fmt.Sprintln(id) {
		t.Errorf("myid is %q, want %d, with %q", got, id, c.env)
	}
}

func TestVariablesBecomeZooCfgOnce(t *testing.T) {
	t.Parallel()
	const format = "dataDir=/data dataLogDir=/datalog tickTime=%d initLimit=%d syncLimit=%d autopurge.snapRetainCount=%d " +
		"autopurge.purgeInterval=%d maxClientCnxns=%d standaloneEnabled=%t admin.enableServer=%t %s "
	for want, env := range map[string][]string{
		fmt.Sprintf(format, 2000, 5, 2, 3, 0, 60, true, true, "server.1=localhost:2888:3888;2181"): nil,
		fmt.Sprintf(format, 1, 2, 3, 4, 5, 6, false, false, "server.1=a:1:2;3 server.2=b:1:2;3 4lw.commands.whitelist=* x=$(y) z=*"): {
			"ZOO_TICK_TIME=1", "ZOO_INIT_LIMIT=2", "ZOO_SYNC_LIMIT=3", "ZOO_AUTOPURGE_SNAPRETAINCOUNT=4", "ZOO_AUTOPURGE_PURGEINTERVAL=5",
			"ZOO_MAX_CLIENT_CNXNS=6", "ZOO_STANDALONE_ENABLED=false", "ZOO_ADMINSERVER_ENABLED=false", "ZOO_4LW_COMMANDS_WHITELIST=*",
			"ZOO_SERVERS= server.1=a:1:2;3\r\n server.2=b:1:2;3\n", "ZOO_CFG_EXTRA=x=$(y)  z=*",
		},
	} {
		c := newContainer(t, "", env...)
		c.wantID(t, 1)
		c.env = append(c.env, "ZOO_TICK_TIME=77", "ZOO_MY_ID=7")
		c.wantID(t, 1)
		if got := strings.NewReplacer(c.dir, "", "\n", " ").Replace(harness.ReadFile(t, c.dir+"/conf/zoo.cfg")); got != want {
			t.Errorf("zoo.cfg is\n%s\nwant\n%s", got, want)
		}
	}
}

func TestIDComesFromTheHostName(t *testing.T) {
	t.Parallel()
	const servers = "ZOO_SERVERS=server.4=zk-1.peers:1:2 server.5=ZK-10:1:2 server.6=twin.a:1:2 server.7=twin.b:1:2"
	newContainer(t, "", servers, "HOSTNAME=zk-1").wantID(t, 4)
	newContainer(t, "", servers, "HOSTNAME=zk-10.example.com").wantID(t, 5)
	newContainer(t, "", servers, "HOSTNAME=zk-1", "ZOO_MY_ID=9\r\n").wantID(t, 9)
	newContainer(t, "", servers+" server.8=0.0.0.0:1:2").wantID(t, 8)
	newContainer(t, "", "HOSTNAME=zookeeper-2").wantID(t, 1)
	wantFailure(t, newContainer(t, "", servers, "HOSTNAME=zk-2").entrypoint("true"), 2, "0 server lines")
	wantFailure(t, newContainer(t, "", servers, "HOSTNAME=twin").entrypoint("true"), 2, "2 server lines")
	wantFailure(t, newContainer(t, "", "ZOO_MY_ID=one").entrypoint("true"), 2, "ZOO_MY_ID is 'one'")

	mounted := newContainer(t, "", "HOSTNAME=zk-1")
	harness.WriteFile(t, mounted.dir+"/conf/zoo.cfg", "\ufeffdynamicConfigFile = "+mounted.dir+"/members \r\n")
	harness.WriteFile(t, mounted.dir+"/members", "#server.2=zk-1:1:2\r\nserver.1=zk-0:1:2\r\n server.3 = zk-1:1:2\r\n")
	mounted.wantID(t, 3)
}

func TestZOOCFGNamesTheFile(t *testing.T) {
	t.Parallel()
	root := unpack(t)
	c := newContainer(t, root, "ZOOCFG=cluster.cfg", "HOSTNAME=zk-1")
	wantFailure(t, c.entrypoint("true"), 2, "correct ZOOCFG")
	harness.WriteFile(t, c.dir+"/conf/cluster.cfg", "server.1=zk-0:1:2\nserver.2=zk-1:1:2\n")
	c.wantID(t, 2)
	// cluster.cfg lacks dataDir, unlike the zoo.cfg that the entrypoint has written. The
	// error therefore shows that the server reads cluster.cfg.
	wantFailure(t, c.entrypoint("zkServer.sh", "start-foreground"), 2, "cluster.cfg: dataDir is missing")

	scripted := newContainer(t, root)
	harness.WriteFile(t, scripted.dir+"/conf/zookeeper-env.sh", "ZOOCFG=other.cfg\r\n")
	wantFailure(t, scripted.entrypoint("zkServer.sh", "start-foreground"), 2, "conf/other.cfg: cannot be read")
}

func TestEnsembleThroughTheEntrypoint(t *testing.T) {
	t.Parallel()
	harness.Require(t, "nc", "netcat-openbsd")
	root := unpack(t)
	servers := stoppedServers(t, root, 3).Servers
	lines := "ZOO_SERVERS="
	for i, host := range []string{"127.0.0.1", "localhost", "127.0.0.1"} {
		s := servers[i]
		lines += fmt.Sprintf(" server.%d=%s:%d:%d;%s", s.ID, host, s.SparePort(0), s.SparePort(1), s.Addr())
	}
	var containers []container
	for i, id := range []string{"ZOO_MY_ID=1", "HOSTNAME=localhost", "ZOO_MY_ID=1"} {
		containers = append(containers, newContainer(t, root, id, lines, "ZOO_ADMINSERVER_ENABLED=false", "ZOO_CFG_EXTRA=preAllocSize=64"))
		harness.WriteFile(t, containers[i].dir+"/conf/java.env", "JVMFLAGS=-Dzookeeper.4lw.commands.whitelist=ruok,conf\r\n")
	}
	harness.WriteFile(t, containers[2].dir+"/data/myid", "3\n")

	first := containers[0]
	start(t, first.entrypoint("zkServer.sh", "start-foreground"))
	ruok := "echo ruok | nc -w 2 " + strings.Replace(servers[0].Addr(), ":", " ", 1) + " | grep imok"
	harness.Eventually(t, "ruok is answered", func() bool { return first.shell(ruok).Run() == nil })
	wantFailure(t, first.shell("zkServer.sh status"), 1, "Error contacting service")
	for _, c := range containers[1:] {
		start(t, c.entrypoint("zkServer.sh", "start-foreground"))
	}
	harness.Eventually(t, "there is a leader and two followers", func() bool {
		var modes []string
		for _, c := range containers {
			out, err := c.shell("bin/zkServer.sh status").Output()
			if _, mode, _ := strings.Cut(string(out), "Mode: "); err == nil {
				modes = append(modes, mode)
			}
		}
		slices.Sort(modes)
		return slices.Equal(modes, []string{"follower\n", "follower\n", "leader\n"})
	})
	for _, s := range servers {
		conf, err := s.Word("conf")
		harness.Check(t, err)
		harness.WantContains(t, conf, fmt.Sprintf("serverId=%d\n", s.ID), "/datalog/version-2")
	}
	harness.Run(t, first.shell("zooid create --server "+servers[1].Addr()+" /a contained"))
	harness.WantContains(t, harness.Run(t, first.shell("zooid get --server "+servers[1].Addr()+" /a")), "contained")
	if owner := harness.Run(t, first.shell("stat -c %U data/version-2")); owner == "root\n" {
		t.Error("the server runs as root")
	}
}
