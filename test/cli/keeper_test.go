package cli

import (
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

func TestSubtreeCommandsAnswerAlikeWithKeeperOperations(t *testing.T) {
	var trees []string
	for _, keeper := range []string{"false", "true"} {
		u := start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Settings: map[string]string{"zooid.keeper": keeper}})
		u.ok("create -p /a/b/c value")
		u.ok("create /a/d")
		trees = append(trees, u.ok("tree /a")+u.ok("du /a")+u.ok("ls -R /a"))
		u.matches("rm -r /a --json", `"deleted": ?4\b`)
		u.fails("rm -r /a", exitOf(u, "get", "/a"), "no such node")
		u.matches("rm -r -f /a --json", `"deleted": ?0\b`)
	}
	if trees[0] != trees[1] {
		t.Errorf("without the setting:\n%s\nwith it:\n%s", trees[0], trees[1])
	}
}

func exitOf(u user, args ...string) int {
	_, _, code := u.run(args...)
	return code
}
