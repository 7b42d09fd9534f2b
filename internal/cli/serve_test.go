package cli_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zooid/zooid/internal/config"
)

// writeConfig writes a zoo.cfg and returns its path. The text in the parameter `more` starts
// at line 4 of the file.
func writeConfig(t *testing.T, dataDir string, port int, more string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "zoo.cfg")
	text := fmt.Sprintf("dataDir=%s\nclientPort=%d\nclientPortAddress=127.0.0.1\n%s\nadmin.enableServer=false\n", config.EscapeValue(dataDir), port, more)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestServeAnswersUntilSIGTERM(t *testing.T) {
	port := freePorts(t, 1)
	p := start(t, "serve", writeConfig(t, t.TempDir(), port, "4lw.commands.whitelist=ruok\nticktime=2000"))
	awaitAnswer(t, port, "ruok", "imok")
	awaitAnswer(t, port, "srvr", "Mode: standalone")
	p.signal(syscall.SIGTERM)
	p.wantExit(0, "did you mean tickTime?", "zoo.cfg:5")
}

func TestReadOnlyModeAllowsIsroOnAStandaloneServerToo(t *testing.T) {
	port := freePorts(t, 1)
	start(t, "serve", writeConfig(t, t.TempDir(), port, ""), "-Dreadonlymode.enabled=true")
	awaitAnswer(t, port, "srvr", "Mode: standalone")
	awaitAnswer(t, port, "isro", "rw")
}

func TestServeTakesSwitches(t *testing.T) {
	const allow = "-Dzookeeper.4lw.commands.whitelist="
	options := filepath.Join(t.TempDir(), "options")
	if err := os.WriteFile(options, []byte("\ufeff# a comment\r"+allow+"ruok\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct{ env, args []string }{
		"SERVER_JVMFLAGS":   {env: []string{"SERVER_JVMFLAGS=-Xmx1g " + allow + "ruok"}},
		"JVMFLAGS":          {env: []string{"SERVER_JVMFLAGS=" + allow + "stat", "JVMFLAGS=" + allow + "ruok"}},
		"JAVA_TOOL_OPTIONS": {env: []string{`JAVA_TOOL_OPTIONS=-Xmx1g "` + allow + `stat, ruok"`}},
		"JDK_JAVA_OPTIONS":  {env: []string{"JAVA_TOOL_OPTIONS=" + allow + "stat", "JDK_JAVA_OPTIONS=@" + options}},
		"_JAVA_OPTIONS":     {env: []string{"_JAVA_OPTIONS=" + allow + "ruok"}, args: []string{allow + "stat"}},
		"file of options":   {env: []string{"JVMFLAGS=-XX:VMOptionsFile=" + options}},
		"argument":          {env: []string{"JVMFLAGS=" + allow + "stat"}, args: []string{allow + "mntr,ruok"}},
	} {
		t.Run(name, func(t *testing.T) {
			port := freePorts(t, 1)
			startWithEnv(t, tc.env, append([]string{"serve", writeConfig(t, t.TempDir(), port, "")}, tc.args...)...)
			awaitAnswer(t, port, "ruok", "imok")
		})
	}
}

func TestBadConfigurationExits2(t *testing.T) {
	file := writeConfig(t, t.TempDir(), freePorts(t, 1), "tickTime=soon\noraclePath=/o")
	start(t, "serve", file).wantExit(2, file+":4: tickTime", file+":5: oraclePath")
	start(t, "serve", "").wantExit(2, "is empty")
	startWithEnv(t, []string{"ZOOCFG=cluster.cfg"}, "serve").wantExit(2, "no zoo.cfg was named")
	startWithEnv(t, []string{"JDK_JAVA_OPTIONS=@absent"}, "serve", file).wantExit(2, `JDK_JAVA_OPTIONS: the file of options "absent"`)

	p := start(t, "serve", "absent\x1b[2J.cfg")
	p.wantExit(2, "cannot be read")
	if strings.Contains(p.output(), "\x1b") {
		t.Error("an escape sequence reached the terminal")
	}
}

func TestSecondServerOnADirectoryExits3(t *testing.T) {
	dir, port := t.TempDir(), freePorts(t, 2)
	start(t, "serve", writeConfig(t, dir, port, ""))
	awaitAnswer(t, port, "srvr", "Mode: standalone")
	start(t, "serve", writeConfig(t, dir, port+1, "")).wantExit(3, dir)
	awaitAnswer(t, port, "srvr", "Mode: standalone")
}

func occupy(t *testing.T, port int) {
	t.Helper()
	l, err := net.Listen("tcp", loopback(port))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
}

func TestServeOnATakenPortExits1(t *testing.T) {
	port := freePorts(t, 1)
	occupy(t, port)
	dir := t.TempDir()
	start(t, "serve", writeConfig(t, dir, port, "")).wantExit(1, fmt.Sprint(port))
	// The directory must stay untouched, because the port's owner could be an Apache server
	// that is using the same directory.
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 {
		t.Errorf("the data directory holds %v, %v", files, err)
	}
}

func TestVersion(t *testing.T) {
	start(t, "version").wantExit(0, "zooid 0.", "3.9.5-zooid-")
}

func TestBadCommandLineExits2(t *testing.T) {
	start(t, "srve").wantExit(2, "serve", "zooid --help")
	start(t, "serve", "a", "b").wantExit(2, "zooid serve --help")
	start(t, "dev", "--servers", "many").wantExit(2, "zooid dev --help")
}
