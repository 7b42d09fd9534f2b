package conn

import (
	"time"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A sizer estimates the reads of one request. The tree does not know how much data a node's children
// have, or how long its descendants' paths are. So the sizer looks at the nodes, for up to one slice
// of work. For any others it assumes the worst, so that no reply exceeds what was reserved for it.
type sizer struct {
	conn *Conn
	// spent is the work of looking at nodes so far.
	spent time.Duration
}

// look reports whether the sizer may look at one more node, which takes the given work.
func (s *sizer) look(work time.Duration) bool {
	if s.spent >= s.conn.hub.opts.Limits.Slice {
		return false
	}
	s.spent += work
	s.conn.reader.spent += work
	return true
}

func (s *sizer) estimate(read *wire.Read) cost {
	c := s.conn
	if !read.Op.IsKeeperList() {
		return c.estimateNode(read.Op, read.Path)
	}
	sum, t := c.estimateNode(wire.OpGetChildren2, read.Path), c.hub.treeOf(read.Path)
	n := t.Guess(read.Path)
	if n == 0 || !needsSelection(read) {
		return sum
	}
	count := int(t.Meta(n).Children)
	each := 4*nameWork + c.longestACLWork()
	switch {
	case read.Op == wire.OpListRecursive:
		count, sum.reply = s.descendants(t, n, read)
		each += pathWork
		sum.work = pathByteWork * time.Duration(sum.reply)
	case read.WithData:
		sum.reply += count*childSize(read, 0, 0) + s.dataBytes(t, n, count)
	default:
		sum.reply += count * childSize(read, 0, 0)
	}
	sum.reply = min(sum.reply, maxBacklog)
	sum.work += each*time.Duration(count) + copyWork(sum.reply)
	return sum
}

// dataBytes returns an upper bound on the data of the children of a node that has `count` of them.
func (s *sizer) dataBytes(t *tree.Tree, n tree.Node, count int) (size int) {
	now := t.Now()
	for child := now.FirstChild(n); child != 0; count-- {
		if !s.look(nameWork) {
			return int(min(int64(size)+int64(count)*int64(s.conn.hub.opts.MaxFrame), t.Memory()))
		}
		size += len(t.Data(child))
		_, child = now.Child(child)
	}
	return size
}

// descendants returns upper bounds on how many nodes a recursive list from n looks at, and on the size
// of its paths. It takes the same walk as the list.
func (s *sizer) descendants(t *tree.Tree, n tree.Node, read *wire.Read) (count, size int) {
	now, ids, left := t.Now(), s.conn.auth.identities, read.Limit
	// Unreadable nodes do not count toward the limit. If it cuts nothing off, their ACLs do not matter here.
	isCut := int64(read.Limit) < int64(t.Descendants(n))
	for todo := []pickedNode{{n, int32(len(read.Path))}}; len(todo) > 0; todo = todo[1:] {
		for child := now.FirstChild(todo[0].node); child != 0 && left > 0; count++ {
			var list wire.ACL
			if isCut {
				list = t.ACL(child)
			}
			if !s.look(nameWork + aclWork(list, ids)) {
				return t.Descendants(n), maxBacklog
			}
			name, next := now.Child(child)
			if !isCut || s.conn.hub.opts.Policy.Allows(list, wire.PermRead, ids) {
				path := todo[0].path + 1 + int32(len(name))
				todo, size, left = append(todo, pickedNode{child, path}), size+4+int(path), left-1
			}
			child = next
		}
	}
	return count, size
}

// longestACLWork returns an upper bound on the work of checking the client against one node's ACL.
func (c *Conn) longestACLWork() time.Duration {
	return aclByteWork * time.Duration(c.hub.tree.LongestACL()*len(c.auth.identities))
}

// estimateRemoval returns the work of a recursive remove.
func (c *Conn) estimateRemoval(w *wire.Write) time.Duration {
	n := c.hub.tree.Guess(w.Path)
	if n == 0 {
		return changeWork
	}
	count := min(int64(c.hub.tree.Descendants(n))+1, int64(w.Limit)+1, wire.MaxRemoved)
	return time.Duration(count) * (changeWork + txnByteWork*time.Duration(len(w.Path)) + c.longestACLWork())
}
