package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestCommands(t *testing.T) { t.Parallel(); testCommands(t, cluster.Zooid) }

func testCommands(t *testing.T, kind cluster.Kind) {
	u := start(t, cluster.Options{Voters: kind.Times(1), Switches: []string{"-Dzookeeper.enforceQuota=true"}})
	for name, test := range map[string]func(user){
		"nodes": testNodes, "walks": testWalks, "acl": testACL, "quota": testQuota, "watch": testWatch,
		"transfer": testTransfer, "wide": testWide, "lock": testLock,
	} {
		t.Run(name, func(t *testing.T) {
			u := u
			u.t = t
			u.ok("create /" + name)
			test(u.with("ZOOID_SERVER=" + u.servers.ConnectString() + "/" + name))
		})
	}
}

func testNodes(u user) {
	u.fails("create /a/b x", 5, "-p creates")
	u.prints("create -p /a/b x", "/a/b\n")
	u.fails("create /a/b", 6, "exists")
	u.prints("create -s /a/n-", "/a/n-0000000001\n")
	u.prints("get /a/b", "x")
	u.feed("\x00\xff\r\n").prints("set /a/b -", "")
	u.prints("get /a/b", "\x00\xff\r\n")
	u.matches("get /a/b --json", `^{"path":"/a/b","base64":"AP8NCg==","stat":{.*"version":1,`)
	u.fails("set /a/b y --if-version 0", 6, "version")
	u.feed(strings.Repeat("x", 1<<20)).fails("set /a/b -", 1, "too large")
	u.matches("stat /a", `numChildren +2`)
	u.fails("stat /none", 5, "no such node")
	u.fails("get a", 2, "starts with a slash")
	u.fails("rm /a", 6, "has children")
	u.fails("rm -r /", 2, "root")
	u.prints("rm -r /a --json", `{"path":"/a","deleted":3}`+"\n")
	u.fails("rm -r /a", 5, "no such node")
	u.prints("rm -f /a", "")
	u.prints("sync", "")
	u.fails("member list", 1, "stands alone")
}

func testWalks(u user) {
	for _, line := range []string{"/a/x/deep 123", "/a/y 45", "/a-b 6"} {
		u.ok("create -p " + line)
	}
	u.prints("ls", "a\na-b\n")
	u.prints("ls /a --json", "{\"path\":\"/a/x\"}\n{\"path\":\"/a/y\"}\n")
	u.prints("ls -R", "/a\n/a/x\n/a/x/deep\n/a/y\n/a-b\n")
	u.prints("tree", "/\n├── a\n│   ├── x\n│   │   └── deep\n│   └── y\n└── a-b\n")
	u.prints("tree /a --depth 1", "/a\n├── x\n└── y\n")
	u.prints("find --name a*", "/a\n/a-b\n")
	u.prints("find --contains 45 --newer 1h", "/a/y\n")
	u.prints("find --min-size 3", "/a/x/deep\n")
	u.prints("find --older 1h", "")
	u.matches("du", `^ +4 +5  /a\n +1 +1  /a-b\n +6 +6  /\n$`)
}

func testACL(u user) {
	owner := u.with("ZOOID_DIGEST=u:s3cret")
	owner.ok("create -p /a/b v")
	owner.ok("acl -R /a auth::cdrwa")
	u.fails("get /a/b", 7, "denied")
	u.fails("ls -R", 7, "/a")
	u.fails("export /", 7, "denied")
	u.prints("get /a/b --digest-file "+harness.TempFile(u.t, "secret", "\ufeffu:s3cret \r\n"), "v")
	u.fails("get /a/b --digest-file "+harness.TempFile(u.t, "secret", "s3cret\n"), 2, "line 1")
	u.fails("get /a/b --digest-file u:s3cret", 2, "name of a file")
	owner.feed(owner.ok("acl /a") + "world:anyone:r\n").ok("acl /a/b -")
	u.prints("acl /a/b", "digest:u:x:cdrwa\nworld:anyone:r\n")
	u.fails("export /a/b", 7, "hidden")
	u.matches("export /a/b --no-acl", `{"path":"/","data":"v"}`)
	u.fails("acl /a world:anyone", 2, "scheme:id:permissions")
}

func testQuota(u user) {
	u.ok("create -p /a/b 1234")
	u.fails("quota /a", 5, "no quota")
	u.ok("quota /a --hard-count 2")
	u.prints("quota /a --bytes 9 --json", `{"count":-1,"bytes":9,"hardCount":2,"hardBytes":-1,"usedCount":2,"usedBytes":4}`+"\n")
	u.fails("create /a/c", 7, "quota")
	u.fails("quota /a/b --count 1", 6, "nested")
	u.fails("quota / --count 1", 6, "nested")
	u.ok("quota /a --remove")
	u.ok("create /a/c")
	u.prints("ls /zookeeper/quota --server "+u.servers.ConnectString(), "")
}

