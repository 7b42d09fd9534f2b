package replica

import (
	"net/netip"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func (deafSocket) Wake()   {}
func (deafSocket) Resume() {}

func (b *bench) hello(h wire.Hello) (c *conn.Conn) {
	b.turn(func() {
		c = b.Connect(netip.MustParseAddrPort("127.0.0.1:1"), deafSocket{})
		c.Feed(h.AppendClient(nil), b.now)
		b.Forward(c)
	})
	return c
}

func TestLocalSessionExpiresAfterAResumeFromAClosedConnection(t *testing.T) {
	b := newBench(t)
	t.Cleanup(b.history.Close)
	b.cfg.Sessions.Local = true
	asLeader, _ := conversations()
	b.turn(func() { b.AcceptPeer(zab.ElectionPort, deafSocket{}).Receive(voteFor(2, 0)) })
	b.turn(func() { b.dialled.Receive(asLeader) })

	first := b.hello(wire.Hello{Timeout: 1000})
	id, _, joined := first.Expiry()
	resume := wire.Hello{Timeout: 1000, Session: id, Password: b.passwords.Issue(id)}
	live, dead := b.hello(resume), b.hello(resume)
	b.turn(func() { b.Disconnect(dead) })
	const syncReply = 7
	b.turn(func() { b.dialled.Receive(packet(syncReply, 0, nil)) })
	if _, _, resumed := live.Expiry(); !joined || !resumed {
		t.Fatalf("joined: %v, resumed: %v", joined, resumed)
	}
	b.turn(func() { b.dialled.Receive(packet(syncReply, 0, nil)) })
	b.turn(func() { b.Disconnect(first); b.Disconnect(live) })
	if b.locals.Alive(id, b.now+b.cfg.MaxSessionTimeout+time.Second) {
		t.Error("the session outlives every timeout")
	}
}
