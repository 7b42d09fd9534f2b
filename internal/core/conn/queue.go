package conn

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// route says how a request gets its answer.
type route uint8

const (
	fromTree route = iota // This server reads the answer from its own tree.
	decided               // The outcome is already known, and is in the request's code.
	byTxn                 // The leader turns the request into a txn, whose commit answers it.
	bySync                // The leader answers the request without a txn.
)

func (r route) needsLeader() bool { return r >= byTxn }

// A request is one decoded request that has not been answered yet.
type request struct {
	xid   int32
	op    wire.Op
	route route
	code  wire.Code
	// last means that the connection closes after the reply.
	last bool
	// noReply marks a request that the client does not await: a piece of a long setWatches other
	// than the final one, or the close of a banned user's session.
	noReply bool
	// local means that the session was a local session when the request arrived.
	local bool
	// long marks a listing that is expected to take more than one slice of work.
	long bool
	body []byte
	// identities are those that the client had proved when the request arrived.
	identities []wire.Identity
	// weight is the size of the request plus the expected size of its reply.
	weight int
	// work is what the request is expected to take.
	work time.Duration
	// mark is what the window of writes returned when the request was sent to the leader.
	mark time.Duration
	// arrived is when the request was read, and sent is when it was last sent to the leader.
	arrived, sent time.Duration
}

// A requestQueue holds a connection's unanswered requests, in order of arrival.
// Replies must leave in that order, so a read waits here if a write is ahead of it.
//
// Invariant: the first request in the queue needs the leader, or is a long read. Any other read
// that reaches the front is answered and removed at once. No request follows a long read.
type requestQueue struct {
	// list holds the queued requests. It is a window that slides through the backing
	// slice `array`, so that a steady stream of requests allocates nothing.
	list, array []request
	// sent counts the requests at the front that need no more forwarding. Each has either been
	// sent to the leader, or does not need the leader.
	sent int
	// awaitsTurn means that the next write is in line for its turn, and the later ones with it.
	awaitsTurn bool
	// weight is the sum of the requests' weights.
	weight int
	// readWork is the work of the reads, and sentWork that of the writes that have been sent.
	readWork, sentWork time.Duration
	// writeBytes is the size of all writes. largestWrite is at least the size of the largest one.
	writeBytes, largestWrite int
}

func (q *requestQueue) push(req request) {
	if q.sent == len(q.list) && !req.route.needsLeader() {
		q.sent++
	}
	if n := len(q.list); n == cap(q.list) {
		if 2*n >= len(q.array) {
			q.array = make([]request, 2*n+1)
		}
		copy(q.array, q.list)
		clear(q.list)
		q.list = q.array[:n]
	}
	q.list = append(q.list, req)
	q.weight += req.weight
	if req.route.needsLeader() {
		q.writeBytes, q.largestWrite = q.writeBytes+len(req.body), max(q.largestWrite, len(req.body))
	} else {
		q.readWork += req.work
	}
}

func (q *requestQueue) empty() bool { return len(q.list) == 0 }

func (q *requestQueue) front() *request { return &q.list[0] }

func (q *requestQueue) pop() {
	req := q.front()
	q.weight -= req.weight
	if req.route.needsLeader() {
		q.writeBytes, q.sentWork = q.writeBytes-len(req.body), q.sentWork-req.work
	} else {
		q.readWork -= req.work
	}
	*req = request{}
	q.list, q.sent = q.list[1:], max(0, q.sent-1)
	if q.empty() {
		q.list = q.array[:0]
	}
	// No write that is left can be larger than all of them together.
	q.largestWrite = min(q.largestWrite, q.writeBytes)
}

// endsInLongRead reports whether the newest request is a long read.
func (q *requestQueue) endsInLongRead() bool { return !q.empty() && q.list[len(q.list)-1].long }

// awaitsSync reports whether the oldest request is a sync request that has been sent to the
// leader.
func (q *requestQueue) awaitsSync() bool { return q.sent > 0 && q.front().route == bySync }

// shrink frees the array of an empty queue, so that an idle connection holds almost nothing.
func (q *requestQueue) shrink() {
	if q.empty() {
		q.list, q.array = nil, nil
	}
}
