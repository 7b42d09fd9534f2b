package conn

import (
	"sync"
	"sync/atomic"

	"github.com/zooid/zooid/internal/core/refusal"
)

// These limits bound the memory that clients hold in requests, replies and events, in bytes.
const (
	// totalBudget is what all connections together may hold. Above it, the server
	// stops reading requests.
	totalBudget = 64 << 20
	// hardBudget is a second limit on all connections together. Above it, the server
	// closes the clients that let events pile up. Events keep coming even when no
	// requests are read.
	hardBudget = totalBudget * 5 / 4
	// connBudget is what one connection may hold before the server stops reading from it.
	// A single request or reply may be larger.
	connBudget = 2 << 20
	// allowance is what each connection may hold even when totalBudget is used up, so
	// that greedy clients cannot starve a modest one.
	allowance = 16 << 10
	// maxBacklog is the most output that may pile up for one connection, from events or
	// from replies that came out larger than expected. It also limits a multiRead's reply.
	maxBacklog     = 64 << 20
	multiReadLimit = "a multiRead of more than 64 MiB"
	// maxPooled is the largest output buffer that is kept for reuse.
	maxPooled = 256 << 10
)

// A budget counts the memory that all connections hold, and keeps their spare output
// buffers. It is safe to use from any goroutine.
type budget struct {
	used atomic.Int64
	// hasWaiters means that a connection was denied room because totalBudget was used up.
	hasWaiters atomic.Bool
	pooled     bool
	pool       sync.Pool
}

func (b *budget) usedUp() bool { return b.used.Load() >= totalBudget }

// buffer returns an empty output buffer, which may be nil. Once the memory budget is used up,
// the result is always nil, so that a small reply does not hold on to a large buffer.
func (b *budget) buffer() []byte {
	if b.pooled && !b.usedUp() {
		if buf, ok := b.pool.Get().(*[]byte); ok {
			return *buf
		}
	}
	return nil
}

// recycle keeps an output buffer for reuse. It keeps none while the budget is used up:
// nothing is taken from the pool then, so the pool would grow with every write.
func (b *budget) recycle(buf []byte) {
	if b.pooled && cap(buf) <= maxPooled && !b.usedUp() {
		buf = buf[:0]
		b.pool.Put(&buf)
	}
}

// An account is one connection's part of the memory budget that all connections share.
type account struct {
	budget *budget
	// charged is how many bytes this connection has added to the budget.
	charged int
	// waiting means that the connection was denied room, and must be woken to try again.
	waiting bool
}

// charge sets the connection's part of the budget to total bytes.
func (a *account) charge(total int) {
	if total != a.charged {
		a.budget.used.Add(int64(total - a.charged))
		a.charged = total
	}
}

// reserve reports whether the connection may take on `need` more bytes. The connection
// already has `held` bytes in requests and output, and `partial` bytes in an
// unfinished frame.
//
// Large amounts are charged here, before they are allocated. The garbage collector can
// suspend any number of goroutines inside an allocation, and if they charged afterwards,
// each of them would have found the budget still free.
func (a *account) reserve(held, partial, need int) bool {
	if held < connBudget && !a.budget.usedUp() || held+need <= allowance {
		if total := held + partial + need; total > a.charged+allowance {
			a.charge(total)
		}
		return true
	}
	a.waiting = true
	if a.budget.usedUp() {
		a.budget.hasWaiters.Store(true)
	}
	return false
}

// reserve reports whether the clients' memory budget lets the connection take on `need` more
// bytes.
func (c *Conn) reserve(need int) bool {
	return c.account.reserve(c.held(), cap(c.framer.partial), need)
}

// checkBacklog closes the connection if too much output has piled up, and reports whether
// it is still open. Call it before adding an event, or the reply to a read that is
// already queued. Pausing the input cannot hold back such output.
func (c *Conn) checkBacklog() bool {
	if len(c.out) > maxBacklog || len(c.out) > allowance && c.writing > 0 && c.hub.budget.used.Load() > hardBudget {
		c.refuse(refusal.SlowClient, "it does not read its events and replies")
	}
	return c.state != closed
}
