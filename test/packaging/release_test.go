//go:build interop

package packaging

import (
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/version"
)

func TestArchiveHasAStaticBinaryAndEveryLicence(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.Run(t, exec.Command("tar", "-C", dir, "--strip-components=1", "-xf", released(t, ".tar.gz")))
	sums := exec.Command("sha256sum", "--check", "SHA256SUMS")
	sums.Dir = dist
	harness.WantContains(t, harness.Run(t, sums), "-linux-"+runtime.GOARCH+".tar.gz: OK", runtime.GOARCH+".deb: OK")
	harness.WantContains(t, harness.Run(t, exec.Command(dir+"/zooid", "version")), "zooid "+version.Zooid+" ")

	binary, err := elf.Open(dir + "/zooid")
	harness.Check(t, err)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the binary needs a dynamic linker")
	}
	info, err := buildinfo.ReadFile(dir + "/zooid")
	harness.Check(t, err)
	licences := harness.ReadFile(t, dir+"/THIRD-PARTY-LICENSES")
	harness.WantContains(t, licences, "The Go Authors")
	for _, module := range info.Deps {
		harness.WantContains(t, licences, module.Path+"@"+module.Version)
	}
	harness.WantContains(t, harness.ReadFile(t, dir+"/LICENSE"), "Apache License")
	wantMonitoringFiles(t, dir+"/monitoring")
	wantFailure(t, exec.Command(repo+"/packaging/build", "-o", dir, "windows/amd64"), 2, "usage:")
}

func wantMonitoringFiles(t *testing.T, dir string) {
	t.Helper()
	for name, source := range map[string]string{"alerts.yaml": "prometheus", "prometheus.yaml": "prometheus", "dashboard.json": "grafana"} {
		if harness.ReadFile(t, dir+"/"+name) != harness.ReadFile(t, repo+"/packaging/"+source+"/"+name) {
			t.Errorf("%s differs from its source", name)
		}
	}
}

func TestDebSharesNoFileWithApacheAndStartsNothing(t *testing.T) {
	t.Parallel()
	deb, root := released(t, ".deb"), unpack(t)
	harness.Run(t, exec.Command("dpkg-deb", "--control", deb, root+"/DEBIAN"))
	harness.WantContains(t, harness.ReadFile(t, root+"/DEBIAN/control"), "Version: "+version.Zooid+"\n", "Architecture: "+runtime.GOARCH+"\n")
	apache := harness.Run(t, exec.Command("dpkg", "--listfiles", "zookeeper"))
	for line := range strings.Lines(harness.ReadFile(t, root+"/DEBIAN/md5sums")) {
		if file := "/" + strings.Fields(line)[1]; strings.Contains(apache, file+"\n") {
			t.Errorf("both packages have %s", file)
		}
	}
	for _, file := range []string{"bash-completion/completions/zooid", "zsh/vendor-completions/_zooid", "fish/vendor_completions.d/zooid.fish"} {
		harness.WantContains(t, harness.ReadFile(t, root+"/usr/share/"+file), "__complete")
	}
	wantMonitoringFiles(t, root+"/usr/share/zooid/monitoring")
	for _, word := range []string{" start", " restart", "try-restart", " enable", "invoke"} {
		for line := range strings.Lines(harness.ReadFile(t, root+"/DEBIAN/postinst")) {
			if !strings.HasPrefix(line, "#") && strings.Contains(line, word) {
				t.Errorf("postinst has %q", line)
			}
		}
	}

	unit := harness.ReadFile(t, root+"/lib/systemd/system/zooid.service")
	harness.WantContains(t, unit, "\nUser=zookeeper\n", "\nConflicts=zookeeper.service\n", "\nType=notify\n", "\nTimeoutStartSec=infinity\n")
	harness.Require(t, "systemd-analyze", "systemd")
	harness.WriteFile(t, root+"/zooid.service", strings.Replace(unit, "ExecStart=", "ExecStart="+root, 1))
	if out := harness.Run(t, exec.Command("systemd-analyze", "verify", root+"/zooid.service")); strings.Contains(out, "zooid") {
		t.Errorf("systemd objects:\n%s", out)
	}
}

