package archive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/tools/backup"
	"github.com/zooid/zooid/internal/tools/objects"
	"github.com/zooid/zooid/internal/tools/remote"
)

// This file takes an archive's snapshots, and removes what is older than it has to keep.

const (
	// A snapshot is due when the logs since the last one are larger than both it and leastLogs.
	leastLogs = 64 << 20
	// longestSnapshotGap is the age at which a snapshot is due anyway, if there have been txns.
	longestSnapshotGap = 24 * time.Hour
	retryChore         = time.Minute
)

// upkeep is the state of the work that goes on beside the stream, one chore at a time.
type upkeep struct {
	// chore delivers what the Follower has to do once the running chore has ended. It is nil if none runs.
	chore       chan func()
	cancelChore context.CancelFunc
	notBefore   time.Time
	// taken is a snapshot that is stored, and joins the manifest once the logs have reached it. It came
	// from the process takenFrom.
	taken     *snapshot
	takenFrom string
	// swept means that the files which the manifest no longer needs have been removed.
	swept bool
}

func (f *Follower) startChore(ctx context.Context, work func(context.Context) (done func(), err error)) {
	ctx, f.cancelChore = context.WithCancel(ctx)
	result := make(chan func(), 1)
	f.chore = result
	go func() {
		done, err := work(ctx)
		if err != nil {
			done = func() {
				f.swept = false
				f.notBefore = time.Now().Add(min(retryChore, f.snapshotGap()))
				f.fail("the txns are being stored, but a snapshot or the removal of old files has failed", err)
			}
		}
		result <- done
	}()
}

func (f *Follower) stopChore() {
	if f.chore != nil {
		f.cancelChore()
		<-f.chore
	}
	f.upkeep = upkeep{}
}

func (f *Follower) snapshotGap() time.Duration {
	if f.Keep == 0 {
		return longestSnapshotGap
	}
	return min(f.Keep/4, longestSnapshotGap)
}

// tend is called after each flush of the stream from m, whose process is `instance`.
func (f *Follower) tend(ctx context.Context, m *remote.Member, instance string) {
	select {
	case done := <-f.chore:
		f.cancelChore()
		f.chore = nil
		done()
	default:
	}
	h := f.w.history()
	// A snapshot is of this history if the process that gave it is still continuing this history.
	if f.taken != nil && f.takenFrom != instance {
		f.taken, f.swept = nil, false
	} else if f.taken != nil && f.taken.zxid() <= f.w.last {
		f.Log.Info("stored a snapshot", "zxid", f.taken.zxid(), "bytes", f.taken.Size)
		h.Snapshots, f.taken, f.w.sinceSnapshot, f.w.saved = append(h.Snapshots, *f.taken), nil, 0, time.Time{}
	}
	if f.w.expire() {
		f.swept, f.w.saved = false, time.Time{}
	}
	newest := h.Snapshots[len(h.Snapshots)-1]
	switch {
	case f.chore != nil || f.taken != nil || time.Now().Before(f.notBefore):
	case f.w.saved.IsZero(): // Files may go only once the stored manifest no longer names them.
	case !f.swept:
		f.swept = true
		sweep := f.w.sweeper()
		f.startChore(ctx, func(ctx context.Context) (func(), error) { return func() {}, sweep(ctx) })
	case f.w.last > newest.zxid() && (f.w.sinceSnapshot >= max(leastLogs, newest.Size) || time.Since(newest.Time) >= f.snapshotGap()):
		member := *m
		f.startChore(ctx, func(ctx context.Context) (func(), error) {
			taken, from, err := f.takeSnapshot(ctx, &member, h.files())
			return func() { f.taken, f.takenFrom = &taken, from }, err
		})
	}
}

// takeSnapshot stores a verified snapshot from m, and returns it and the process that gave it.
func (f *Follower) takeSnapshot(ctx context.Context, m *remote.Member, prefix string) (s snapshot, instance string, err error) {
	tempDir := ""
	if dir, local := f.Store.(objects.Directory); local {
		tempDir = string(dir)
	}
	_, err = backup.Fetch(ctx, m.Admin, tempDir, backup.Options{}, func(file *os.File, taken backup.Taken) error {
		start := make([]byte, 16)
		if _, err := file.ReadAt(start, 0); err != nil {
			return err
		}
		s, instance = snapshot{store.SnapshotName(taken.Zxid, start), time.Now().UTC().Truncate(time.Millisecond), taken.Bytes}, taken.Instance
		return f.Store.Put(ctx, prefix+s.Name, file, s.Size)
	})
	return s, instance, err
}