func testWatch(u user) {
	w := u.background("watch", "-R", "/a", "--count", "4")
	first := w.line()
	for _, line := range []string{"create -p /a/b", "set /a/b x", "rm /a/b"} {
		u.ok(line)
	}
	if got := first + "\n" + w.rest(); got != "watching /a\ncreated /a\ncreated /a/b\nchanged /a/b\ndeleted /a/b\n" {
		u.t.Errorf("it printed\n%s", got)
	}
	w.exits(0)
}

func testTransfer(u user) {
	sample := string(harness.Must(os.ReadFile("../../internal/tools/export/testdata/version1.jsonl")))
	exports := func(root string) {
		u.t.Helper()
		if got := asVersion1(u.ok("export " + root)); got != strings.Replace(sample, "/app", root, 1) {
			u.t.Errorf("the export of %s is\n%s", root, got)
		}
	}
	u.feed(sample[:strings.LastIndex(sample, "{")]).fails("import /app", 1, "cut short")
	u.feed(sample).fails("import /app --max-request 120", 1, "too large")
	u.prints("ls", "")
	u.feed(sample).prints("import /app", "5 created, 0 changed, 0 unchanged\n")
	exports("/app")
	u.ok("set /app/binary other")
	u.ok("acl /app/binary world:anyone:ra")
	u.ok("rm /app/empty")
	u.feed(sample).fails("import /app", 6, "--overwrite")
	u.prints("ls /app", "binary\nfrozen\n")
	u.feed(sample).prints("import /app --overwrite", "1 created, 1 changed, 3 unchanged\n")
	exports("/app")
	u.with("ZOOID_DIGEST=other:s3cret").feed(sample).ok("import /deep/copy")
	exports("/deep/copy")
}

// testWide imports, exports and deletes a wide tree. Two levels of the tree each have more
// znodes than a tree walk requests at once.
func testWide(u user) {
	var text strings.Builder
	text.WriteString(`{"format":"zooid-export","version":1,"root":"/w"}` + "\n{\"path\":\"/\"}\n")
	for i := range 2500 {
		fmt.Fprintf(&text, "{\"path\":\"/%04d\"}\n{\"path\":\"/%04[1]d/x\",\"data\":\"%[1]d\"}\n", i)
	}
	text.WriteString(`{"end":true,"nodes":5001}` + "\n")
	u.feed(text.String()).ok("import /w")
	if asVersion1(u.ok("export /w --no-acl")) != text.String() {
		u.t.Error("the export differs from the import")
	}
	u.matches("rm -r /w --json", `"deleted":5001`)
}

func TestUnreachable(t *testing.T) {
	t.Parallel()
	u := standalone(t)
	w := u.background("watch", "/", "--connect-timeout", "1s")
	w.line()
	u.servers.Servers[0].Kill()
	u.fails("get / --connect-timeout 200ms", 8, "refused")
	w.exits(8)
}

func TestMembers(t *testing.T) { t.Parallel(); testMembers(t, cluster.Zooid) }

func testMembers(t *testing.T, kind cluster.Kind) {
	u := start(t, cluster.Options{Voters: kind.Times(3), Settings: map[string]string{"reconfigEnabled": "true"}, Switches: []string{"-Dzookeeper.skipACL=yes"}})
	leader := harness.Must(u.servers.AwaitLeader())
	u.matches("status --server "+u.servers.ConnectString()+"/chroot", "3 of 3 voters")
	u = u.with("ZOOID_SERVER=" + leader.Addr() + "/chroot")
	leaver := u.servers.VotersBut(leader)[0]
	u.matches("member list", `(?s)1 +participant.*3 +participant.*version 0x`)
	u.fails("member remove 9", 2, "not the id")
	u.fails(fmt.Sprint("member remove --if-version 0x77 ", leaver.ID), 6, "version")
	if out := u.ok(fmt.Sprint("member remove --json ", leaver.ID)); strings.Count(out, "participant") != 2 {
		t.Errorf("it printed %s", out)
	}
	quorum, election := leaver.PeerAddrs()
	line := fmt.Sprintf("server.%d=%s%s:observer;%s", leaver.ID, quorum, election[strings.LastIndex(election, ":"):], leaver.Addr())
	u.matches("member add "+line, fmt.Sprint(leaver.ID, " +observer"))
}