// unitCommand returns the command that the systemd unit would run if the package were
// installed under root.
func unitCommand(t *testing.T, root string) *exec.Cmd {
	t.Helper()
	_, rest, _ := strings.Cut(harness.ReadFile(t, root+"/lib/systemd/system/zooid.service"), "\nExecStart=")
	program, _, _ := strings.Cut(rest, "\n")
	cmd := exec.Command(root + program)
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	return cmd
}

func TestUnitIsReadyWithoutAQuorumAndKeepsDebiansSwitches(t *testing.T) {
	t.Parallel()
	root := unpack(t)
	servers := stoppedServers(t, root, 3)
	s := servers.Servers[0]
	harness.WriteFile(t, root+"/etc/zookeeper/conf/environment",
		fmt.Sprintf("DIR=%s\nZOOCFG=$DIR/zoo.cfg\nZOO_LOG_DIR=%s\nJAVA_OPTS=-Xmx1g\n", filepath.Dir(s.ConfigFile()), root))
	harness.WriteFile(t, root+"/etc/default/zookeeper", "\ufeffJAVA_OPTS=\"$JAVA_OPTS \\\r\n -Dzookeeper.audit.enable=true\"\r\n")
	systemd, err := net.ListenPacket("unixgram", filepath.Join(dist, "notify"))
	harness.Check(t, err)
	defer os.Remove(systemd.LocalAddr().String())
	defer systemd.Close()

	cmd := unitCommand(t, root)
	cmd.Env = append(cmd.Env, "NOTIFY_SOCKET="+systemd.LocalAddr().String())
	start(t, cmd)
	harness.Check(t, systemd.SetReadDeadline(time.Now().Add(time.Minute)))
	message := make([]byte, 100)
	n, _, err := systemd.ReadFrom(message)
	harness.Check(t, err)
	harness.WantContains(t, string(message[:n]), "READY=1")
	if _, err := s.Status(); !errors.Is(err, cluster.ErrNotServing) {
		t.Fatalf("a lone member that was ready answered with %v", err)
	}
	_, err = os.Stat(root + "/zookeeper_audit.log")
	harness.Check(t, err)

	start(t, exec.Command(root+"/usr/bin/zooid", "serve", servers.Servers[1].ConfigFile()))
	harness.Eventually(t, "it serves", func() bool { _, err := s.Status(); return err == nil })
	harness.Run(t, exec.Command(root+"/usr/bin/zooid", "create", "--server", s.Addr(), "/a", "packaged"))
	harness.WantContains(t, harness.Run(t, exec.Command(root+"/usr/bin/zooid", "get", "--server", s.Addr(), "/a")), "packaged")
}

func TestUnitDoesNotRetryBadSettings(t *testing.T) {
	t.Parallel()
	root := unpack(t)
	harness.WantContains(t, harness.ReadFile(t, root+"/lib/systemd/system/zooid.service"), "\nRestartPreventExitStatus=2 ")
	wantFailure(t, unitCommand(t, root), 2, "/etc/zookeeper/conf/zoo.cfg")
	harness.WriteFile(t, root+"/etc/default/zookeeper", "JAVA_OPTS=\"-Xmx1g\n")
	wantFailure(t, unitCommand(t, root), 2, "/etc/default/zookeeper must be a shell script")
}

// This test runs "go install -n" on the latest commit. With -n, go fetches the module
// and resolves every import and embedded file, but compiles nothing.
func TestGoInstallFromAGitURL(t *testing.T) {
	t.Parallel()
	const module = "github.com/zooid/zooid"
	harness.Check(t, build()) // The build fills the module cache, which serves as the proxy below.
	output := func(args ...string) string {
		return strings.TrimSpace(harness.Run(t, exec.Command(args[0], args[1:]...)))
	}
	cmd := exec.Command("go", "install", "-n", module+"/cmd/zooid@"+output("git", "rev-parse", "HEAD"))
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "GOMODCACHE="+cmd.Dir, "GOBIN="+cmd.Dir, "GOFLAGS=-modcacherw", "GOSUMDB=off", "GONOPROXY="+module,
		"GOPROXY=file://"+output("go", "env", "GOMODCACHE")+"/cache/download", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+output("git", "rev-parse", "--show-toplevel")+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	harness.WantContains(t, harness.Run(t, cmd), filepath.Join(cmd.Dir, "zooid"))
}
