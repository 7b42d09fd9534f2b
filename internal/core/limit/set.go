package limit

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// burst is for how long unused rate is saved up. It exceeds the time between two ticks of a server,
// at which waiting requests are let in.
const burst = 100 * time.Millisecond

// mostShared is the longest that one large request makes other clients wait. Its own client waits for
// the rest of what it costs.
const mostShared = 2 * time.Second

// A Set applies a list of rules. It is safe for concurrent use.
type Set struct {
	buckets []*bucket
	byPath  map[string]*bucket
	// longestPath saves looking up the ancestors of a path that are too long to have a rule.
	longestPath int
}

// A bucket is a rule, and how much of its rates has been used.
type bucket struct {
	Rule
	network netip.Prefix

	mu sync.Mutex
	// requestsPaid and bytesPaid are the times by which the rates will have covered all requests
	// that have a ticket.
	requestsPaid, bytesPaid time.Duration
	delayed                 int64
}

// NewSet returns the Set of the given rules, or nil if there are none. The rules that the earlier
// Set has too keep their counts. That Set may be nil.
func NewSet(rules []Rule, earlier *Set) *Set {
	if len(rules) == 0 {
		return nil
	}
	s := &Set{byPath: map[string]*bucket{}}
	for _, r := range rules {
		b := earlier.find(r)
		if b == nil {
			b = &bucket{Rule: r}
			b.network, _ = parseNetwork(r.Target) // It is used only for a rule whose target is an address.
		}
		s.buckets = append(s.buckets, b)
		if r.Kind == Subtree {
			s.byPath[r.Target], s.longestPath = b, max(s.longestPath, len(r.Target))
		}
	}
	return s
}

func (s *Set) find(r Rule) *bucket {
	if s != nil {
		if i := slices.IndexFunc(s.buckets, func(b *bucket) bool { return b.Rule == r }); i >= 0 {
			return s.buckets[i]
		}
	}
	return nil
}

// Delayed returns how many requests the rule has made wait. The Set may be nil.
func (s *Set) Delayed(r Rule) int64 {
	b := s.find(r)
	if b == nil {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.delayed
}

// A Client is a Set as it applies to one connection.
type Client struct {
	set *Set
	own []*bucket
	// paid is when the client's own requests will have been covered in full.
	paid time.Duration
	// Banned means that a rule bans the client's address or one of its users.
	Banned bool
}

// For returns the rules for a client with this address, that has logged in as these users.
func (s *Set) For(addr netip.Addr, users []string) Client {
	c := Client{set: s}
	for _, b := range s.buckets {
		if b.Kind == Address && b.network.Contains(addr.Unmap().WithZone("")) || b.Kind == User && slices.Contains(users, b.Target) {
			c.own, c.Banned = append(c.own, b), c.Banned || b.Ban
		}
	}
	return c
}

// Set returns the Set that c came from, or nil for the zero Client.
func (c *Client) Set() *Set { return c.set }

// A Ticket is a request's place in the line of each rule that it matches. Places are given out in
// the order of arrival, so the clients that share a rule share its rate.
type Ticket struct {
	// Due is when the request may be served.
	Due     time.Duration
	charges []charge
}

type charge struct {
	bucket          *bucket
	entries         int
	requests, bytes time.Duration
}

// Reserve charges a request to its rules, and makes t its ticket. The parameter `size` is the bytes
// of the request and of its reply. Each entry of a multi counts as a request.
func (c *Client) Reserve(t *Ticket, op wire.Op, body []byte, size int, now time.Duration) {
	t.Due, t.charges = max(now, c.paid), t.charges[:0]
	entries := 0
	wire.EachPath(op, body, func(path []byte) {
		entries++
		for ; len(c.set.byPath) > 0 && len(path) > 0; path, _ = wire.SplitPath(path) {
			if len(path) <= c.set.longestPath {
				t.count(c.set.byPath[string(path)])
			}
			if len(path) == 1 {
				break
			}
		}
	})
	entries = max(entries, 1)
	for _, b := range c.own {
		t.charges = append(t.charges, charge{bucket: b, entries: entries})
	}
	var cost time.Duration
	for i := range t.charges {
		ch := &t.charges[i]
		requests, bytes := timeFor(ch.entries, ch.bucket.Requests), timeFor(size*ch.entries/entries, ch.bucket.Bytes)
		const smallRequest = 1 << 10
		ch.requests = min(requests, max(mostShared, timeFor(1, ch.bucket.Requests)))
		ch.bytes = min(bytes, max(mostShared, timeFor(smallRequest, ch.bucket.Bytes)))
		t.Due = max(t.Due, ch.pay(now))
		if requests > ch.requests || bytes > ch.bytes {
			cost = max(cost, requests, bytes)
		}
	}
	if cost > 0 {
		c.paid = t.Due + cost
	}
}

// count adds one entry to the ticket's charge for a bucket, which may be nil.
func (t *Ticket) count(b *bucket) {
	if b == nil {
		return
	}
	if i := slices.IndexFunc(t.charges, func(ch charge) bool { return ch.bucket == b }); i >= 0 {
		t.charges[i].entries++
	} else {
		t.charges = append(t.charges, charge{bucket: b, entries: 1})
	}
}

func timeFor(amount int, rate float64) time.Duration {
	if rate == 0 {
		return 0
	}
	// No single request holds up its client for longer than this, however large it is.
	const longest = time.Hour
	return time.Duration(min(float64(amount)/rate*float64(time.Second), float64(longest)))
}

// pay adds the charge to its bucket, and returns when the charges before it are covered.
func (ch *charge) pay(now time.Duration) (due time.Duration) {
	b := ch.bucket
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requestsPaid, b.bytesPaid = max(b.requestsPaid, now-burst), max(b.bytesPaid, now-burst)
	if due = max(b.requestsPaid, b.bytesPaid); due > now {
		b.delayed++
	}
	b.requestsPaid, b.bytesPaid = b.requestsPaid+ch.requests, b.bytesPaid+ch.bytes
	return due
}

// Cancel gives back what a request that will not be served was charged. Otherwise a client that
// keeps reconnecting would push the others' places ever further into the future.
func (t *Ticket) Cancel() {
	for _, ch := range t.charges {
		ch.bucket.mu.Lock()
		ch.bucket.requestsPaid -= ch.requests
		ch.bucket.bytesPaid -= ch.bytes
		ch.bucket.mu.Unlock()
	}
	t.charges = t.charges[:0]
}
