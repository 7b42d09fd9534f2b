package offline

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// theEnd, given as the zxid at which to stop a replay, includes every txn.
const theEnd txn.Zxid = math.MaxInt64

// FormatTime formats a txn's time in a form that --to-time accepts.
func FormatTime(unixMs int64) string {
	return time.UnixMilli(unixMs).UTC().Format("2006-01-02T15:04:05.000Z")
}

// resolve returns the zxid of the last txn to apply in order to reach `to`, which
// is a zxid, a time or the end of the history.
func resolve(files *store.Files, to Target, archived *Archived) (txn.Zxid, error) {
	switch {
	case to.Zxid != nil:
		return *to.Zxid, nil
	case to.Before != nil:
		return predecessor(files, *to.Before)
	case to.Time.IsZero():
		return theEnd, nil
	}
	var (
		before, after txn.Header
		damage        error // any damage found since the last txn at or before to.Time
		found         = errors.New("found")
	)
	err := scanLogs(files, files.Logs, func(t *txn.Txn, _ int) error {
		if t.LacksOwnZxid(before.Zxid) {
			return nil
		}
		if t.Time > to.Time.UnixMilli() {
			after = t.Header
			return found
		}
		before, damage = t.Header, nil
		return nil
	}, func(err error) { damage = err })
	// An archive also knows of times at which nothing was written.
	first := files.Snapshots[0].Zxid
	covered := archived != nil && !to.Time.Before(archived.From) &&
		(after.Zxid > first || after.Zxid == 0 && !to.Time.After(archived.Until) && max(before.Zxid, first) >= archived.Last)
	switch {
	case err != nil && !errors.Is(err, found):
		return 0, err
	case damage != nil && after.Zxid != before.Zxid+1:
		return 0, fmt.Errorf("the logs cannot be read around that time: %w", damage)
	case covered && (after.Zxid == 0 || before.Zxid == 0 && after.Zxid.Follows(first)):
		return max(before.Zxid, first), nil
	case before.Zxid == 0 && after.Zxid == 0:
		return 0, errors.New("the logs hold no txn, so they tell no time")
	case before.Zxid == 0:
		return 0, fmt.Errorf("the logs begin after that time, with txn %v at %s; use an older backup", after.Zxid, FormatTime(after.Time))
	case after.Zxid == 0 && before.Time < to.Time.UnixMilli():
		return 0, fmt.Errorf("the logs end before that time, with txn %v at %s; give an earlier time, or none to take them all", before.Zxid, FormatTime(before.Time))
	case after.Zxid != 0 && !adjacent(files, before.Zxid, after.Zxid):
		return 0, fmt.Errorf("the logs have a gap around that time, from txn %v at %s to txn %v at %s; use another server's directory",
			before.Zxid, FormatTime(before.Time), after.Zxid, FormatTime(after.Time))
	}
	return before.Zxid, nil
}

// predecessor returns the zxid of the state just before the txn z.
func predecessor(files *store.Files, z txn.Zxid) (before txn.Zxid, err error) {
	if z.Counter() > 1 {
		return z - 1, nil
	}
	// The txn begins an epoch, so only the files tell where the one before it ended.
	for _, s := range files.Snapshots {
		if s.Zxid < z {
			before = s.Zxid
		}
	}
	var (
		damage error // any damage found since the last txn before z
		found  = errors.New("found")
	)
	err = scanLogs(files, files.Logs, func(t *txn.Txn, _ int) error {
		if t.Zxid == z {
			return found
		} else if t.Zxid < z {
			before, damage = max(before, t.Zxid), nil
		}
		return nil
	}, func(err error) { damage = err })
	switch {
	case err == nil:
		return 0, fmt.Errorf("the logs hold no txn %v", z)
	case !errors.Is(err, found):
		return 0, err
	case damage != nil && z != before+1:
		return 0, fmt.Errorf("the logs cannot be read between %v and %v: %w", before, z, damage)
	}
	return before, nil
}

// adjacent reports whether the zxid `after` can directly follow the zxid
// `before`. The two zxids must allow that, and no snapshot's file name may show
// a txn between them.
func adjacent(files *store.Files, before, after txn.Zxid) bool {
	for _, s := range files.Snapshots {
		if before < s.Zxid && s.Zxid < after && s.Zxid.Counter() != 0 {
			return false
		}
	}
	return after.Follows(before)
}

// highestEpoch returns the highest epoch in the epoch files, the file names and
// the newest log, regardless of the point that is being restored.
func highestEpoch(files *store.Files) (int64, error) {
	// Ignore an unreadable epoch file, so that it does not prevent a restore.
	accepted, current, _ := files.Epochs()
	var z txn.Zxid
	for _, list := range [][]store.File{files.Snapshots, files.Logs} {
		for _, f := range list {
			z = max(z, f.Zxid)
		}
	}
	err := scanLogs(files, files.Logs[max(0, len(files.Logs)-1):], func(t *txn.Txn, _ int) error {
		z = max(z, t.Zxid)
		return nil
	}, func(error) {})
	return max(accepted, current, z.Epoch()), err
}
