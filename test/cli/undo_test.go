package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

type logged struct{ Time, Zxid, Op string }

// first returns the first txn in the server's log that did op at or below path.
func (u user) first(op, path string) (txn logged) {
	u.t.Helper()
	for line := range strings.Lines(u.ok("inspect log --json --path " + path + " " + u.servers.Servers[0].DataDir())) {
		harness.Check(u.t, json.Unmarshal([]byte(line), &txn))
		if txn.Op == op {
			return txn
		}
	}
	u.t.Fatalf("the log has no %s of %s", op, path)
	return txn
}

func TestUndo(t *testing.T) { t.Parallel(); testUndo(t, cluster.Zooid) }

func testUndo(t *testing.T, kind cluster.Kind) {
	u := start(t, cluster.Options{Voters: kind.Times(1), Switches: []string{"-Dzookeeper.extendedTypesEnabled=true"}})
	s, sample := u.servers.Servers[0], sampleOfVersion2(t)
	from := " --source " + s.DataDir()
	u.feed(sample).ok("import /app")
	imported := time.Now().UnixMilli()
	harness.Eventually(t, "the clock moves on", func() bool { return time.Now().UnixMilli() > imported })
	u.ok("set /app mistake")
	mistake := u.first("setData", "/app")
	u.ok("rm -r /app/box")
	u.ok("rm /app/lease")
	u.ok("create -p /app/new/x")

	undo := "undo /app" + from + " --before "
	const plan = "~ /app  (value)\n+ /app/box\n+ /app/box/zoë\n+ /app/lease\n- /app/new\n- /app/new/x\n"
	for _, before := range []string{mistake.Zxid, mistake.Time} {
		u.prints(undo+before+" --dry-run", plan+"dry run: 3 created, 1 changed, 2 unchanged, 2 deleted\n")
	}
	undo += mistake.Zxid
	u.warns(undo+" --keep-new", `"/app": its next sequential child gets 8, not 5`)
	u.prints("ls /app", "box\nfrozen\nlease\nnew\n")
	u.prints(undo, "- /app/new\n- /app/new/x\n0 created, 0 changed, 6 unchanged, 2 deleted\n")
	// Only the server's files show that the container and the TTL are back.
	u.prints("restore --export /app "+s.DataDir(), strings.Replace(sample, `"sequence":5`, `"sequence":8`, 1))

	c := harness.Connect(t, s)
	c.OK(rawclient.Delete("/app/box/zoë", -1), rawclient.Delete("/app/box", -1), rawclient.Create("/app/box", []byte("mine"), wire.Ephemeral),
		rawclient.Create("/app/locks", nil, wire.Persistent), rawclient.Create("/app/locks/1", nil, wire.Ephemeral))
	u.warns(undo, `"/app/box": an ephemeral node has taken`, `"/app/locks": it stays`)
	u.prints("get /app/box", "mine")
	u.prints("ls /app/locks", "1\n")

	u.ok("create -p /chroot/q/n-0000000000 job")
	u.ok("create /chroot/q/other")
	u.ok("rm /chroot/q/other")
	u.ok("set /chroot last")
	u.ok("rm -r /chroot/q")
	inside := u.with("ZOOID_SERVER=" + s.Addr() + "/chroot")
	before := from + " --before " + u.first("setData", "/chroot").Zxid
	inside.fails("undo /q/n-0000000000"+before, 5, "parent")
	inside.prints("undo /q"+before, "+ /q\n+ /q/n-0000000000\n2 created, 0 changed, 0 unchanged\n")
	inside.prints("create -s /q/n-", "/q/n-0000000002\n")
	inside.ok("create /later")
	inside.prints("undo /later"+before, "- /later\n0 created, 0 changed, 0 unchanged, 1 deleted\n")
	inside.fails("undo /later"+before, 5, "neither then nor now")
	u.fails("undo /app"+from, 2, "--before")
	u.fails("undo /zookeeper"+before, 2, "belongs to the servers")
	u.fails("undo /app"+from+" --before 0xffffff", 3, "do not reach")
}

func TestUndoRefusesAnotherEnsemblesHistory(t *testing.T) {
	t.Parallel()
	u, other := standalone(t), standalone(t)
	u.ok("create /app ours")
	u.ok("set /app mistake")
	undo := "undo /app --source " + u.servers.Servers[0].DataDir() + " --before " + u.first("setData", "/app").Zxid
	other.fails(undo, 6, "has only reached")
	other.ok("create /app theirs")
	other.warns(undo+" --dry-run", "could not confirm")

	third := standalone(t)
	third.ok("create /app theirs")
	third.fails(undo, 6, `lacks the node "/app"`)
	third.prints("get /app", "theirs")
	third.warns(undo+" --force", "not from this ensemble")
	third.prints("get /app", "ours")
}
