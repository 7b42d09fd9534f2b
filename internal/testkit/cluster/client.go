package cluster

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// Connect opens or resumes a session. Like any client, it tries again when the
// server hangs up on the handshake, because the server may be in an election.
func (s *Server) Connect(hello wire.Hello) (conn *rawclient.Conn, err error) {
	late := Await(s.String()+" answers a handshake", func() bool {
		conn, err = rawclient.Dial(s.Addr(), hello)
		return !rawclient.IsClosed(err)
	})
	return conn, errors.Join(late, err)
}

// Succeed pipelines requests that must all succeed, and returns the replies.
func Succeed(conn *rawclient.Conn, requests ...rawclient.Request) ([]rawclient.Frame, error) {
	var replies []rawclient.Frame
	// Batches of 900 stay below the number of outstanding requests at which Apache
	// throttles clients. Apache 3.8.0 has hung on longer pipelines.
	for batch := range slices.Chunk(requests, 900) {
		frames, err := conn.Do(batch...)
		if err != nil {
			return nil, err
		}
		frames, _ = rawclient.Split(frames)
		replies = append(replies, frames...)
	}
	for i, f := range replies {
		if f.Code != wire.OK {
			return nil, fmt.Errorf("op %d %.60q got the %v", requests[i].Op, requests[i].Body, f)
		}
	}
	return replies, nil
}

// Get asks the AdminServer for a page, such as /readyz. It needs Options.Admin.
func (s *Server) Get(path string) (code int, body string, err error) {
	// Keep-alives are off, because a reused connection could belong to a server process
	// that has ended since.
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get("http://" + s.SpareAddr(0) + path)
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text), err
}
