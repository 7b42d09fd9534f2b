package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestCheckGivesAVerdictBesideALiveServer(t *testing.T) {
	dir, port := t.TempDir(), freePorts(t, 1)
	file := writeConfig(t, dir, port, "globalOutstandingLimit=5\nautopurge.purgeInterval=1")
	start(t, "check", file).wantExit(0, "start empty", "Verdict: READY.")
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("it made %v", files)
	}

	start(t, "serve", file)
	awaitAnswer(t, port, "srvr", "Mode: standalone")
	p := start(t, "check", "-Djute.maxbuffer=5000", file)
	p.wantExit(0, "last zxid 0x0, node count 5", "digest 1371985504", "JMX and logback", "Verdict: READY.")
	p.await(`clientPort +"\d+" +\S+zoo.cfg:2\n(?s:.*)tickTime +"3000" +default(?s:.*)Ignored:\n +globalOutstandingLimit`)
	p.await(`jute.maxbuffer +"5000" +command line`)

	start(t, "check", writeConfig(t, dir, port, "oraclePath=x")).wantExit(2, "Refused:", "NOT READY")
	if err := os.WriteFile(filepath.Join(dir, "version-2", "snapshot.5"), []byte("damage\x00\x00\x00\x01/"), 0o600); err != nil {
		t.Fatal(err)
	}
	start(t, "check", file).wantExit(3, "snapshot.5", "NOT READY")
	start(t, "check").wantExit(2, "--pid")
}

func TestCheckFindsWhatWouldKeepAServerFromVoting(t *testing.T) {
	// This address is reserved for documentation. It is only ever bound, and never dialled.
	const elsewhere = "203.0.113.1"
	for name, tc := range map[string]struct {
		settings, file, content, want string
		code                          int
	}{
		"another machine's line":    {settings: "server.1=" + elsewhere + ":1:2", code: 2, want: "cannot bind the address of server.1"},
		"another machine's address": {settings: "clientPortAddress=" + elsewhere, code: 2, want: "cannot open the client port"},
		"audit log":                 {settings: "audit.enable=true\nzooid.auditFile=/dev/null/audit", code: 2, want: "cannot write the audit log"},
		"epoch without data":        {file: "currentEpoch", content: "5", code: 3, want: "the data is damaged"},
		"unreadable epoch":          {file: "acceptedEpoch", content: "x", code: 3, want: "acceptedEpoch"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			err := errors.Join(os.WriteFile(filepath.Join(dir, "myid"), []byte("1"), 0o600), os.Mkdir(filepath.Join(dir, "version-2"), 0o700))
			if tc.file != "" {
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, "version-2", tc.file), []byte(tc.content), 0o600))
			}
			if err != nil {
				t.Fatal(err)
			}
			const members = "initLimit=5\nsyncLimit=2\nserver.1=127.0.0.1:1:2\nserver.2=127.0.0.1:3:4\nserver.3=127.0.0.1:5:6\n"
			start(t, "check", writeConfig(t, dir, freePorts(t, 1), members+tc.settings)).wantExit(tc.code, tc.want, "NOT READY")
			if files, _ := os.ReadDir(filepath.Join(dir, "version-2")); len(files) != min(len(tc.file), 1) {
				t.Errorf("the directory now holds %v", files)
			}
		})
	}
}

func TestCheckTakesTheSwitchesOfAProcess(t *testing.T) {
	file := writeConfig(t, "relative", freePorts(t, 1), "")
	dir := filepath.Dir(file)
	if err := os.WriteFile(filepath.Join(dir, "args"), []byte("# -Dzookeeper.skipACL=yes\n\"-Dzookeeper.4lw.commands.whitelist=stat, ruok\"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const secret = "D/InIHSb7yEEbrWz8b9l71RjZJU="
	// Fake the Java process with a shell that waits for input and has a server's command
	// line.
	java := exec.Command("sh", "-c", "read line", "-Xmx1g", "-Djute.maxbuffer=4194304", "-Dcom.sun.management.jmxremote", "@args",
		"-Dzookeeper.DigestAuthenticationProvider.superDigest=super:"+secret, "org.apache.zookeeper.server.quorum.QuorumPeerMain", "zoo.cfg")
	java.Dir, java.Env = dir, []string{"JAVA_TOOL_OPTIONS=-Djute.maxbuffer=1 -Dzookeeper.forceSync=no"}
	input, err := java.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := java.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = java.Wait() // the shell exits with an error when its input ends
	})

	p := start(t, "check", "--pid", strconv.Itoa(java.Process.Pid))
	p.wantExit(0, "run this in "+dir, "zooid serve -Djute.maxbuffer=4194304 -Dzookeeper.forceSync=no '-Dzookeeper.4lw.commands.whitelist=stat, ruok' "+
		"'-Dzookeeper.DigestAuthenticationProvider.superDigest=********' zoo.cfg\n")
	if strings.Contains(p.output(), secret) {
		t.Error("the secret is shown")
	}
	start(t, "check", "--pid", strconv.Itoa(os.Getpid())).wantExit(1, "not a ZooKeeper server")
}

func TestCheckSaysWhatIsSwitchedOff(t *testing.T) {
	dir, port := t.TempDir(), freePorts(t, 1)
	for _, off := range []string{"", "autopurge.purgeInterval=0", "autopurge.snapRetainCount=5"} {
		start(t, "check", writeConfig(t, dir, port, off)).wantExit(0, "purging is off", "read the warnings", "Hard quotas are not enforced")
	}
	start(t, "check", writeConfig(t, dir, port, "autopurge.purgeInterval=1\nenforceQuota=true")).wantExit(0, "Verdict: READY.", "Hard quotas are enforced")
}
