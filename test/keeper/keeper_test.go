package keeper

import (
	"bytes"
	"maps"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	anyVersion = rawclient.AnyVersion
	noLimit    = 1<<32 - 1
	// allFlags has the flags 0 to 6, 9, 10, 11 and 13.
	allFlags, noFlags = "\xfe\x72", "\x00\x00"
)

func withKeeper(settings map[string]string) map[string]string {
	all := map[string]string{"zooid.keeper": "true"}
	maps.Copy(all, settings)
	return all
}

// standalone starts a server with the dialect and the given settings, and connects to it.
func standalone(t *testing.T, settings map[string]string) (*cluster.Server, *harness.Client) {
	t.Helper()
	t.Parallel()
	_, s := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Settings: withKeeper(settings)})
	return s, harness.Connect(t, s)
}

func restart(t *testing.T, s *cluster.Server, keeper string) {
	t.Helper()
	s.Kill()
	harness.Check(t, s.Configure(map[string]string{"zooid.keeper": keeper}))
	harness.Check(t, s.Start())
}

func create(path string) rawclient.Request {
	return rawclient.Create(path, []byte(path), wire.Persistent)
}

func ensure(path string) rawclient.Request {
	return rawclient.CreateIfNotExists(path, []byte(path), wire.Persistent)
}

func get(path string) rawclient.Request { return rawclient.GetData(path, false) }

func forbid(path string, perm wire.Perm) rawclient.Request {
	return rawclient.SetACL(path, wire.WorldACL(wire.PermAll&^perm), anyVersion)
}

func event(kind wire.EventType, path string) rawclient.Event {
	return rawclient.Event{Type: kind, Path: path}
}

// encode returns the fields in ZooKeeper's encoding. A []byte counts as already encoded.
func encode(fields ...any) (b []byte) {
	for _, field := range fields {
		switch v := field.(type) {
		case int:
			b = wire.AppendInt(b, int32(v))
		case string:
			b = wire.AppendString(b, v)
		case wire.Stat:
			b = v.Append(b)
		default:
			b = append(b, field.([]byte)...)
		}
	}
	return b
}

// header encodes what precedes each result of a multi or a multiRead.
func header(op wire.Op, code wire.Code) []byte {
	return append(encode(int(op)), encode([]byte{0}, int(code))...)
}

func failed(code wire.Code) []byte { return encode(header(-1, code), int(code)) }
func end() []byte                  { return encode(-1, []byte{1}, -1) }

func wantBody(c *harness.Client, req rawclient.Request, fields ...any) {
	c.T.Helper()
	if got, want := c.OK(req).Body, encode(fields...); !bytes.Equal(got, want) {
		c.T.Fatalf("op %d %q:\n got %x\nwant %x", req.Op, req.Body, got, want)
	}
}

func statOf(c *harness.Client, path string) wire.Stat {
	c.T.Helper()
	return c.OK(rawclient.Exists(path, false)).Stat()
}

// flagsOf returns the feature flags that a new client of s reads, or "" if there are none to read.
func flagsOf(t *testing.T, s *cluster.Server) string {
	t.Helper()
	c := harness.AwaitSession(t, s, harness.LongSession)
	defer c.Close()
	replies, err := c.Do(rawclient.Sync(), get(wire.FeatureFlagsPath))
	if err != nil {
		return err.Error()
	}
	return string(replies[1].Data())
}

func awaitFlags(t *testing.T, want string, servers ...*cluster.Server) {
	t.Helper()
	for _, s := range servers {
		harness.Eventually(t, s.String()+" has the expected flags", func() bool { return flagsOf(t, s) == want })
	}
}

// wantFlags is for flags that must be right as soon as the servers serve.
func wantFlags(t *testing.T, want string, servers ...*cluster.Server) {
	t.Helper()
	for _, s := range servers {
		if got := flagsOf(t, s); got != want {
			t.Fatalf("%v has the flags %q, want %q", s, got, want)
		}
	}
}
