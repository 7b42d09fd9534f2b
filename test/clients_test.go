//go:build interop

package test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// program returns the path of a client program in testdata. It reads the file, so that
// "go test" discards its cached result when the program changes.
func program(t *testing.T, name string) string {
	path := filepath.Join("testdata", name)
	_, err := os.ReadFile(path)
	harness.Check(t, err)
	return path
}

// runClient runs a client program against a new ensemble, and passes the connect string
// as the last argument. When the program prints "restart", every server is killed and
// started again, and the program then gets a line on its standard input. The program
// passes if it prints "passed" last and exits with code 0.
func runClient(t *testing.T, name string, args ...string) {
	t.Helper()
	servers, _ := harness.Start(t, cluster.Options{
		Voters: cluster.Zooid.Times(3), Switches: []string{reapOften, "-Dzookeeper.extendedTypesEnabled=true"},
	})
	cmd := harness.Command(t, name, append(args, servers.ConnectString())...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdin, err := cmd.StdinPipe()
	harness.Check(t, err)
	stdout, err := cmd.StdoutPipe()
	harness.Check(t, err)
	harness.Check(t, cmd.Start())

	last := ""
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		last = lines.Text()
		t.Log(last)
		if last == "restart" {
			restartAll(t, servers)
			fmt.Fprintln(stdin)
		}
	}
	if err := cmd.Wait(); err != nil || last != "passed" {
		t.Fatalf("%s ended with %v:\n%s", name, err, stderr.Bytes()[max(0, stderr.Len()-8000):])
	}
}

func restartAll(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	for _, s := range c.Servers {
		s.Kill()
	}
	for _, s := range c.Servers {
		harness.Check(t, s.Start())
	}
	harness.AwaitLeader(t, c)
}

func TestKazoo(t *testing.T) {
	t.Parallel()
	harness.Require(t, "/usr/lib/python3/dist-packages/kazoo", "python3-kazoo")
	runClient(t, "/usr/bin/python3", "-u", program(t, "kazoo_client.py"))
}

func TestCurator(t *testing.T) {
	t.Parallel()
	harness.Require(t, "javac", "default-jdk-headless")
	jars := []string{cluster.ApacheJars(t)}
	for _, name := range []string{"curator-recipes", "curator-framework", "curator-client", "guava"} {
		jars = append(jars, "/usr/share/java/"+name+".jar")
		harness.Require(t, jars[len(jars)-1], "libcurator-recipes-java")
	}
	runClient(t, "java", append(cluster.LightJVM(), "-cp", strings.Join(jars, ":"), program(t, "CuratorClient.java"))...)
}

func TestCLibrary(t *testing.T) {
	t.Parallel()
	harness.Require(t, "gcc", "gcc libc6-dev")
	harness.Require(t, "/usr/include/zookeeper/zookeeper.h", "libzookeeper-mt-dev")
	binary := filepath.Join(t.TempDir(), "client")
	harness.Run(t, harness.Command(t, "gcc", "-Wall", "-DTHREADED", "-o", binary, program(t, "client.c"), "-lzookeeper_mt"))
	runClient(t, binary)
}

func TestZkCli(t *testing.T) {
	t.Parallel()
	const zkCli = "/usr/share/zookeeper/bin/zkCli.sh"
	harness.Require(t, zkCli, "zookeeper")
	servers, leader := harness.Start(t, cluster.Options{
		Voters: cluster.Zooid.Times(3), Switches: []string{"-Dzookeeper.extendedTypesEnabled=true"},
	})
	// Each command, and a pattern for what it prints.
	script := [][2]string{
		{"ls /", `\[zookeeper\]`},
		{"create /app hello", `Created /app`},
		{"create /app", `Node already exists: /app`},
		{"get -s /app", `hello\ncZxid = 0x\w+\n(?s:.*?)dataVersion = 0\n(?s:.*?)dataLength = 5`},
		{"set -v 3 /app stale", `version No is not valid : /app`},
		{"set -s -v 0 /app world", `dataVersion = 1`},
		{"create -s /app/job-", `Created /app/job-0000000000`},
		{"create -e /app/mine", `Created /app/mine`},
		{"create /app/mine/child", `Ephemerals cannot have children`},
		{"create -c /app/box", `Created /app/box`},
		{"create -t 3600000 /app/ttl", `Created /app/ttl`},
		{"ls /app", `\[box, job-0000000000, mine, ttl\]`},
		{"getAllChildrenNumber /app", `(?m:^4$)`},
		{"getEphemerals /app", `\[/app/mine\]`},
		{"delete /app", `Node not empty: /app`},
		{"create /app/secret s3cret digest:" + userDigest + ":cdrwa", `Created /app/secret`},
		{"get /app/secret", `Insufficient permission : /app/secret`},
		{"addauth digest " + userSecret, ``},
		{"get /app/secret", `s3cret`},
		{"whoami", `digest: u`},
		{"setAcl /app/secret auth::r,ip:127.0.0.1:a", ``},
		{"getAcl /app/secret", `'digest,'u:\S+\n: r\n'ip,'127.0.0.1\n: a`},
		{"setquota -n 100 /app", ``},
		{"listquota /app", `count=100(?s:.*?)count=6,bytes=11`},
		{"config", `server.3=127.0.0.1:\d+:\d+:participant\nversion=`},
		{"sync /app", `Sync is OK`},
		{"create /gone", `Created /gone`},
		{"create /gone/too", `Created /gone/too`},
		{"deleteall /gone", ``},
		{"stat /gone", `Node does not exist: /gone`},
		{"quit", ``},
	}
	var input strings.Builder
	for _, line := range script {
		fmt.Fprintln(&input, line[0])
	}
	cmd := harness.Command(t, zkCli, "-server", servers.VotersBut(leader)[0].Addr())
	cmd.Env = append(cmd.Environ(), "CLIENT_JVMFLAGS="+strings.Join(cluster.LightJVM(), " "))
	cmd.Stdin = strings.NewReader(input.String())
	out, err := cmd.CombinedOutput()
	// zkCli.sh exits with the status of the last command before quit, and that command is
	// meant to fail.
	if cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("zkCli.sh ended with %v:\n%s", err, out)
	}
	rest := out
	for _, line := range script {
		match := regexp.MustCompile(line[1]).FindIndex(rest)
		if match == nil {
			t.Fatalf("%q did not print %q:\n%s", line[0], line[1], out)
		}
		rest = rest[match[1]:]
	}

	nodes := wantOneTree(t, servers.Servers)
	if _, alive := nodes["/app/mine"]; alive || nodes["/app"].Data != "world" {
		t.Errorf("after quit, /app has %v; the ephemeral lives: %t", nodes["/app"], alive)
	}
}
