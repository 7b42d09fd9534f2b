package store

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// Purged lists the files that a purge removes and the snapshots that it
// retains, oldest first.
type Purged struct {
	Removed, Retained []File
	// Bytes is the size of the removed files.
	Bytes int64
}

// Purge keeps the newest snapshots and the logs that they need, and removes
// older files. The parameter `retain` says how many snapshots to keep, but at
// least one is always kept. Partial and damaged snapshots do not count towards
// that number.
//
// Purge also works before the first Load. It returns an error after a failed
// Load or write, because the files are then evidence of what went wrong.
func (s *Store) Purge(retain int) error {
	if _, err := s.current(); err != nil && s.generation.Load() > 0 {
		return err
	}
	purged, err := s.purge(retain, false)
	if err == nil && len(purged.Removed) > 0 {
		s.opts.Log.Info("purged old snapshots and logs", "files", len(purged.Removed), "bytes", purged.Bytes)
	}
	return err
}

// PurgeFiles removes old snapshots and logs, like Store.Purge, but takes no
// lock, so it works while a server is running. With dryRun it only reports what
// it would remove.
func PurgeFiles(o Options, retain int, dryRun bool) (Purged, error) {
	o = o.withDefaults()
	s := &Store{opts: o, dir: newDirectory(o), unusable: map[string]bool{}}
	if err := s.dir.checkLayout(); err != nil {
		return Purged{}, err
	}
	return s.purge(retain, dryRun)
}

// ErrInstallPending means that a purge stopped because an Install is replacing
// the history.
var ErrInstallPending = errors.New("a leader's snapshot is replacing the history, and the server removes the old files itself")

func (s *Store) purge(retain int, dryRun bool) (Purged, error) {
	p, err := s.planPurge(max(retain, 1))
	if err != nil {
		return Purged{}, err
	}
	purged := Purged{Removed: filesOf(slices.Concat(p.snaps, p.logs)), Retained: filesOf(p.retained)}
	for _, f := range purged.Removed {
		size, err := s.dir.Size(f.Path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Purged{}, err
		}
		purged.Bytes += size
	}
	if dryRun || len(purged.Removed) == 0 {
		return purged, nil
	}
	return purged, s.dir.executePurge(p)
}

// A purgePlan lists the snapshots to retain, and the snapshots and logs to
// remove.
type purgePlan struct{ retained, snaps, logs []entry }

// planPurge chooses the files to remove. If there are any, it first verifies
// the checksums of the oldest retained snapshot, so that a history that loaded
// before the purge also loads after it.
func (s *Store) planPurge(retain int) (purgePlan, error) {
	if err := s.dir.checkNoInstall(); err != nil {
		return purgePlan{}, err
	}
	snaps, logs, err := s.dir.snapshotsAndLogs()
	for err == nil {
		var p purgePlan
		p.retained, err = s.newestWhole(snaps, retain)
		if err != nil || len(p.retained) == 0 {
			break
		}
		oldest := p.retained[0]
		p.snaps, p.logs = snaps[:countUpTo(snaps, oldest.zxid-1)], logs[:max(countUpTo(logs, oldest.zxid)-1, 0)]
		if len(p.snaps)+len(p.logs) == 0 {
			return p, nil
		}
		if err = s.dir.verifySnapshot(oldest.path); asDamage(err) == nil {
			return p, err
		}
		s.opts.Log.Warn("a purge does not count a damaged snapshot", "error", err)
		s.setUsable(oldest.path, false)
		err = nil
	}
	return purgePlan{}, err
}

// newestWhole returns, oldest first, up to n snapshots that are not known to be damaged.
func (s *Store) newestWhole(snaps []entry, n int) (found []entry, err error) {
	for _, e := range slices.Backward(snaps) {
		whole, err := s.dir.looksWhole(e.path)
		if err != nil {
			return nil, err
		}
		if whole && s.usable(e.path) {
			found = append(found, e)
		}
		if len(found) == n {
			break
		}
	}
	slices.Reverse(found)
	return found, nil
}

func (d directory) executePurge(p purgePlan) error {
	// Make the oldest retained snapshot durable before older files go. Apache
	// does not sync its snapshots, and Load may not have synced this one.
	if err := d.syncFile(p.retained[0].path); err != nil {
		return err
	}
	// The first directory sync makes the names of the retained snapshots durable
	// before anything is removed. The second makes the removal of the old
	// snapshots durable before their logs go, so that no snapshot outlives the
	// logs that continue it.
	for _, doomed := range [][]entry{p.snaps, p.logs} {
		if err := d.SyncDir(d.snapDir); err != nil {
			return err
		}
		for _, e := range doomed {
			if err := d.checkRetained(p.retained); err != nil {
				return err
			}
			if err := d.removeIfPresent(e.path); err != nil {
				return err
			}
		}
	}
	return d.SyncDir(d.logDir)
}

// checkRetained fails if a retained snapshot has disappeared or an Install has
// not finished. Either means that a server in another process has truncated or
// replaced its history since the purge was planned.
func (d directory) checkRetained(retained []entry) error {
	if err := d.checkNoInstall(); err != nil {
		return err
	}
	for _, e := range retained {
		if _, err := d.Size(e.path); err != nil {
			return fmt.Errorf("the purge stopped, because a snapshot that was to stay cannot be found: %w", err)
		}
	}
	return nil
}

func (d directory) checkNoInstall() error {
	pending, err := d.pendingInstall()
	if pending != nil {
		return ErrInstallPending
	}
	return err
}
