package test

// These tests pin the ways in which zooid differs from Apache on purpose.

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestResumeInAnEnsembleTakesAZxid(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, servers *cluster.Cluster, s *cluster.Server) {
		want := int64(0)
		if len(servers.Servers) > 1 {
			want = 1
		}
		c := harness.Connect(t, s)
		for _, next := range servers.Servers {
			before := c.OK(set("/", "")).Zxid
			// Wait for the next server to catch up. A server that lags would close the
			// connection, and the client's second attempt to resume would take another zxid.
			harness.Eventually(t, "the next server has caught up", func() bool {
				status, err := next.Status()
				return err == nil && status.Zxid >= before
			})
			c = c.MoveTo(next)
			if taken := c.OK(set("/", "")).Zxid - before - 1; taken != want {
				t.Errorf("a resume on %v took %d zxids, want %d", next, taken, want)
			}
		}
	})
}

func TestUndecodableWriteTakesNoZxid(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		c := harness.Connect(t, s)
		var refused []rawclient.Request
		for _, req := range []rawclient.Request{
			create("/a", "x"), set("/", "x"), remove("/a"),
			rawclient.SetACL("/", wire.WorldACL(wire.PermAll), anyVersion), rawclient.Multi(create("/a", "x")),
			rawclient.Multi(create("/a", "x"), get("/"), create("/b", "x")),
		} {
			req.Body = req.Body[:len(req.Body)-1]
			refused = append(refused, req)
		}
		for _, op := range []wire.Op{wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer} {
			nullACL := wire.Write{Op: op, Path: []byte("/a"), ACL: wire.AppendInt(nil, int32(-1))}
			refused = append(refused, rawclient.Multi(remove("/missing"), rawclient.Write(nullACL)))
		}
		for _, req := range refused {
			replies := c.Pipeline(set("/", ""), req, set("/", ""))
			if replies[1].Code != wire.MarshallingError || replies[1].Zxid != replies[0].Zxid || replies[2].Zxid != replies[0].Zxid+1 {
				t.Errorf("op %d, between two writes: %v", req.Op, replies)
			}
		}
		c.Want(wire.NoNode, get("/a"))
	})
}

func TestCreateTTLWithoutATTLIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t, "-Dzookeeper.extendedTypesEnabled=true"))
	for _, mode := range []wire.CreateMode{wire.Persistent, wire.EphemeralSequential, wire.Container} {
		c.Want(wire.BadArguments, rawclient.Write(wire.Write{
			Op: wire.OpCreateTTL, Path: []byte("/a"), ACL: wire.WorldACL(wire.PermAll), Mode: mode, TTL: -1,
		}))
	}
	c.Want(wire.NoNode, get("/a"))
}

func TestRepeatedACLEntryWithANullIDIsDropped(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	entry := wire.ACLEntry{Perms: wire.PermAll, Scheme: []byte("auth")}
	c.OK(rawclient.Auth("digest", userSecret), rawclient.CreateWithACL("/a", nil, wire.NewACL(entry, entry)))
	if got, want := c.OK(rawclient.GetACL("/a")).ACL(), harness.ACL(wire.PermAll, "digest", userDigest); !bytes.Equal(got, want) {
		t.Errorf("the ACL is %q, want %q", got, want)
	}
}

func TestSyncEchoesItsPathByteForByte(t *testing.T) {
	t.Parallel()
	const path = "/😀"
	if got := harness.Connect(t, standalone(t)).OK(rawclient.OnPath(wire.OpSync, path)).Path(); got != path {
		t.Errorf("got %+q, want %+q", got, path)
	}
}

func TestContainerWithEphemeralFlagsIsNeverEphemeral(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	container := rawclient.Request{Op: wire.OpCreateContainer, Body: createEphemeral("/box").Body}
	harness.Connect(t, s).OK(container, create("/box/a", ""), rawclient.CloseSession())
	harness.Connect(t, s).OK(get("/box"), get("/box/a"))
}

func TestAuthEntryExpandsInTheOrderOfAuthentication(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	c.OK(rawclient.Auth("digest", "b:1"), rawclient.Auth("digest", "c:1"), rawclient.Auth("digest", "a:1"),
		rawclient.CreateWithACL("/a", nil, harness.ACL(wire.PermAll, "auth", "")))
	users := ""
	for e := range c.OK(rawclient.GetACL("/a")).ACL().Entries() {
		users += string(e.ID[:2])
	}
	if users != "b:c:a:" {
		t.Errorf("the users are %q, want b:c:a:", users)
	}
}

func TestWriteBehindSetACLMeetsTheNewACL(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		c := harness.Connect(t, s)
		for i := range 20 {
			path := fmt.Sprintf("/n%d", i)
			c.OK(create(path, ""))
			replies := c.Pipeline(
				rawclient.SetACL(path, wire.WorldACL(wire.PermAdmin), anyVersion), set(path, ""), create(path+"/a", ""),
				rawclient.SetACL(path, wire.WorldACL(wire.PermAll), anyVersion), set(path, ""), create(path+"/a", ""))
			for i, want := range []wire.Code{wire.OK, wire.NoAuth, wire.NoAuth, wire.OK, wire.OK, wire.OK} {
				if replies[i].Code != want {
					t.Fatalf("request %d got code %d, want %d", i, replies[i].Code, want)
				}
			}
		}
	})
}

