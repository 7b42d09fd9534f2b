// Package offline works on a data directory or a backup without running a server.
// It inspects, verifies, restores, rescues and discards histories. A rescue makes
// one server's history replace those of all the others.
//
// A Source is read without a lock and never changed. A restore never overwrites
// data, and a rescue or a discard sets the old snapshots and logs aside as
// zooid-kept-* files. The caller decides whether to commit a planned rescue or
// discard, and prints the results.
package offline

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// maxEpoch is the highest epoch that a history may restart in. It leaves room
// for 2^24 later elections before a zxid would become negative.
const maxEpoch = math.MaxInt32 - 1<<24

// LargeEpoch is the first epoch whose zxids a double cannot hold exactly.
const LargeEpoch = 1 << (53 - 32)

// leastGain allows for elections after the last txn in the files.
const leastGain = 100

// newEpoch returns the epoch in which the new history starts after zooid restore
// or zooid rescue. The epoch must exceed every epoch that the old ensemble
// reached, even on servers whose files are not at hand. Otherwise old clients are
// refused forever, and zxids used as fencing tokens repeat.
//
// The parameter `seen` is the highest epoch in the files, and `wanted` is the
// operator's choice. If `wanted` is 0, the new epoch grows with the date, so
// that it is far above any real count of elections, and above an earlier restore's.
func newEpoch(wanted, seen int64, now time.Time) (int64, error) {
	if wanted == 0 {
		// This stays below LargeEpoch until 2045.
		const origin, step = 1767225600, 5 * 60 // 2026-01-01, and seconds
		wanted = max(seen+leastGain, (now.Unix()-origin)/step)
		if seen >= LargeEpoch {
			// The history has been restored with the Unix time in minutes as its epoch, as older releases do.
			// That may have happened again since these files were written.
			wanted = max(seen+1, now.Unix()/60)
		}
	}
	if wanted <= seen || wanted > maxEpoch {
		return 0, fmt.Errorf("the epoch must be above %d, the highest in these files, and at most %d", seen, maxEpoch)
	}
	return wanted, nil
}

// restart makes the tree t the starting state of the given epoch.
//
// It ends every session. A client may have seen txns that t lacks, such as the
// grant of a lock, and only a session expiry tells the client to start again.
func restart(t *tree.Tree, epoch int64) {
	t.Restart(txn.MakeZxid(epoch, 0))
}

// writeTree writes t as a snapshot through the callback `write`, which is a
// store's Install or WriteSnapshot method.
func writeTree(t *tree.Tree, write func(txn.Zxid, uint64, func(io.Writer) error) error, progress func(bytes int)) error {
	view := t.Freeze()
	defer view.Release()
	return write(view.Zxid(), view.Digest(), func(w io.Writer) (err error) {
		var part []byte
		for more := true; more && err == nil; {
			part, more = view.Next(part[:0])
			_, err = w.Write(part)
			progress(len(part))
		}
		return err
	})
}

// rebase replaces the whole history in s by the tree t, which becomes the
// starting state of the given epoch. For a member of an ensemble, it also sets
// the epoch files.
func rebase(s *store.Store, t *tree.Tree, epoch int64, member bool) error {
	restart(t, epoch)
	if member {
		if err := s.SetAcceptedEpoch(epoch); err != nil {
			return err
		}
	}
	if err := writeTree(t, s.Install, func(int) {}); err != nil || !member {
		return err
	}
	return s.SetCurrentEpoch(epoch)
}
