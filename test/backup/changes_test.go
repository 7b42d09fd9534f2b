package backup

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func setData(path, data string) rawclient.Request { return rawclient.SetData(path, []byte(data), -1) }

func TestChangesShowsEachKindOfChangeOnAnyMember(t *testing.T) {
	t.Parallel()
	e, leader := start(t, cluster.Zooid.Times(3), nil)
	c := login(t, leader)
	from := control.FormatID(c.OK(create("/other", "")).Zxid)
	c.OK(create("/app", "one"), create("/apple", ""), rawclient.Multi(setData("/app", "\xff"), create("/other/x", ""), create("/app/a", "two\n")))
	c.Want(wire.NodeExists, create("/app", "refused"))
	c.OK(rawclient.SetACL("/app/a", harness.ACL(wire.PermRead, "digest", harness.Digest("bob:pw")), -1), rawclient.Delete("/app/a", -1),
		rawclient.Create("/app/lock", nil, wire.Ephemeral), rawclient.CloseSession())
	for _, s := range e.Servers {
		operator := args("--admin", s.SpareAddr(0), "--digest-file", harness.TempFile(t, "login", super))
		out := e.run(0, append(args("changes", "/app", "--from", from, "--count", "7"), operator...))
		var got []string
		for line := range strings.Lines(out) {
			got = append(got, strings.TrimSpace(line[strings.Index(line, " "):]))
		}
		want := []string{`create /app "one"`, `set /app "\xff"`, `create /app/a "two\n"`, `setACL /app/a ["digest:bob:x:r"]`, `delete /app/a`, `create /app/lock ""`, `delete /app/lock`}
		if !slices.Equal(got, want) {
			t.Errorf("%v prints\n%s", s, out)
		}
		e.run(0, append(args("changes", "/app", "--json", "--count", "2", "--from", from), operator...), `"base64":"/w==","version":1,[^\n]*"more":true}\n[^\n]*"/app/a"`)
	}
	e.run(12, append(args("changes", "/", "--from", "0x7700000001"), e.asOperator()...), "not in this ensemble's history")
	e.run(7, args("changes", "/", "--admin", leader.SpareAddr(0)), "--digest-file")
	e.run(2, append(args("changes", "app"), e.asOperator()...), "full path")
}

func TestChangesResumesExactlyThroughFailures(t *testing.T) {
	t.Parallel()
	e, leader := start(t, cluster.Zooid.Times(3), func(_ *cluster.Server, settings map[string]string) { settings["snapCount"] = "300" })
	begin := control.FormatID(login(t, leader).OK(rawclient.Sync()).Zxid)
	printed := func(p *cluster.Program) (all []control.Change) {
		for line := range strings.Lines(p.Log()) {
			var c control.Change
			if json.Unmarshal([]byte(line), &c) == nil {
				all = append(all, c)
			}
		}
		return all
	}
	feed, restart := e.background(func(p *cluster.Program) []string {
		from := begin
		if all := printed(p); len(all) > 0 {
			from = all[len(all)-1].Zxid
		}
		return args("changes", "/", "--json", "--from", from)
	})
	writes := e.load()
	for i := range 6 {
		writes.await(t, 200)
		if s := e.Servers[i%3]; i%2 == 0 {
			s.Kill()
			writes.await(t, 50)
			harness.Check(t, s.Start())
			e.Leader()
		} else {
			restart()
		}
	}
	writes.stop()
	c := login(t, e.Leader())
	c.OK(create("/end", ""))
	e.Eventually("the feed has ended", func() bool { return strings.Contains(feed.Log(), "/end") })
	var got []string
	for _, change := range printed(feed) {
		got = append(got, change.Zxid+change.Path)
	}
	var want []string
	for _, event := range e.log(e.Leader().DataDir(), "--path", "/") {
		want = append(want, event.Zxid+event.Path)
	}
	// A member that was synchronized by a snapshot has only the later part of the log.
	if names := c.OK(rawclient.GetChildren("/", false)).Names(); len(got) != len(names)-1 || !slices.Equal(got[max(0, len(got)-len(want)):], want) {
		t.Errorf("%d changes for %d nodes and %d logged ones, or in another order", len(got), len(names)-1, len(want))
	}

	for _, s := range e.Servers {
		e.backup(s)
		e.run(0, args("purge", "--retain", "1", s.ConfigFile()))
	}
	e.run(12, append(args("changes", "/", "--from", begin), e.asOperator()...))
}

func TestAStoppedReaderHoldsUpNoWrite(t *testing.T) {
	t.Parallel()
	_, s := start(t, cluster.Zooid.Times(1), nil)
	c := login(t, s)
	c.OK(create("/a", ""))
	const writes, size = 256, 512 << 10 // far more than the sockets hold
	memoryAfter := func(writes int) int64 {
		for range writes {
			c.OK(setData("/a", strings.Repeat("x", size)))
		}
		return harness.Must(s.Memory())
	}
	// The first writes bring the heap to its working size, which the race detector multiplies.
	before := memoryAfter(writes / 2)
	stopped := harness.Must(net.Dial("tcp", s.SpareAddr(0)))
	defer stopped.Close()
	fmt.Fprintf(stopped, "GET /commands/zooid/txns HTTP/1.1\r\nHost: zooid\r\nAuthorization: digest %s\r\n\r\n", super)
	grown := memoryAfter(writes) - before
	t.Logf("the server has grown by %d MiB", grown>>20)
	if grown > writes*size*3/4 {
		t.Error("the server keeps the txns that the reader has not taken")
	}
}
