package backup

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func login(t *testing.T, s *cluster.Server) *harness.Client {
	t.Helper()
	c := harness.Connect(t, s)
	c.OK(rawclient.Auth("digest", super))
	return c
}

// dump describes the subtree at root, with one line for each znode. It leaves out
// /zookeeper/config, and leaves out ephemeral znodes unless the argument `ephemerals` is true.
func dump(c *harness.Client, root string, ephemerals bool) string {
	c.T.Helper()
	got := c.OK(rawclient.GetData(root, false))
	stat := got.Stat()
	if root == "/zookeeper/config" || stat.EphemeralOwner != 0 && !ephemerals {
		return ""
	}
	text := fmt.Sprintf("%s %q czxid=%#x mzxid=%#x ctime=%d mtime=%d version=%d aversion=%d owner=%#x",
		root, got.Data(), stat.Czxid, stat.Mzxid, stat.Ctime, stat.Mtime, stat.Version, stat.Aversion, stat.EphemeralOwner)
	for e := range c.OK(rawclient.GetACL(root)).ACL().Entries() {
		text += fmt.Sprintf(" %s:%s:%d", e.Scheme, e.ID, e.Perms)
	}
	text += "\n"
	for _, name := range slices.Sorted(slices.Values(c.OK(rawclient.GetChildren(root, false)).Names())) {
		text += dump(c, path.Join(root, name), ephemerals)
	}
	return text
}

func wantTree(c *harness.Client, want string, ephemerals bool) {
	c.T.Helper()
	if got := dump(c, "/", ephemerals); got != want {
		c.T.Fatalf("the tree is\n%swant\n%s", got, want)
	}
}

func create(path, data string) rawclient.Request {
	return rawclient.Create(path, []byte(data), wire.Persistent)
}

// populate creates a znode of every kind. Each container and TTL znode gets a child, so that
// the server does not delete the znode for being empty.
func populate(c *harness.Client) {
	c.T.Helper()
	private := harness.ACL(wire.PermAll, "digest", harness.Digest("bob:pw"))
	c.OK(create("/app", "text"), create("/app/binary", "\xff\x00"), rawclient.Create("/app/null", nil, wire.Persistent),
		rawclient.CreateWithACL("/app/private", []byte("secret"), private), rawclient.Create("/app/seq-", nil, wire.Sequential),
		rawclient.Create("/app/lock", nil, wire.Ephemeral),
		rawclient.Create("/box", nil, wire.Container), create("/box/child", ""),
		rawclient.Multi(rawclient.CreateTTL("/ttl", nil, time.Millisecond), create("/ttl/child", "")),
		create("/zookeeper/quota/app", ""), create("/zookeeper/quota/app/zookeeper_limits", "count=100,bytes=-1"),
		create("/zookeeper/quota/app/zookeeper_stats", "count=0,bytes=0"))
}

// withoutUsage removes the quota usage from a dump. A restore drops the ephemeral
// znodes, which changes the usage.
func withoutUsage(dump string) string {
	return regexp.MustCompile(`zookeeper_stats "[^"]*"`).ReplaceAllString(dump, "zookeeper_stats")
}

// wantRestored checks a server that was started from a restored backup. The server's tree must
// match `want`, which the function dump produced. The client `old` connected before the
// restore, and its session must have expired. The argument `seen` is the last zxid that this
// client saw, and new zxids must be higher.
func wantRestored(t *testing.T, s *cluster.Server, want string, old *harness.Client, seen int64) {
	t.Helper()
	c := login(t, s)
	if got := dump(c, "/", true); withoutUsage(got) != withoutUsage(want) {
		t.Fatalf("%v has\n%swant\n%s", s, got, want)
	}
	hello := old.Resumption()
	hello.LastZxid = seen
	if _, err := rawclient.Dial(s.Addr(), hello); !errors.Is(err, rawclient.ErrExpired) {
		t.Errorf("%v tells an old client %v, not that it expired", s, err)
	}
	if z := c.OK(create("/probe", ""), rawclient.Delete("/probe", -1)).Zxid; z <= seen {
		t.Errorf("zxid %#x follows %#x", z, seen)
	}
}
