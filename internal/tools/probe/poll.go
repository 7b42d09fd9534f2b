package probe

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"sync"
	"time"
)

// A Reading is a Member together with the request counters that the server has kept since it
// started.
type Reading struct {
	Member
	Received  int64   `json:"received"`
	LatencyMs float64 `json:"latencyMs"` // the mean latency of requests
}

// Poll sends the four-letter word srvr to each server. The parameter `limit` is the timeout
// for each answer. Unlike Survey it makes no writes, so it is cheap to call continuously.
func Poll(ctx context.Context, addrs []string, secure *tls.Config, limit time.Duration) []Reading {
	all := make([]Reading, len(addrs))
	var asking sync.WaitGroup
	for i, addr := range addrs {
		asking.Go(func() { all[i] = read(ctx, addr, secure, limit) })
	}
	asking.Wait()
	var leader Member
	for _, r := range all {
		if r.Role == "leader" && r.zxid >= leader.zxid {
			leader = r.Member
		}
	}
	for i := range all {
		// A server may seem behind only because it answered before the leader did. Ask it
		// again before reporting a lag.
		if r := &all[i]; r.Zxid != "" && r.behind(leader.zxid) > 0 {
			asking.Go(func() {
				*r = read(ctx, r.Address, secure, limit)
				if r.Zxid != "" {
					r.Lag = r.behind(leader.zxid)
				}
			})
		}
	}
	asking.Wait()
	return all
}

func read(ctx context.Context, addr string, secure *tls.Config, limit time.Duration) Reading {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	r := Reading{Member: Member{Address: addr}}
	answer, err := Word(ctx, addr, "srvr", secure)
	if err == nil {
		err = r.parse(answer)
	}
	if err != nil {
		r.Role, r.Error = Unreachable, err.Error()
	}
	for line := range strings.Lines(answer) {
		_, _ = fmt.Sscanf(line, "Received: %d", &r.Received) // both scans fail on other lines
		_, _ = fmt.Sscanf(line, "Latency min/avg/max: %d/%g", new(int), &r.LatencyMs)
	}
	return r
}
