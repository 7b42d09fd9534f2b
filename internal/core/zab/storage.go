package zab

import (
	"io"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// This file is what Zab needs from stable storage. Unless a comment says otherwise, no method
// here waits. A method that takes a callback returns at once. The callback runs later in the
// event loop, once the method's write is durable. Writes become durable in the order of the
// calls, across all these interfaces.

// A Log is the sequence of encoded txns that this server has accepted.
type Log interface {
	// Append adds a txn whose zxid follows the one that Last returns. The Log keeps payload.
	Append(payload []byte)
	// Flush starts to write what has been queued, unless a write is still running.
	Flush()
	// Truncate drops the txns above z. ok is false if the log could not be made to end at z.
	Truncate(z txn.Zxid, done func(ok bool))

	// Last returns the zxid at the end of the log.
	Last() txn.Zxid
	// Durable returns the zxid up to which the log survives a power cut.
	Durable() txn.Zxid
	// Find returns the highest zxid in the log that is not above z. inMemory is false if
	// that part of the log is only on disk, and must be read with Transfer.ReadSince.
	Find(z txn.Zxid) (found txn.Zxid, inMemory bool)
	// Between returns the txns whose zxids are above `from` and at most `to`. They must all be
	// in memory.
	Between(from, to txn.Zxid) [][]byte

	// Congested reports whether so many txns wait for the disk that input should pause.
	Congested() bool
	// DiskFull reports whether writes are waiting for free space.
	DiskFull() bool
}

// Epochs stores the two epochs that a server must remember through a crash.
type Epochs interface {
	// Accepted returns the highest epoch that this server has promised to follow.
	Accepted() int64
	// Current returns the epoch of the last leader whose history this server has adopted.
	Current() int64
	// Accept raises the accepted epoch.
	Accept(epoch int64, done func())
	// Adopt raises the current epoch.
	Adopt(epoch int64, done func())
	// Settle calls done once all earlier writes are durable, and the stored epochs agree
	// with the log.
	Settle(done func())
}

// Integrity says whether this server's history can be trusted, and remembers that through a restart.
type Integrity interface {
	// Profile returns the summary of the history that is sent to peers.
	Profile() profile.Profile
	// Trust returns how far the history can be relied on, such as Trusted, Empty or Damaged.
	Trust() profile.Trust
	// Committed returns the latest txn that is known to have committed, or 0.
	Committed() txn.Zxid
	// Lost reports whether the data is unusable, so that only a leader's snapshot can help.
	Lost() bool
	// Damage returns why the data is unusable, or nil.
	Damage() error

	// Distrust makes the data count as lost, because it has proved wrong.
	Distrust(cause error)
	// MarkConflict records that the ensemble has a different history.
	MarkConflict()
	// Confirm records that the ensemble has the same history as this server.
	Confirm()
}

// A Transfer moves history that is too old or too large for the Log's memory from a leader
// to a learner. Zab passes a snapshot along as bytes, and never looks inside.
type Transfer interface {
	// ReadSince opens the leader's files for a learner whose history ends at the zxid
	// `from`, to bring that history up to the zxid `to`. The result begins with a snapshot
	// if wantSnapshot is true, or if the logs alone will not do. ReadSince waits for the
	// disk, and is called outside the event loop.
	ReadSince(from, to txn.Zxid, wantSnapshot bool) (*StoredHistory, error)
	// IsDamage reports whether an error from reading those files means that they are damaged.
	IsDamage(err error) bool
	// RequestSnapshot asks for a new snapshot, so that learners can later be synchronized
	// without the older files.
	RequestSnapshot()

	// ReceiveSnapshot returns a new state, into which the caller loads the leader's snapshot at
	// zxid z.
	ReceiveSnapshot(z txn.Zxid) IncomingState
	// EmptyState returns the state of a new ensemble, for a leader that sends all its txns.
	EmptyState() IncomingState
}

// A StoredHistory is a part of the leader's history that is being read from its files.
type StoredHistory struct {
	// Start is the zxid just before the first txn in Txns.
	Start txn.Zxid
	// Snapshot is the state at Start, or nil if the learner has that state already.
	Snapshot io.Reader
	Txns     interface {
		// Next returns the next encoded txn, or io.EOF after the last.
		Next() ([]byte, error)
		// Close closes the files, the snapshot's too.
		Close() error
	}
}

// An IncomingState is a copy of a leader's state that a learner builds while it synchronizes
// with that leader. It is kept apart from the learner's own state, so a synchronization that
// breaks off changes nothing.
type IncomingState interface {
	// Load parses p, the next bytes of the snapshot, and returns how many it consumed. The
	// result `done` is true once the snapshot has ended.
	Load(p []byte) (n int, done bool, err error)
	// Apply applies a committed txn that follows the snapshot.
	Apply(payload []byte)
	// Install makes this the server's state and its whole history. The parameter `source`
	// summarizes which txns the leader's history holds, if that is known.
	Install(source txn.Lineage, done func())
	// Discard frees a state that will not be installed.
	Discard()
}

// A MembershipStore is what a server needs to take part in changes of the membership.
type MembershipStore interface {
	// Parse reads a membership in the text form that servers exchange. It returns the text's
	// version even if the rest cannot be parsed.
	Parse(text []byte) (m *quorum.Membership, version int64, err error)
	// Applied returns the text of the last membership that the state machine has applied, or nil.
	Applied() []byte
	// Save stores the committed membership, the proposed one or nil, and this server's own
	// server.N line.
	Save(self quorum.Member, committed, proposed *quorum.Membership, done func())
	// Changed is called with this server's own server.N line each time a new membership
	// takes effect. If the server is no longer listed, it is called with the last line
	// that the server had.
	Changed(self quorum.Member)
	// Fail ends the server with err, once the earlier writes are durable.
	Fail(err error)
}