// beginHistory begins a new history with a snapshot from any member.
func (f *Follower) beginHistory(ctx context.Context) error {
	f.stopChore()
	h := &History{Number: 1, Reason: f.broken}
	if newest := f.w.history(); newest != nil {
		h.Number = newest.Number + 1
		f.w.saved = time.Time{}
		if err := f.flush(ctx); err != nil {
			return err
		}
	}
	var problems []error
	for _, m := range f.ensemble.Members {
		var first snapshot
		err := m.Err
		if err == nil {
			first, h.Instance, err = f.takeSnapshot(ctx, &m, h.files())
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("server %d: %w", m.ID, err))
			continue
		}
		h.Snapshots, h.Last, f.ensemble.First = []snapshot{first}, zxid(first.zxid()), m.ID
		if f.broken != "" {
			f.Log.Warn("the archive cannot be continued, so a new history begins from a new snapshot; the old one is kept", "because", f.broken)
		}
		f.Log.Info("began a history", "history", folderOf(h.Number), "zxid", first.zxid(), "bytes", first.Size)
		f.broken, f.mark = "", remote.Mark{}
		f.histories.Add(1)
		f.w.begin(h)
		return f.flush(ctx)
	}
	// Try the old history again first. A member that has it may have come back.
	f.broken = ""
	return errors.Join(problems...)
}

// expire takes out of the manifest what is not needed to restore the last w.keep, and reports whether there
// was any. A snapshot or a history is needed until the next one is that old.
func (w *writer) expire() (changed bool) {
	if w.keep == 0 || w.history() == nil {
		return false
	}
	m, cutoff := w.manifest, time.Now().Add(-w.keep)
	for len(m.Histories) > 1 && m.Histories[1].Snapshots[0].Time.Before(cutoff) {
		m.Histories, changed = m.Histories[1:], true
	}
	for h := m.Histories[0]; len(h.Snapshots) > 1 && h.Snapshots[1].Time.Before(cutoff); changed = true {
		h.Snapshots = h.Snapshots[1:]
		h.EpochEnds = slices.DeleteFunc(h.EpochEnds, func(z zxid) bool { return txn.Zxid(z) < h.Snapshots[0].zxid() })
	}
	return changed
}

// sweeper returns a function that removes the snapshots and logs that the manifest does not need now. Those
// include the snapshots that a crash kept out of it. The function may run beside the writer.
func (w *writer) sweeper() func(context.Context) error {
	var histories []History
	for _, h := range w.manifest.Histories {
		histories = append(histories, *h)
	}
	return func(ctx context.Context) error {
		all, err := w.store.List(ctx, "")
		for _, name := range unneeded(all, histories) {
			if err == nil {
				err = w.store.Remove(ctx, name)
			}
		}
		return err
	}
}

// makeRoom removes what has expired if err says that the disk is full, and reports whether there was any. It
// does not wait until the stored manifest has stopped naming those files, because that needs room too.
func (w *writer) makeRoom(ctx context.Context, err error) bool {
	return vfs.IsNoSpace(err) && w.expire() && w.sweeper()(ctx) == nil
}

// unneeded returns the names of the snapshots and logs that none of the histories needs.
func unneeded(all []objects.Object, histories []History) (names []string) {
	needed := map[string]bool{}
	for _, h := range histories {
		for _, s := range h.Snapshots {
			needed[h.files()+s.Name] = true
		}
		for _, l := range from(h.logsAmong(all), h.Snapshots[0].zxid()) {
			needed[l.Name] = true
		}
	}
	own := regexp.MustCompile(`^[0-9]{6}/version-2/(log|snapshot)\.[0-9a-f]+(\.[a-z]+)?$`)
	for _, o := range all {
		if own.MatchString(o.Name) && !needed[o.Name] {
			names = append(names, o.Name)
		}
	}
	return names
}
