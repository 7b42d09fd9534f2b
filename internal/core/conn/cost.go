package conn

import (
	"bytes"
	"time"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Work is the processor time that a request takes. It is estimated from these figures and never
// measured, so that the core stays deterministic. Only their rough proportions matter.
const (
	readWork       time.Duration = 500 // a request that this server answers, or one entry of a multiRead
	watchWork      time.Duration = 500 // one path of a setWatches
	nameWork       time.Duration = 60  // one name in a list of children
	pathWork       time.Duration = 150 // one path in a list of ephemeral nodes
	pathByteWork   time.Duration = 8   // one byte of a path that is put together from its names
	aclByteWork    time.Duration = 10  // checking one identity against one byte of an ACL
	bufferByteWork time.Duration = 1   // allocating one byte for a large request
	txnWork        time.Duration = 4000
	changeWork     time.Duration = 1200 // one change in a txn
	txnByteWork    time.Duration = 5    // logging and replicating one byte
	ephemeralWork  time.Duration = 500  // deleting one ephemeral node at the end of its session
	// authWork is for an auth or SASL request, which hashes and compares credentials.
	authWork = 20 * time.Microsecond
	// recountWork is for setting a quota, which counts the nodes of a subtree of any size.
	recountWork = 20 * time.Millisecond
	// queuedListWork is the least that a list counts for while it waits behind a write. The list
	// may grow meanwhile, so this keeps the number of such lists low.
	queuedListWork = 8 * time.Microsecond
)

func copyWork(size int) time.Duration { return time.Duration(size / 2) }

// aclWork returns the work of checking a client's identities against an ACL.
func aclWork(list wire.ACL, ids []wire.Identity) time.Duration {
	return aclByteWork * time.Duration(len(list)*len(ids))
}

// CloseWork returns the work of ending a session.
func CloseWork(t *tree.Tree, session int64) time.Duration {
	return txnWork + ephemeralWork*time.Duration(t.EphemeralCount(session))
}

// requestOverhead is roughly the memory that a queued request and a small reply take.
const requestOverhead = 192

// A cost is what a request is expected to take.
type cost struct {
	// reply is the bytes of its reply.
	reply int
	work  time.Duration
}

func (c *cost) add(other cost) { c.reply, c.work = c.reply+other.reply, c.work+other.work }

// estimate predicts a request's cost when it arrives. Later is too late: a queued read must be
// answered before the next write of its connection is applied, whatever its size.
func (c *Conn) estimate(req *request) cost {
	r := wire.NewReader(req.body)
	sum := cost{requestOverhead, readWork}
	if req.route.needsLeader() {
		sum.work = c.estimateWrite(req)
		return sum
	}
	switch req.op {
	case wire.OpGetData, wire.OpExists, wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetACL, wire.OpGetAllChildrenNumber:
		sum.add(c.estimateNode(req.op, r.Buf()))
	case wire.OpFilteredList, wire.OpListWithData, wire.OpListRecursive:
		sizes, read := sizer{conn: c}, r.Read(req.op)
		sum.add(sizes.estimate(&read))
	case wire.OpMultiRead:
		sizes := sizer{conn: c}
		for read, more := r.MultiRead(); more; read, more = r.MultiRead() {
			node := sizes.estimate(&read)
			if read.Watch {
				node.work += watchWork
			}
			sum.add(cost{requestOverhead + node.reply, readWork + node.work + copyWork(node.reply)})
		}
		sum.reply = min(sum.reply, maxBacklog)
	case wire.OpGetEphemerals:
		t, session := c.hub.tree, c.hello.Session
		sum.add(listCost(t.EphemeralCount(session), t.EphemeralPathBytes(session), pathWork))
	case wire.OpSetWatches, wire.OpSetWatches2:
		const shortPath = 24
		sum.add(cost{2 * len(req.body), watchWork * time.Duration(len(req.body)/shortPath)})
	case wire.OpWhoAmI:
		size := identityBytes(c.auth.identities)
		sum.add(cost{size, aclByteWork * time.Duration(size)})
	}
	return sum
}

func (c *Conn) estimateNode(op wire.Op, path []byte) cost {
	t := c.hub.treeOf(path)
	n := t.Guess(path)
	if n == 0 {
		return cost{}
	}
	sum := cost{work: aclWork(t.ACL(n), c.auth.identities)}
	switch op {
	case wire.OpGetData:
		sum.reply = len(t.Data(n))
		sum.work += copyWork(min(sum.reply, c.hub.opts.Limits.Share))
	case wire.OpGetACL:
		sum.reply = len(t.ACL(n))
	case wire.OpGetChildren, wire.OpGetChildren2:
		now, count := t.Now(), int(t.Meta(n).Children)
		if first := now.FirstChild(n); first != 0 {
			// Take the short names to be about as long as the first.
			typical := min(max(len(t.Name(first)), tree.ShortName/4), tree.ShortName)
			sum.add(listCost(count, count*typical+int(t.LongNameBytes(n)), nameWork))
		}
	}
	return sum
}

// listCost returns the cost of a list of strings, given their number and their total length.
func listCost(count, length int, each time.Duration) cost {
	size := 4*count + length
	return cost{size, each*time.Duration(count) + copyWork(size)}
}

// growth returns how much the writes that are ahead in the connection's queue could add to the
// reply to a read.
func (c *Conn) growth(req *request) int {
	switch {
	case req.op == wire.OpGetData, req.op == wire.OpGetACL:
		return c.requests.largestWrite
	case isListing(req.op):
		return c.requests.writeBytes
	}
	return 0
}

func (c *Conn) estimateWrite(req *request) time.Duration {
	r := wire.NewReader(req.body)
	work := txnWork + txnByteWork*time.Duration(len(req.body))
	switch req.op {
	case wire.OpCloseSession:
		return CloseWork(c.hub.tree, c.hello.Session)
	case wire.OpMulti:
		for w, more := r.MultiWrite(); more; w, more = r.MultiWrite() {
			if w.Op == wire.OpRemoveRecursive {
				work += c.estimateRemoval(&w)
			} else {
				work += c.estimateChange(w.Op, w.Path)
			}
		}
		return work
	case wire.OpRemoveRecursive:
		w := r.Write(req.op)
		return work + c.estimateRemoval(&w)
	}
	return work + c.estimateChange(req.op, r.Buf())
}

func (c *Conn) estimateChange(op wire.Op, path []byte) time.Duration {
	const shortACL = 512
	t, creates := c.hub.tree, op.IsCreate() || op == wire.OpCreateIfNotExists
	switch {
	case creates && bytes.HasSuffix(path, []byte("/zookeeper_stats")):
		return recountWork
	case t.LongestACL()*len(c.auth.identities) <= shortACL:
		return changeWork
	case creates || op == wire.OpDelete || op == wire.OpTryRemove:
		path, _ = wire.SplitPath(path)
	}
	if n := t.Guess(path); n != 0 {
		return changeWork + aclWork(t.ACL(n), c.auth.identities)
	}
	return changeWork
}
