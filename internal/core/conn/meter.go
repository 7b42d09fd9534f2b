package conn

import (
	"bytes"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/usage"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A meter is the list of tallies that are counting. It is replaced, and never changed.
type meter struct {
	tallies []*usage.Tally
	// number goes up with each new tally.
	number int64
}

// BeginTally makes t count the requests that are answered from now on.
func (h *Hub) BeginTally(t *usage.Tally) {
	h.tallied++
	next := &meter{[]*usage.Tally{t}, h.tallied}
	if m := h.meter.Load(); m != nil {
		next.tallies = append(next.tallies, m.tallies...)
	}
	h.meter.Store(next)
}

// EndTally undoes BeginTally.
func (h *Hub) EndTally(t *usage.Tally) {
	rest := slices.DeleteFunc(slices.Clone(h.meter.Load().tallies), func(other *usage.Tally) bool { return other == t })
	if len(rest) == 0 {
		h.meter.Store(nil)
	} else {
		h.meter.Store(&meter{rest, h.tallied})
	}
}

// countUsage counts a request that has been answered with so many bytes, if a tally is counting.
func (c *Conn) countUsage(req *request, replyBytes int, work time.Duration) {
	m := c.hub.meter.Load()
	if m == nil || req.op == wire.OpPing {
		return
	}
	if c.sampledFor != m.number {
		c.sampledFor, c.sampler = m.number, usage.Sampler{}
	}
	u := usage.Usage{Requests: 1, BytesIn: int64(opcodeEnd + len(req.body)), BytesOut: int64(max(replyBytes, 0)), Work: work}
	if req.route == byTxn {
		u.Writes = 1
	}
	times := c.sampler.Next(&u)
	if times == 0 {
		return
	}
	path := req.path()
	for _, t := range m.tallies {
		t.Add(c.who(), path, u, times)
	}
}

func (c *Conn) who() usage.Client {
	return usage.Client{Session: c.hello.Session, Addr: c.addr, User: c.auth.user}
}

// path returns the path that the request names, or nil. For a multi or a multiRead, it is the deepest
// one that holds the paths of all entries.
func (req *request) path() (common []byte) {
	wire.EachPath(req.op, req.body, func(path []byte) {
		if common == nil {
			common = path
			return
		}
		same := 0
		for same < min(len(common), len(path)) && common[same] == path[same] {
			same++
		}
		endsName := func(p []byte) bool { return same == len(p) || p[same] == '/' }
		if !endsName(common) || !endsName(path) {
			same = bytes.LastIndexByte(common[:same], '/')
		}
		common = common[:min(max(same, 1), len(common))]
	})
	return common
}

// CountWatches adds the watches that the given connections hold to t. By path it stops after
// maxWatchedPaths, and then returns false. It is safe to call from any goroutine.
func (h *Hub) CountWatches(t *usage.Tally, conns []*Conn) (complete bool) {
	const maxWatchedPaths = 200_000
	if t.By == usage.ByPath {
		seen := 0
		h.watches.Each(watch.Any, func(path string, watchers []*Conn) bool {
			t.Add(usage.Client{}, []byte(path), usage.Usage{Watches: int64(len(watchers))}, 1)
			seen++
			return seen <= maxWatchedPaths
		})
		return seen <= maxWatchedPaths
	}
	for _, c := range conns {
		if held := c.Watches(); held > 0 {
			c.mu.Lock()
			who := c.who()
			c.unlock()
			t.Add(who, nil, usage.Usage{Watches: int64(held)}, 1)
		}
	}
	return true
}

// Watches returns how many watches the connection holds. It is safe to call from any goroutine.
func (c *Conn) Watches() int { return c.hub.watches.Held(&c.reader.watcher) }