func TestAuthRepliesComeInRequestOrder(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		c := harness.Connect(t, s)
		c.OK(rawclient.CreateWithACL("/a", nil, harness.ACL(wire.PermAll, "digest", userDigest)))
		// Pipeline fails the test if a reply is out of order. The requests before the auth
		// request must still be denied.
		replies := c.Pipeline(set("/a", ""), get("/a"), rawclient.Auth("digest", userSecret), set("/a", ""), get("/a"))
		for i, want := range []wire.Code{wire.NoAuth, wire.NoAuth, wire.OK, wire.OK, wire.OK} {
			if replies[i].Code != want {
				t.Errorf("request %d got code %d, want %d", i, replies[i].Code, want)
			}
		}
	})
}

func TestWrongPasswordLeavesTheSessionAlone(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, servers *cluster.Cluster, s *cluster.Server) {
		c := harness.Connect(t, s)
		wrong := c.Hello
		wrong.Password = make([]byte, 16)
		for _, addr := range servers.Addrs() {
			if _, err := rawclient.Dial(addr, wrong); !errors.Is(err, rawclient.ErrExpired) {
				t.Fatalf("a wrong password got %v, want the expired reply", err)
			}
			c.OK(set("/", ""))
		}
	})
}

func TestHandshakeIsLimitedTo4KiB(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	helloOf := func(frameSize int) wire.Hello {
		const otherFields = 29
		hello := rawclient.NewSession(harness.LongSession)
		hello.Password = make([]byte, frameSize-otherFields)
		return hello
	}
	if _, err := rawclient.Dial(s.Addr(), helloOf(4097)); !rawclient.IsClosed(err) {
		t.Errorf("a first frame of 4097 bytes got %v, want a closed connection", err)
	}
	harness.Dial(t, s, helloOf(4096)).OK(rawclient.Create("/a", make([]byte, 100_000), wire.Persistent))
}

func TestSASLIsAnsweredAsIfUnconfigured(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	if f := c.OK(set("/", ""), rawclient.SASL("")); f.Zxid != 0 || !bytes.Equal(f.Body, wire.AppendBuf(nil, nil)) {
		t.Errorf("got %v with body %x, want zxid 0 and a null token", f, f.Body)
	}
	c.Want(wire.InvalidACL, rawclient.CreateWithACL("/a", nil, harness.ACL(wire.PermAll, "auth", "")))
}

func TestClientsStayConnectedThroughAnElection(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, *cluster.Server){
		"SIGKILL": func(_ *testing.T, s *cluster.Server) { s.Kill() },
		"SIGTERM": func(t *testing.T, s *cluster.Server) { harness.Check(t, s.Stop()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers, leader := ensemble(t, 3)
			var clients []*harness.Client
			var paths []string
			for _, s := range servers.VotersBut(leader) {
				c, path := harness.Connect(t, s), fmt.Sprintf("/n%d", s.ID)
				c.OK(createEphemeral(path), rawclient.AddWatch("/after", rawclient.PersistentMode))
				clients, paths = append(clients, c), append(paths, path)
			}
			var ended atomic.Bool
			var acked atomic.Int64
			errs := make(chan error, len(clients))
			for i, c := range clients {
				go func() { errs <- writeChain(c, paths[i], &acked, &ended) }()
			}
			harness.Eventually(t, "writes are under way", func() bool { return acked.Load() >= 2000 || len(errs) > 0 })
			end(t, leader)
			ended.Store(true)
			for range clients {
				harness.Check(t, <-errs)
			}
			clients[0].OK(create("/after", ""))
			for _, c := range clients {
				c.WantEvents(event(wire.NodeCreated, "/after"))
			}
		})
	}
}

// writeChain pipelines writes until the flag `ended` is set. Each write expects the version
// that the previous write left, so it fails if a write was lost or applied twice.
func writeChain(c *harness.Client, path string, acked *atomic.Int64, ended *atomic.Bool) error {
	for version := int32(0); !ended.Load(); {
		batch := make([]rawclient.Request, 500)
		for i := range batch {
			batch[i] = rawclient.SetData(path, nil, version)
			version++
		}
		if err := inBackground(c, batch).wait(); err != nil {
			return err
		}
		acked.Add(int64(len(batch)))
	}
	return nil
}

func TestSetWatchesMayExceedTheLimitOnAFrame(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	writer := harness.Connect(t, s)
	paths := func(prefix string) (list []string) {
		for i := range 15_000 {
			list = append(list, fmt.Sprintf("/%s%098d", prefix, i))
		}
		return list
	}
	absent, lasting := paths("a"), paths("p")
	writer.OK(create(absent[7000], ""))
	for _, watches := range []rawclient.Watches{{Exist: absent}, {Exist: absent, Persistent: lasting, Recursive: []string{"/r"}}} {
		c := harness.Connect(t, s)
		// The write makes setWatches wait in the connection's queue. The read after
		// setWatches shows that the server finds the start of the next frame.
		c.OK(set("/", ""), rawclient.SetWatches(0, watches), get("/"))
		c.WantEvents(event(wire.NodeCreated, absent[7000]))
		for _, list := range [][]string{absent, watches.Persistent, watches.Recursive} {
			if len(list) > 0 {
				c.OK(rawclient.CheckWatches(list[0], rawclient.AnyWatches), rawclient.CheckWatches(list[len(list)-1], rawclient.AnyWatches))
			}
		}
	}
	malformed := rawclient.SetWatches(0, rawclient.Watches{Exist: absent})
	malformed.Body = malformed.Body[:len(malformed.Body)-10]
	if _, err := writer.Do(malformed); !rawclient.IsClosed(err) {
		t.Errorf("a setWatches that ends within a path gave %v", err)
	}
}
