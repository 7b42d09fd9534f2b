// Package offline works on a data directory without running a server on it.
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

// maxEpoch leaves room for later elections below the sign bit of a zxid.
const maxEpoch = math.MaxInt32 - 1<<24

// newEpoch returns the epoch in which a history starts again. It must beat any
// that the old ensemble reached, even out of sight: otherwise old clients are
// refused for ever, and fencing tokens repeat. Unless one is wanted, it is the
// Unix time in minutes, which no count of elections comes near.
func newEpoch(wanted, seen int64, now time.Time) (int64, error) {
	if wanted == 0 {
		wanted = max(seen+1, now.Unix()/60)
	}
	if wanted <= seen || wanted > maxEpoch {
		return 0, fmt.Errorf("the epoch must be above %d, the highest in these files, and at most %d", seen, maxEpoch)
	}
	return wanted, nil
}

// restart makes t the start of epoch.
//
// Every session ends. Its client may have seen txns that t lacks, such as the
// grant of a lock, and only an expiry tells it to start again.
func restart(t *tree.Tree, epoch int64) {
	t.Restart(txn.MakeZxid(epoch, 0))
}

// writeTree gives t to a store's Install or WriteSnapshot.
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

// rebase makes t the whole history of s, as the start of epoch.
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
