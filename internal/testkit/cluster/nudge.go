package cluster

import (
	"context"
	"io"
	"time"

	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// Nudge opens a session on each Apache member of an ensemble, and pings on the session
// until ctx ends. Opening the sessions uses up zxids before Nudge returns; the pings use
// none.
//
// An idle Apache 3.8.0 member sometimes leaves a request unprocessed until the next
// request arrives. Real clients hide this with their pings, but rawclient sends none.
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
		// Send the ping without waiting for the reply to the previous ping, which may itself
		// be the request that is stuck.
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

// discardReplies reads and discards the replies on conn. When the server closes the
// connection it closes conn too, so that the next ping fails and keepPinging reconnects.
func discardReplies(conn *rawclient.Conn) {
	defer conn.Close()
	if conn.Socket().SetReadDeadline(time.Time{}) == nil {
		_, _ = io.Copy(io.Discard, conn.Socket())
	}
}
