//go:build ecosystem && linux

package deployment

import (
	"runtime"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestPackageUnderSystemd(t *testing.T) {
	requireRootAndTime(t)
	root := t.TempDir()
	run(t, "tar", "-C", root, "-xf", debian(t, "systemd", "adduser"))
	run(t, repo+"/packaging/build", "-o", root+"/srv", "linux/"+runtime.GOARCH)
	harness.WriteFile(t, root+"/etc/zookeeper/conf/zoo.cfg", "dataDir=/var/lib/zookeeper\nclientPort=2181\n")
	harness.WriteFile(t, root+"/etc/default/zookeeper", "JAVA_OPTS=-Djute.maxbuffer=100\n")
	// Install a dummy in place of the systemd unit of Debian's zookeeper package, which
	// would need Java.
	harness.WriteFile(t, root+"/etc/systemd/system/zookeeper.service", "[Service]\nExecStart=/bin/sleep infinity\n")
	c := newNetwork(t, 1, 0)[0].contain(root, "--boot")
	c.await("running", "systemctl is-system-running")
	want := func(what, line, output string) {
		t.Helper()
		if got := strings.Join(strings.Fields(c.run(line)), " "); got != output {
			t.Fatalf("%s: %q printed %q, want %q\n%s", what, line, got, output, c.run("journalctl -u zooid"))
		}
	}
	const show = "systemctl show --value zooid -p "

	c.run("dpkg -i /srv/*.deb")
	want("installing starts nothing", show+"ActiveState", "inactive")
	c.run("systemctl start zookeeper; systemctl enable --now zooid")
	want("Apache has made way", "systemctl show --value zookeeper -p ActiveState", "inactive")
	want("it has its own user", "stat -c %U /proc/$("+show+"MainPID) /var/lib/zookeeper/version-2", "zookeeper zookeeper")
	want("it serves once it has started", "zooid create /a kept >/dev/null; zooid get /a", "kept")
	want("JAVA_OPTS applies", "zooid set --timeout 2s /a $(seq -s, 100) >/dev/null 2>&1 || echo refused", "refused")

	c.run("systemctl kill --signal KILL zooid")
	c.await("1", show+"NRestarts")
	c.await("kept", "zooid get /a")

	c.run("echo tickTime=soon >>/etc/zookeeper/conf/zoo.cfg; ! systemctl restart zooid")
	want("a bad configuration is not tried again", show+"ExecMainStatus; "+show+"SubState", "2 failed")
	c.await("tickTime", "journalctl -u zooid")

	c.run("sed -i '$d' /etc/zookeeper/conf/zoo.cfg; systemctl start zooid; systemctl stop zooid")
	want("it stops cleanly", show+"Result", "success")
	c.run("systemctl start zooid; dpkg --remove zooid")
	want("removing stops it and leaves the data", show+"ActiveState; ls /var/lib/zookeeper", "inactive version-2")
}
