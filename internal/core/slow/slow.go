// Package slow keeps a server's recent slow requests, and where their time went.
package slow

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	// One stall makes thousands of requests slow. So that it does not push out the earlier ones, only
	// the slowest perInterval of each interval are kept.
	interval    = 10 * time.Second
	perInterval = 32
	capacity    = 4096
	// MaxPath is how many bytes of a request's path are kept.
	MaxPath = 256
)

// Phases say where a request's time went. They add up to all of it.
type Phases struct {
	// Queue is time on the client's own server: behind other requests, or taking turns with them.
	Queue time.Duration
	// NoQuorum is time in which the server had no serving lease, as during an election.
	NoQuorum time.Duration
	// Leader is time on the way to the leader and back, and in the leader's queue. If the leader does
	// not say what delayed a commit, that time is here too.
	Leader time.Duration
	// Disk is time until the leader had the txn on its disk.
	Disk time.Duration
	// Quorum is the further time until a quorum had it. If Followed is true, Follower is the server
	// whose ACK came last.
	Quorum   time.Duration
	Follower int64
	Followed bool
	// Client is time in which the client had not read its earlier replies.
	Client time.Duration
}

// A Request is one slow request.
type Request struct {
	// At is when it was answered, on the server's monotonic clock.
	At, Took time.Duration
	Session  int64
	Addr     netip.AddrPort
	User     string
	Op       wire.Op
	Path     string
	// Zxid is the txn of a write.
	Zxid txn.Zxid
	Phases
}

// A Log holds recent slow requests. It is safe for concurrent use, and the zero Log is empty.
type Log struct {
	mu sync.Mutex
	// kept is ordered by interval. Its last `current` elements are of the interval that ends at `ends`.
	kept    []Request
	current int
	ends    time.Duration
	total   int64
	// worst is the slowest of the `fresh` requests that have come since the last TakeWorst.
	worst Request
	fresh int
}

// Add counts a slow request. It calls `describe` only if the request is to be kept.
func (l *Log) Add(now, took time.Duration, describe func() Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total++
	l.fresh++
	if now >= l.ends {
		l.ends, l.current = now+interval, 0
	}
	at := l.place(took)
	if at < 0 && took <= l.worst.Took {
		return
	}
	r := describe()
	r.At, r.Took = now, took
	if at >= 0 {
		l.kept[at] = r
	}
	if took > l.worst.Took {
		l.worst = r
	}
}

// place returns the index at which to keep a request of the present interval, or -1.
func (l *Log) place(took time.Duration) (at int) {
	if l.current < perInterval {
		if len(l.kept) == capacity {
			l.kept = slices.Delete(l.kept, 0, perInterval)
		}
		l.kept, l.current = append(l.kept, Request{}), l.current+1
		return len(l.kept) - 1
	}
	at = -1
	for i := len(l.kept) - l.current; i < len(l.kept); i++ {
		if l.kept[i].Took < took {
			at, took = i, l.kept[i].Took
		}
	}
	return at
}

// Recent returns the requests that have been kept.
func (l *Log) Recent() []Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.kept)
}

// Total returns how many requests have been slow, whether they were kept or not.
func (l *Log) Total() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

// TakeWorst returns how many requests have been slow since the last call, and the slowest of them.
func (l *Log) TakeWorst() (worst Request, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	worst, count, l.worst, l.fresh = l.worst, l.fresh, Request{}, 0
	return worst, count
}
