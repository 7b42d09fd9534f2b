package cluster

import (
	"context"
	"io"
	"time"

	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// Nudge opens a session on each Apache member, and pings on it until ctx ends.
// The sessions' zxids are taken before it returns, and no more after that.
//
// An idle Apache 3.8.0 member now and then sits on a request until the next one
// arrives. Real clients hide that with their pings, and rawclient sends none.
func (c *Cluster) Nudge(ctx context.Context) error {
	for _, s := range c.Servers {
		if s.kind != Apache || len(c.Servers) == 1 {
			continue
		}
		conn, err := rawclient.Dial(s.Addr(), rawclient.NewSession(2*time.Minute))
		if err != nil {
			return err
		}
		go keepPinging(ctx, s.Addr(), conn)
	}
	return nil
}

func keepPinging(ctx context.Context, addr string, conn *rawclient.Conn) {
	defer func() { conn.Close() }()
	go discardReplies(conn)
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		// No ping waits for the one before it, which may be the very request that is stuck.
		if conn.Send(rawclient.Ping()) == nil {
			continue
		}
		conn.Close()
		if resumed, err := rawclient.Dial(addr, conn.Resumption()); err == nil {
			conn = resumed
			go discardReplies(conn)
		}
	}
}

// discardReplies closes conn when the server does, so that the next ping fails.
func discardReplies(conn *rawclient.Conn) {
	defer conn.Close()
	if conn.Socket().SetReadDeadline(time.Time{}) == nil {
		_, _ = io.Copy(io.Discard, conn.Socket())
	}
}
