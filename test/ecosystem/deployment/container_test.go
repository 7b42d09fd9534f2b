//go:build ecosystem && linux

package deployment

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// debian returns the path of a tar archive with a minimal Debian 12 system and the given
// packages. The archive is cached in the user's cache directory.
func debian(t *testing.T, packages ...string) string {
	t.Helper()
	harness.Require(t, "mmdebstrap", "mmdebstrap")
	cache, err := os.UserCacheDir()
	harness.Check(t, err)
	archive := filepath.Join(cache, "zooid-test", strings.Join(append([]string{"bookworm"}, packages...), "-")+".tar")
	if _, err := os.Stat(archive); errors.Is(err, fs.ErrNotExist) {
		harness.Check(t, os.MkdirAll(filepath.Dir(archive), 0o755))
		partial := archive + ".partial.tar"
		run(t, "mmdebstrap", "--quiet", "--variant=minbase", "--include="+strings.Join(append(packages, "apt"), ","), "bookworm", partial)
		harness.Check(t, os.Rename(partial, archive))
	}
	return archive
}

// A container is a process tree under systemd-nspawn. It shares the network namespace of
// its host.
type container struct {
	*daemon
	host *host
	// pid is the id of the container's init process, as seen from outside the container.
	pid string
}

// contain starts a container whose file system is the directory `root`. The options are passed
// to systemd-nspawn, and may end with the command to run.
func (h *host) contain(root string, options ...string) *container {
	h.t.Helper()
	harness.Require(h.t, "systemd-nspawn", "systemd-container")
	// Put the container's control groups below groups that the test removes afterwards,
	// and give systemd-nspawn a private /run for its runtime files.
	script := "mount -t tmpfs tmpfs /run; "
	for _, group := range ownControlGroups(h.t) {
		script += "echo $$ >" + group + "/cgroup.procs; "
	}
	c := &container{host: h, daemon: h.start(slices.Concat([]string{
		"unshare", "--mount", "sh", "-ec", script + `exec "$@"`, "sh",
		"systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--console=pipe", "--directory", root,
		"--resolv-conf=off", "--timezone=off", "--link-journal=no",
	}, options)...)}
	harness.Eventually(h.t, "the container runs", func() bool {
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", c.Process.Pid)) // The file is missing only if nspawn has ended.
		for c.pid = range strings.FieldsSeq(string(children)) {
			status, _ := os.ReadFile("/proc/" + c.pid + "/status")
			if strings.Contains(string(status), "NSpid:\t"+c.pid+"\t1\n") && !strings.Contains(string(status), "nspawn") {
				return true
			}
		}
		return false
	})
	return c
}

// shell returns the command that runs a line inside the container.
func (c *container) shell(line string) []string {
	return []string{"nsenter", "--target", c.pid, "--all", "--root", "--wd", "sh", "-ec", line}
}

func (c *container) run(line string) string {
	c.host.t.Helper()
	return c.host.run(c.shell(line)...)
}

func (c *container) await(want, line string) {
	c.host.t.Helper()
	c.host.await(want, c.shell(line)...)
}

// ownControlGroups creates a control group in each hierarchy that systemd uses, and
// returns their paths. The groups are removed when the test ends.
func ownControlGroups(t *testing.T) (groups []string) {
	// Use the same name in every hierarchy. nspawn takes the group's name from one hierarchy,
	// and uses it in the others too. With different names it would create groups that this test
	// does not remove.
	name := "zooid-test-" + rand.Text()
	for _, hierarchy := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd"} {
		if _, err := os.Stat(hierarchy + "/cgroup.procs"); err != nil {
			continue
		}
		group := filepath.Join(hierarchy, name)
		harness.Check(t, os.Mkdir(group, 0o755))
		groups = append(groups, group)
		t.Cleanup(func() {
			harness.Eventually(t, "the container's processes have ended", func() bool {
				return exec.Command("find", group, "-depth", "-type", "d", "-delete").Run() == nil
			})
		})
	}
	return groups
}
