package backup

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const super = "super:hunter2"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func digestOf(credentials string) string {
	user, _, _ := strings.Cut(credentials, ":")
	sum := sha1.Sum([]byte(credentials))
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

// An ensemble is a cluster whose zooid servers have their AdminServer on spare port 0.
type ensemble struct {
	*cluster.Cluster
	t *testing.T
}

func start(t *testing.T, voters []cluster.Kind, each func(*cluster.Server, map[string]string), switches ...string) (ensemble, *cluster.Server) {
	t.Helper()
	e := ensemble{cluster.ForTest(t, cluster.Options{Voters: voters, Switches: switches, Each: func(s *cluster.Server, all map[string]string) {
		maps.Copy(all, map[string]string{"extendedTypesEnabled": "true", "DigestAuthenticationProvider.superDigest": digestOf(super)})
		if s.Kind() == cluster.Zooid {
			maps.Copy(all, map[string]string{"admin.enableServer": "true", "admin.serverAddress": "127.0.0.1",
				"admin.serverPort": strconv.Itoa(s.SparePort(0)), "admin.rateLimiterIntervalInMS": "0"})
		}
		if each != nil {
			each(s, all)
		}
	}}), t}
	return e, e.leader()
}

func (e ensemble) leader() *cluster.Server {
	e.t.Helper()
	leader, err := e.AwaitLeader()
	check(e.t, err)
	return leader
}

// run demands an exit code, and a match for each pattern in the output.
func (e ensemble) run(code int, args []string, patterns ...string) string {
	e.t.Helper()
	out, got := e.Zooid(args...)
	if got != code || slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile(p).MatchString(out) }) {
		e.t.Fatalf("zooid %q: want exit code %d and %q, got %d and:\n%s", args, code, patterns, got, out)
	}
	return out
}

func args(all ...string) []string { return all }

func (e ensemble) backup(s *cluster.Server) string {
	e.t.Helper()
	dir := e.t.TempDir()
	file, login := filepath.Join(dir, "backup.snapshot"), filepath.Join(dir, "login")
	check(e.t, os.WriteFile(login, []byte("\ufeff"+super+"\r\n"), 0o600))
	e.run(0, args("backup", file, "--admin", s.SpareAddr(0), "--digest-file", login), "verified")
	return file
}

// wipe stops every server and removes its data.
func (e ensemble) wipe() {
	for _, s := range e.Servers {
		s.Kill()
		check(e.t, os.RemoveAll(filepath.Join(s.DataDir(), "version-2")))
	}
}

// restoreAll does as the command says, and starts the servers as kinds.
func (e ensemble) restoreAll(kinds []cluster.Kind, source ...string) *cluster.Server {
	e.t.Helper()
	e.wipe()
	for _, s := range e.Servers {
		out := e.run(0, slices.Concat(args("restore"), source, args(s.DataDir())), `--epoch \d+`)
		source = append(source, strings.Fields(regexp.MustCompile(`--epoch \d+`).FindString(out))...)
	}
	for i, s := range e.Servers {
		check(e.t, s.StartAs(kinds[i]))
	}
	return e.leader()
}

type event struct{ Time, Zxid, Session, Op, Path, Via string }

func (e ensemble) log(dir string, flags ...string) (events []event) {
	e.t.Helper()
	for line := range strings.Lines(e.run(0, append(args("inspect", "log", "--json", dir), flags...))) {
		var one event
		if err := json.Unmarshal([]byte(line), &one); err != nil {
			e.t.Fatalf("%v: %s", err, line)
		}
		events = append(events, one)
	}
	return events
}

type session struct {
	*rawclient.Conn
	t *testing.T
}

func connect(t *testing.T, s *cluster.Server, timeout time.Duration) session {
	t.Helper()
	c, err := rawclient.Dial(s.Addr(), rawclient.NewSession(timeout))
	check(t, err)
	t.Cleanup(c.Close)
	return session{c, t}
}

func login(t *testing.T, s *cluster.Server) session {
	t.Helper()
	c := connect(t, s, 2*time.Minute)
	c.ok(rawclient.Auth("digest", super))
	return c
}

