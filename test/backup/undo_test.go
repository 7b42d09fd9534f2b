package backup

import (
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestTheWholeTreeIsUndoneFromABackup(t *testing.T) {
	t.Parallel()
	e, leader := start(t, cluster.Zooid.Times(3), nil)
	follower, c := e.VotersBut(leader)[0].Addr(), login(t, leader)
	c.OK(create("/kept", ""), create("/q", ""), create("/q/a", ""), create("/q/b", ""), rawclient.Delete("/q/a", -1))
	file := e.backup(leader)
	c.OK(rawclient.Delete("/q/b", -1), rawclient.Delete("/q", -1), create("/new", ""))
	e.run(0, args("undo", "/", "--source", file, "--server", follower), `^- /new\n\+ /q\n\+ /q/b\n`, "2 created, 0 changed, 2 unchanged, 1 deleted")
	e.run(0, args("create", "-s", "/q/n-", "--server", follower), "/q/n-0000000002")
}
