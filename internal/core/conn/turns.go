package conn

import (
	"container/heap"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// turns decides which of this server's connections may send their writes to the leader next.
//
// Txns commit in order, so a write waits for all that were sent before it. To keep that wait
// short, each server sends only a window of work at a time, and the other writes wait here. The
// connections take turns by fair queueing: each has a virtual clock that advances by the work of
// its writes, and the one whose next write would end earliest on that clock goes first. A modest
// connection, which has little in flight and nothing waiting, needs no turn.
//
// Only the event loop uses it.
type turns struct {
	window  window
	waiting turnHeap
	// resting holds the connections whose turn has come, but whose huge write has to wait.
	resting []*Conn
	// served is the virtual time of fair queueing: the field `due` of the last turn that was given.
	served time.Duration
	// unsent is scratch space.
	unsent []wire.Request
}

// A turn is one connection's place among the others.
type turn struct {
	waiting bool
	// due is the virtual time at which the connection's next write will be done if it is waiting,
	// and otherwise the time at which its last one was.
	due time.Duration
	// next is the work of the write that is waiting.
	next time.Duration
	// mark is the window's mark for the last write that the connection has sent.
	mark time.Duration
}

// A Sender sends a connection's write or sync request to the leader. It must not call the Conn.
type Sender func(*Conn, *wire.Request)

// Submit sends those of the connection's queued writes that need not wait, and puts the connection
// in line for the rest. The caller must then call Dispatch.
//
// If syncByTxn is true, each sync request is sent as an empty multi. That is for an Apache
// leader, which answers a sync even after it has been deposed. A commit proves that it still
// leads.
func (h *Hub) Submit(c *Conn, syncByTxn bool, send Sender) {
	if !c.turn.waiting {
		h.sendSome(c, false, syncByTxn, send)
	}
}

// Dispatch sends waiting writes while the window has room, and reports whether it sent any.
func (h *Hub) Dispatch(syncByTxn bool, send Sender) (sent bool) {
	t := &h.turns
	for len(t.waiting)+len(t.resting) > 0 && t.window.hasRoom() {
		resting := t.window.isResting()
		for ; !resting && len(t.resting) > 0; t.resting = t.resting[1:] {
			heap.Push(&t.waiting, t.resting[0])
			t.resting[0] = nil
		}
		if len(t.waiting) == 0 {
			break
		}
		c := heap.Pop(&t.waiting).(*Conn)
		if resting && t.window.isHuge(c.turn.next) {
			t.resting = append(t.resting, c)
			continue
		}
		c.turn.waiting, t.served, sent = false, max(t.served, c.turn.due), true
		h.sendSome(c, true, syncByTxn, send)
	}
	return sent
}

// SubmitClose is called when a connection's socket has ended. If its request to close the session
// is waiting for a turn, that is sent now. Clients wait only briefly for the reply to it, and
// their ephemeral nodes would otherwise stay until the session expires.
func (h *Hub) SubmitClose(c *Conn, syncByTxn bool, send Sender) {
	if c.turn.waiting && c.closesNext() {
		h.sendSome(c, true, syncByTxn, send)
	}
}

// sendSome sends the writes of one turn, or if it is not the connection's turn, those that a
// modest connection may send at any time.
func (h *Hub) sendSome(c *Conn, inTurn, syncByTxn bool, send Sender) {
	t := &h.turns
	var next time.Duration
	t.unsent, next = c.takeUnsent(t.unsent[:0], inTurn, syncByTxn)
	for i := range t.unsent {
		send(c, &t.unsent[i])
	}
	clear(t.unsent)
	if next > 0 {
		c.turn.waiting, c.turn.next, c.turn.due = true, next, max(c.turn.due, t.served)+next
		heap.Push(&t.waiting, c)
	}
}

// Rewind forgets which writes have been sent, because there is a new leader. The caller must close
// each connection whose writes in flight could still commit, and then submit all the others again.
func (h *Hub) Rewind() {
	h.turns = turns{window: newWindow(&h.opts)}
	for _, c := range h.conns {
		c.turn = turn{}
		c.rewind()
	}
}

// A turnHeap orders connections by when their next write is due. It implements heap.Interface.
type turnHeap []*Conn

func (h turnHeap) Len() int           { return len(h) }
func (h turnHeap) Less(i, j int) bool { return h[i].turn.due < h[j].turn.due }
func (h turnHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *turnHeap) Push(c any)        { *h = append(*h, c.(*Conn)) }

func (h *turnHeap) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return c
}
