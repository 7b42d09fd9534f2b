//go:build interop

package differential

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// A target is one side of the comparison: the Apache cluster or the zooid cluster, with the
// clients that send it the generated requests.
type target struct {
	renderer
	ensemble bool
	// addrs holds the addresses that clients use. In an ensemble it leaves out the leader,
	// because a sync request on Apache's leader can return before that server has applied a
	// commit that a follower has already shown.
	addrs []string
	// witnesses holds one extra connection to each address. The method settle uses these
	// connections to bring every server up to date.
	witnesses []*rawclient.Conn
	conns     [clients]*rawclient.Conn // the latest connection of each client
	online    [clients]bool
}

func newTarget(t *testing.T, c *cluster.Cluster) *target {
	leader := harness.AwaitLeader(t, c)
	harness.Check(t, c.Nudge(t.Context()))
	tg := &target{renderer: newRenderer(), ensemble: len(c.Servers) > 1, addrs: c.Addrs()}
	if tg.ensemble {
		tg.addrs = slices.DeleteFunc(tg.addrs, func(addr string) bool { return addr == leader.Addr() })
	}
	for _, addr := range tg.addrs {
		conn, err := rawclient.Dial(addr, rawclient.NewSession(harness.LongSession))
		harness.Check(t, err)
		t.Cleanup(conn.Close)
		tg.witnesses = append(tg.witnesses, conn)
	}
	base, err := tg.settle()
	harness.Check(t, err)
	tg.base = base
	return tg
}

// settle sends a sync request to every server that clients use, and returns the last zxid.
func (tg *target) settle() (int64, error) {
	var zxid int64
	for _, w := range tg.witnesses {
		if _, err := w.Do(rawclient.Sync()); err != nil {
			return 0, err
		}
		zxid = max(zxid, w.LastZxid)
	}
	return zxid, nil
}

// run carries out a step, and returns lines that describe everything that any client
// received during the step.
func (tg *target) run(s step) ([]string, error) {
	before := tg.witnesses[0].LastZxid
	lines, frames, err := tg.act(s)
	if err != nil {
		return nil, fmt.Errorf("%w, after %v", err, frames)
	}
	after, err := tg.settle()
	if err != nil {
		return nil, err
	}
	if takesUncountedZxids(s, tg.ensemble) {
		tg.leaveOut(before, after)
	}
	if s.action == resume {
		s.requests = []request{plain(rawclient.SetWatches(0, s.watches))}
	}
	lines = append(lines, tg.frames(s.client, s.requests, frames, s.action == closeSession)...)
	// Count all znodes. Otherwise a znode that exists only on Apache or only on zooid would go
	// unnoticed unless a later request named it.
	count, err := tg.witnesses[0].Do(rawclient.OnPath(wire.OpGetAllChildrenNumber, "/"))
	if err != nil {
		return nil, err
	}
	lines = append(lines, fmt.Sprintf("last zxid %s, %#x nodes", tg.zxid(after), count[0].Body))

	// Collect the watch events that the step caused for every client. A ping does that,
	// because its reply arrives after those events.
	ping := plain(rawclient.Ping())
	for client, conn := range tg.conns {
		if !tg.online[client] {
			continue
		}
		frames, err := conn.Do(ping.Request)
		if err != nil {
			return nil, fmt.Errorf("client %d: %w", client, err)
		}
		lines = append(lines, tg.frames(client, []request{ping}, frames, s.action == closeSession)...)
	}
	return lines, nil
}

func (tg *target) act(s step) (lines []string, frames []rawclient.Frame, err error) {
	conn := tg.conns[s.client]
	switch s.action {
	case open, resume:
		return tg.connect(s)
	case resumeRefused:
		return nil, nil, tg.resumeRefused(s)
	case drop:
		conn.Close()
		tg.online[s.client] = false
		return nil, nil, nil
	}
	var requests []rawclient.Request
	for _, req := range s.requests {
		requests = append(requests, req.Request)
	}
	frames, err = conn.Do(requests...)
	if err == nil && (s.action == sendFatal || s.action == closeSession) {
		defer conn.Close()
		tg.online[s.client] = false
		if f, err := conn.Next(); !rawclient.IsClosed(err) {
			return nil, frames, errors.Join(err, fmt.Errorf("the connection stayed open (%v)", f))
		}
	}
	return nil, frames, err
}

func (tg *target) connect(s step) (lines []string, frames []rawclient.Frame, err error) {
	hello := rawclient.NewSession(0)
	if s.action == resume {
		hello = tg.conns[s.client].Resumption()
	}
	hello.Timeout, hello.HasReadOnly = s.timeout, !s.oldHello
	conn, err := rawclient.Dial(tg.addr(s), hello)
	if err != nil {
		return nil, nil, err
	}
	tg.conns[s.client], tg.online[s.client] = conn, true
	if s.action == resume {
		frames, err = conn.Do(rawclient.SetWatches(hello.LastZxid, s.watches))
	}
	return []string{tg.hello(conn.Hello)}, frames, err
}

func (tg *target) resumeRefused(s step) error {
	hello := tg.conns[s.client].Resumption()
	if s.wrongPassword {
		hello.Password = make([]byte, 16)
	}
	conn, err := rawclient.Dial(tg.addr(s), hello)
	if err == nil {
		conn.Close()
		return errors.New("the session was resumed")
	}
	if errors.Is(err, rawclient.ErrExpired) {
		return nil
	}
	return err
}

func (tg *target) addr(s step) string { return tg.addrs[s.server%len(tg.addrs)] }
