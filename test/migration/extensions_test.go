//go:build interop

package migration

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const silenceLimit = time.Second

func TestServerThatWasRolledBackIsTreatedAsApache(t *testing.T) {
	t.Parallel()
	e := start(t, cluster.Options{Voters: zooid.Times(3), Proxied: true, Settings: map[string]string{
		"zooid.silenceLimit": fmt.Sprint(silenceLimit.Milliseconds()), "syncLimit": "80",
	}})
	s := e.VotersBut(e.Leader())[0]

	// Make s first the leader and then a follower, so that the other servers have seen it
	// as a zooid server in both roles.
	tap := e.Network.Tap(s)
	e.elect(s)
	e.elect(e.VotersBut(s)[0])
	written := e.write(e.Servers...)
	if _, extensions := decode(tap); len(extensions) == 0 {
		t.Fatal("the tap shows no extension between zooid servers")
	}

	harness.Check(t, s.Stop())
	tap = e.Network.Tap(s)
	e.startAs(s, apache)
	harness.Check(t, e.Nudge(t.Context()))
	written = append(written, e.write(e.Servers...)...)
	e.wantPauseForgiven(s, s)
	e.wantSessionsKeptAliveThrough(s)

	e.elect(s)
	written = append(written, e.write(e.Servers...)...)
	e.wantPauseForgiven(s, e.VotersBut(s)...)
	e.wantSessionsKeptAliveThrough(e.VotersBut(s)[0])
	e.wantOneTree(e.Servers, written...)

	kinds, extensions := decode(tap)
	if len(extensions) > 0 || kinds[commitPacket] == 0 || kinds[ackPacket] == 0 {
		t.Errorf("Apache was sent these packets, by type: %v; and these extensions: %q", kinds, extensions)
	}
}

// wantPauseForgiven pauses a server for longer than zooid.silenceLimit, zooid's short timeout
// for a silent peer. That timeout must not apply on a link with Apache. It checks that the
// leader stays the same, and that none of the learners has to synchronize again.
func (e ensemble) wantPauseForgiven(paused *cluster.Server, learners ...*cluster.Server) {
	e.T.Helper()
	leader, before := e.Leader(), map[*cluster.Server]syncs{}
	for _, s := range learners {
		before[s] = e.syncsOf(s)
	}
	harness.Check(e.T, paused.Pause())
	time.Sleep(3 * silenceLimit) // This is the length of the pause, not a wait for some condition.
	harness.Check(e.T, paused.Resume())
	e.write(e.Servers...)
	e.wantRoles(leader)
	for _, s := range learners {
		e.wantSyncs(s, before[s], syncs{})
	}
}

// wantSessionsKeptAliveThrough checks that a follower reports its clients' activity to
// the leader. An active session on the follower must outlive a silent session that is
// younger and has a longer timeout.
func (e ensemble) wantSessionsKeptAliveThrough(follower *cluster.Server) {
	e.T.Helper()
	const timeout = 4 * time.Second
	alive, silent := harness.AwaitSession(e.T, follower, timeout), harness.AwaitSession(e.T, follower, timeout+time.Second)
	silent.OK(create("/silent", wire.Ephemeral))
	e.Eventually("the silent session expires", func() bool {
		replies, err := alive.Do(rawclient.Exists("/silent", false))
		harness.Check(e.T, err)
		return replies[0].Code == wire.NoNode
	})
	alive.OK(create("/alive", wire.Ephemeral), rawclient.CloseSession())
}

// These are the type numbers of packets in Apache's quorum protocol. lastPacket is the
// highest type that Apache knows.
const (
	ackPacket    = 3
	commitPacket = 4
	pingPacket   = 5
	snapPacket   = 15
	lastPacket   = 19
)

// decode counts the recorded packets by type, and describes each packet that uses one of
// zooid's extensions to the protocol. It does not look for cumulative ACKs and COMMITs,
// because Apache would hang or exit on those and fail the test anyway.
func decode(tap *cluster.Tap) (kinds map[int32]int, extensions []string) {
	kinds = map[int32]int{}
	for _, stream := range tap.Streams() {
		for len(stream) > 0 {
			r := wire.NewReader(stream)
			kind, _, data := r.Int(), r.Long(), r.Buf()
			for range 2 * r.Count(8) {
				r.Buf() // Skip the scheme or the id of an identity in the packet's auth info.
			}
			if r.Err() != nil {
				break // The rest of the packet has not arrived yet.
			}
			kinds[kind]++
			if kind > lastPacket || kind == pingPacket && !onlySessions(data) {
				extensions = append(extensions, fmt.Sprintf("type %d with %x", kind, data))
			}
			stream = r.Rest()
			if kind == snapPacket {
				_, stream, _ = bytes.Cut(stream, []byte("BenWasHere"))
			}
		}
	}
	return kinds, extensions
}

// onlySessions reports whether a ping's data has only what Apache expects: pairs of a
// session id and a timeout. The top byte of a session id is the id of a server.
func onlySessions(data []byte) bool {
	for r := wire.NewReader(data); len(r.Rest()) > 0; {
		server, timeoutMs := r.Long()>>56, int64(r.Int())
		if r.Err() != nil || server < 1 || timeoutMs < 1 || timeoutMs > harness.LongSession.Milliseconds() {
			return false
		}
	}
	return true
}
