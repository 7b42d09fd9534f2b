package feed

import (
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/control"
)

// A Txn is all that one transaction has changed at or below the path. A Txn without changes only says
// how far the Feed has come. Store its Zxid too, so that your place is not purged while the path is quiet.
type Txn struct {
	// Zxid is a safe position: once the Changes are handled, store it, and pass it to Open to resume.
	Zxid int64
	// Time is the leader's time, and Session made the changes. Both are zero if there are no changes.
	Time    time.Time
	Session int64
	Changes []Change
}

// An Op is a kind of change. Ignore one that you do not know, since later servers may have more.
type Op string

// The kinds of change.
const (
	Create Op = control.OpCreate
	Set    Op = control.OpSet
	SetACL Op = control.OpSetACL
	Delete Op = control.OpDelete
	// EndSession has no path. It says that all remaining ephemeral nodes of Txn.Session are deleted. It
	// comes only if their paths take a megabyte or more; otherwise each node has its own Delete.
	EndSession Op = control.OpEndSession
)

// A Change is what a transaction has done to one node.
type Change struct {
	Op   Op
	Path string
	// Data is the value, for Create and Set.
	Data []byte
	// Version is the new version of the value for Set, and of the ACL for SetACL.
	Version int32
	// Ephemeral is true for the Create of a node that ends with Txn.Session.
	Ephemeral bool
	// ACL has the entries as scheme:id:permissions, for Create and SetACL, without the hashes of digests.
	ACL []string
}

// txnOf converts the lines of one transaction.
func txnOf(lines []control.Change) (t Txn, err error) {
	first := lines[0]
	if t.Zxid, err = control.ParseID(first.Zxid); err == nil && first.Session != "" {
		t.Session, err = control.ParseID(first.Session)
	}
	if err != nil {
		return Txn{}, fmt.Errorf("the server sent a malformed change: %w", err)
	}
	if first.Op == control.OpProgress {
		return t, nil
	}
	t.Time = first.Time
	for _, line := range lines {
		c := Change{Op: Op(line.Op), Path: line.Path, Data: line.Value(), Ephemeral: line.Mode == "ephemeral", ACL: line.ACL}
		if line.Version != nil {
			c.Version = *line.Version
		}
		t.Changes = append(t.Changes, c)
	}
	return t, nil
}