func (c session) ok(requests ...rawclient.Request) (last rawclient.Frame) {
	c.t.Helper()
	frames, err := c.Do(requests...)
	check(c.t, err)
	for _, last = range frames {
		if last.Code != wire.OK {
			c.t.Fatalf("got %v", last)
		}
	}
	return last
}

func (c session) has(path string) bool {
	c.t.Helper()
	frames, err := c.Do(rawclient.Exists(path, false))
	check(c.t, err)
	return frames[0].Code == wire.OK
}

// dump has a line for each node but the config, and the ephemerals unless those are wanted.
func (c session) dump(root string, ephemerals bool) string {
	c.t.Helper()
	got := c.ok(rawclient.GetData(root, false))
	stat := got.Stat()
	if root == "/zookeeper/config" || stat.EphemeralOwner != 0 && !ephemerals {
		return ""
	}
	text := fmt.Sprintf("%s %q czxid=%#x mzxid=%#x ctime=%d mtime=%d version=%d aversion=%d owner=%#x",
		root, got.Data(), stat.Czxid, stat.Mzxid, stat.Ctime, stat.Mtime, stat.Version, stat.Aversion, stat.EphemeralOwner)
	for e := range c.ok(rawclient.GetACL(root)).ACL().Entries() {
		text += fmt.Sprintf(" %s:%s:%d", e.Scheme, e.ID, e.Perms)
	}
	text += "\n"
	for _, name := range slices.Sorted(slices.Values(c.ok(rawclient.GetChildren(root, false)).Names())) {
		text += c.dump(path.Join(root, name), ephemerals)
	}
	return text
}

func (c session) wantTree(want string, ephemerals bool) {
	c.t.Helper()
	if got := c.dump("/", ephemerals); got != want {
		c.t.Fatalf("the tree is\n%swant\n%s", got, want)
	}
}

func create(path, data string) rawclient.Request {
	return rawclient.Create(path, []byte(data), wire.Persistent)
}

// populate makes a node of every kind. Each container and TTL node has a child, so it stays.
func (c session) populate() {
	c.t.Helper()
	private := wire.NewACL(wire.ACLEntry{Perms: wire.PermAll, Scheme: []byte("digest"), ID: []byte(digestOf("bob:pw"))})
	c.ok(create("/app", "text"), create("/app/binary", "\xff\x00"), rawclient.Create("/app/null", nil, wire.Persistent),
		rawclient.CreateWithACL("/app/private", []byte("secret"), private), rawclient.Create("/app/seq-", nil, wire.Sequential),
		rawclient.Create("/app/lock", nil, wire.Ephemeral),
		rawclient.Create("/box", nil, wire.Container), create("/box/child", ""),
		rawclient.Multi(rawclient.CreateTTL("/ttl", nil, time.Millisecond), create("/ttl/child", "")),
		create("/zookeeper/quota/app", ""), create("/zookeeper/quota/app/zookeeper_limits", "count=100,bytes=-1"),
		create("/zookeeper/quota/app/zookeeper_stats", "count=0,bytes=0"))
}

// withoutUsage hides what quotas count, which changes with the ephemerals.
func withoutUsage(dump string) string {
	return regexp.MustCompile(`zookeeper_stats "[^"]*"`).ReplaceAllString(dump, "zookeeper_stats")
}

// wantRestored checks a server that began from a restore of want, where old was a client.
func wantRestored(t *testing.T, s *cluster.Server, want string, old session, seen int64) {
	t.Helper()
	c := login(t, s)
	if got := c.dump("/", true); withoutUsage(got) != withoutUsage(want) {
		t.Fatalf("%v has\n%swant\n%s", s, got, want)
	}
	hello := old.Resumption()
	hello.LastZxid = seen
	if _, err := rawclient.Dial(s.Addr(), hello); !errors.Is(err, rawclient.ErrExpired) {
		t.Errorf("%v tells an old client %v, not that it expired", s, err)
	}
	if z := c.ok(create("/probe", ""), rawclient.Delete("/probe", -1)).Zxid; z <= seen {
		t.Errorf("zxid %#x follows %#x", z, seen)
	}
}
