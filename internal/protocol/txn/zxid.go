package txn

import "fmt"

// A Zxid is a txn's place in the history: an epoch, and a counter within that
// epoch. No txn has counter 0. A zxid with counter 0 stands for the history
// that the epoch started from.
type Zxid int64

// MakeZxid joins an epoch and a counter.
func MakeZxid(epoch int64, counter uint32) Zxid { return Zxid(epoch<<32 | int64(counter)) }

// Epoch returns the epoch of the leader that proposed the txn.
func (z Zxid) Epoch() int64 { return int64(z) >> 32 }

// Counter returns the txn's number within its epoch.
func (z Zxid) Counter() uint32 { return uint32(z) }

// Follows reports whether z can come right after prev in a history.
func (z Zxid) Follows(prev Zxid) bool {
	return z == prev+1 || z.Epoch() > prev.Epoch() && z.Counter() == 1
}

func (z Zxid) String() string { return fmt.Sprintf("%#x", uint64(z)) }
