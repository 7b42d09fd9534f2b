package conn

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A budget shares out the memory for requests, replies and events among the connections, and
// keeps their spare output buffers. It is safe to use from any goroutine.
//
// The less memory is free, the less a connection may take. So some is always left for the
// clients that need less than those who have filled it:
//
//   - Every connection may hold Limits.Allowance.
//   - A connection that holds more gets further requests read only while it holds less than an
//     eighth of what is free in the first half of the budget.
//   - One request may take an eighth of what is free in the whole budget.
//   - A request that needs more waits in a line. The first in line may fill three quarters of
//     the budget. If even that is too little, one such request at a time is let through.
type budget struct {
	limits *Limits
	used   atomic.Int64
	// copies is the bytes of pinned values that the tree has had to copy, because their nodes changed.
	copies atomic.Int64
	// waiting is the length of the line, which can be read without the lock.
	waiting atomic.Int32

	// mu guards the line and the field `need` of the accounts in it. It is taken after a Conn's lock.
	mu   sync.Mutex
	line []*account
	// excess is the account that was last let through although its request did not fit. It is
	// nil once that connection is back within its allowance.
	excess atomic.Pointer[account]
	// excessCharged is what that account has been charged. It does not count against the others.
	excessCharged atomic.Int64

	pooled bool
	pool   sync.Pool
}

// An account is one connection's part of the budget. The Conn's lock guards it.
type account struct {
	budget    *budget
	transport Transport
	// charged is how many bytes this connection has added to the budget.
	charged int
	inLine  bool
	// need is the size of the request for which the connection is in line.
	need int
}

func (b *budget) size() int { return int(b.used.Load() + b.copies.Load()) }

func (b *budget) free() int { return b.limits.Total - b.size() + int(b.excessCharged.Load()) }

// isTight reports whether half of the budget is in use.
func (b *budget) isTight() bool { return b.free() < b.limits.Total/2 }

// buffer returns an empty output buffer, which may be nil. While memory is tight the result is
// always nil, so that a small reply does not hold on to a large buffer.
func (b *budget) buffer() []byte {
	if b.pooled && !b.isTight() {
		if buf, ok := b.pool.Get().(*[]byte); ok {
			return *buf
		}
	}
	return nil
}

// recycle keeps an output buffer for reuse. It keeps none while memory is tight: nothing is
// taken from the pool then, so the pool would grow with every write.
func (b *budget) recycle(buf []byte) {
	if b.pooled && cap(buf) > 0 && cap(buf) <= 2*maxBuffer && !b.isTight() {
		buf = buf[:0]
		b.pool.Put(&buf)
	}
}

// charge sets the connection's part of the budget to total bytes.
func (a *account) charge(total int) {
	b, change := a.budget, total-a.charged
	if change == 0 {
		return
	}
	b.used.Add(int64(change))
	a.charged = total
	if b.excess.Load() == a {
		a.chargeExcess(change < 0 && total <= b.limits.Allowance)
	}
	if change < 0 && b.waiting.Load() > 0 {
		b.resume(1)
	}
}

// chargeExcess updates the budget's record of the account that was let through in excess. The
// parameter `ended` means that the account is back within its allowance.
func (a *account) chargeExcess(ended bool) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.excess.Load() != a:
	case ended:
		b.excess.Store(nil)
		b.excessCharged.Store(0)
	default:
		b.excessCharged.Store(int64(a.charged))
	}
}

// reserve reports whether a connection that has `held` bytes of requests and output may take on
// `need` more. If not, the Transport is told when to try again.
//
// Large amounts are charged here, before they are allocated. The garbage collector can
// suspend any number of goroutines inside an allocation, and if they charged afterwards,
// each of them would have found the budget still free.
func (a *account) reserve(held, need int) bool {
	b, allowance := a.budget, a.budget.limits.Allowance
	free := b.free()
	switch {
	case held+need <= allowance:
	case held > allowance && held >= min(connBudget, (free-b.limits.Total/2)/8):
		// The connection waits for its own requests and output to go.
		a.leaveLine()
		return false
	case need <= free/8 && b.waiting.Load() == 0:
	case held <= allowance && b.excess.Load() == a:
		// The request was let through when its frame began, and now needs room for its reply.
	case !a.takeTurn(need):
		return false
	}
	if need > allowance {
		a.charge(a.charged + need)
	}
	a.leaveLine()
	return true
}

// takeTurn reports whether a request may have its memory now. If not, it joins the line.
func (a *account) takeTurn(need int) bool {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.need = need
	admitted, inExcess := b.admits(a)
	if inExcess {
		b.excess.Store(a)
		b.excessCharged.Store(int64(a.charged))
	}
	if !admitted && !a.inLine {
		a.inLine, b.line = true, append(b.line, a)
		b.waiting.Add(1)
	}
	return admitted
}

// admits reports whether the account's request may have its memory now, and whether that makes it
// the one request that exceeds the budget. The caller holds b.mu.
func (b *budget) admits(a *account) (admitted, inExcess bool) {
	free, total := b.free(), b.limits.Total
	if len(b.line) > 0 && b.line[0] != a {
		// Only a much smaller request may pass the line, so that equals take turns.
		return a.need <= free/8 && a.need <= b.line[0].need/2, false
	}
	if a.need <= max(free/8, total-total/4-b.size()) {
		return true, false
	}
	inExcess = b.excess.Load() == nil || b.size() <= total/4
	return inExcess, inExcess
}

func (a *account) leaveLine() {
	if !a.inLine {
		return
	}
	b := a.budget
	b.mu.Lock()
	a.inLine, b.line = false, slices.DeleteFunc(b.line, func(other *account) bool { return other == a })
	b.waiting.Add(-1)
	b.mu.Unlock()
	b.resume(1)
}

// resume looks at the given number of connections at the front of the line, and tells those that
// would now be admitted to try again.
func (b *budget) resume(count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range b.line[:min(count, len(b.line))] {
		if admitted, _ := b.admits(a); admitted {
			a.transport.Resume()
		}
	}
}

// overdrawn reports whether events have taken the memory more than a quarter above the budget. They
// keep coming even when no requests are read. Copies of pinned values are left out, because closing
// a watcher would not free them.
func (b *budget) overdrawn() bool { return b.free()+int(b.copies.Load()) < -b.limits.Total/4 }
