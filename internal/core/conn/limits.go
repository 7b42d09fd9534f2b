package conn

import "time"

// Limits say how connections share memory and processor time. The simulator makes them tiny, so
// that short runs reach them.
type Limits struct {
	// Total is the memory budget: the bytes of requests, replies and events that all connections
	// together may hold.
	Total int
	// Allowance is the bytes that each connection may hold even when Total is used up, so that
	// greedy clients cannot starve a modest one.
	Allowance int
	// Share is the size from which a node's data is sent from the tree, and not from a copy. A
	// connection that has this many bytes of output waiting also shares its events with others.
	Share int
	// Slice is how much work a connection may do in one hold of the tree's lock.
	Slice time.Duration
	// Watches is the most memory that one connection's watches may take.
	Watches int
}

// DefaultLimits returns the limits of a real server.
func DefaultLimits() Limits {
	return Limits{Total: 64 << 20, Allowance: 16 << 10, Share: 8 << 10, Slice: 500 * time.Microsecond, Watches: 2 << 30}
}

const (
	// connBudget is the most that one connection may hold before the server stops reading from
	// it. A single request or reply may be larger.
	connBudget = 2 << 20
	// maxBacklog is the most events that may pile up for one connection, and the most replies
	// that came out larger than expected. It also limits a multiRead's reply.
	maxBacklog     = 64 << 20
	multiReadLimit = "a multiRead of more than 64 MiB"
	// maxBuffer is the size at which output continues in a new buffer.
	maxBuffer = 256 << 10
)
