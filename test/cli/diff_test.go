package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func (u user) differs(line, want string) {
	u.t.Helper()
	if out, errs, code := u.run(strings.Fields(line)...); code != 1 || out != want || errs != "" {
		u.t.Errorf("%s: exit %d: %s%s\nwant\n%s", line, code, errs, out, want)
	}
}

func TestDiffAndPrune(t *testing.T) {
	t.Parallel()
	u := standalone(t)
	for _, line := range []string{"/a/same 1", "/a/value 1", "/a/acl 1", "/a/gone/deep 1"} {
		u.ok("create -p " + line)
	}
	saved, there := u.ok("export /a"), "zk://"+u.servers.ConnectString()
	file := "file:" + harness.TempFile(t, "a.jsonl", saved)
	u.feed(saved).prints("import /b --dry-run --json", `{"path":"/b","change":"added"}
{"path":"/b/acl","change":"added"}
{"path":"/b/gone","change":"added"}
{"path":"/b/gone/deep","change":"added"}
{"path":"/b/same","change":"added"}
{"path":"/b/value","change":"added"}
{"created":6,"changed":0,"unchanged":0,"dryRun":true}
`)
	u.fails("diff /a /b", 5, "no such node")
	u.feed(saved).ok("import /b")
	u.feed(saved).fails("import /b --dry-run", 6, "--overwrite")
	u.prints("diff /a /b --sequences", "")
	c := harness.Connect(t, u.servers.Servers[0])
	c.OK(rawclient.Create("/b/same/owner", nil, wire.Ephemeral))
	u.prints("diff /a /b", "")
	u.differs("diff /a /b --sequences --json", `{"path":"/same","change":"changed","in":["sequence"]}`+"\n")

	for _, line := range []string{"set /b/value 2", "acl /b/acl world:anyone:ra", "rm -r /b/gone", "create -p /b/new/x"} {
		u.ok(line)
	}
	const want = "~ /acl  (acl)\n- /gone\n- /gone/deep\n+ /new\n+ /new/x\n~ /value  (value)\n"
	for _, sides := range []string{"/a /b", file + " /b", "- " + there + "/b", "/a file:" + harness.TempFile(t, "b.jsonl", u.ok("export /b"))} {
		u.feed(saved).differs("diff "+sides, want)
	}

	c.OK(rawclient.Create("/b/held", nil, wire.Persistent), rawclient.Create("/b/held/lock", nil, wire.Ephemeral))
	u.feed(saved).matches("import /b --prune --dry-run", `- /b/new/x\n.*\ndry run: 2 created, 2 changed, 2 unchanged, 2 deleted\n$`)
	u.prints("get /b/value", "2")
	u.feed(saved).warns("import /b --prune", `"/b/held": it stays`)
	u.differs("diff /a /b", "+ /held\n")
	u.feed(saved).fails("import /zookeeper --prune", 2, "belongs to the servers")

	// No failure may look like a verdict.
	u.feed(saved[:len(saved)-5]).fails("diff - /a", 3, "cut short")
	u.fails("diff /a missing.jsonl", 3, "no such file")
	u.fails("diff /a /b/same/owner", 3, "ephemeral")
	u.fails("diff /a "+strings.TrimPrefix(file, "file:"), 5, "write file:")
	u.feed(asVersion1(saved)).fails("diff - /a --sequences", 3, "version 1")
	bare := u.feed(u.ok("export /a --no-acl"))
	bare.fails("diff - /a", 3, "--no-acl")
	bare.prints("diff - /a --no-acl", "")
	if full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0); err == nil {
		defer full.Close()
		cmd := u.command("diff", "/a", "/b")
		cmd.Stdout = full
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != 3 {
			t.Errorf("with a full volume: %v", err)
		}
	}

	owner := u.with("ZOOID_DIGEST=u:s3cret")
	owner.ok("acl /a/value auth::cdrwa,world:anyone:r")
	u.fails("diff /a /a", 7, "hidden")
	owner.ok("acl /a/value auth::cdrwa")
	u.fails("diff /a /b", 7, "denied")
	u.feed(withCounter(0)).fails("import /a --prune", 7, "denied")
	owner.fails("diff /a "+there+"/a", 7, "no credentials were sent")
	owner.prints("diff /a "+there+"/a --share-credentials", "")
	u.servers.Servers[0].Kill()
	u.fails("diff "+file+" /a --connect-timeout 200ms", 8, "refused")
}
