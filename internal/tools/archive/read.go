package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/tools/objects"
	"github.com/zooid/zooid/internal/tools/offline"
)

// An Archive is an archive that is open for reading. It takes no lock, and a Follower may be writing.
type Archive struct {
	// Histories is ordered from the oldest, and is never empty.
	Histories []*History
	// Progress is called after each read, with its size in bytes.
	Progress func(bytes int)

	store objects.Store
	// epoch is the highest in any history.
	epoch int64
}

// Open opens the archive at the path of a directory or at an S3 URL, or one history if the location is that
// history's folder. It returns nil if there is no archive there.
func Open(ctx context.Context, location string, progress func(bytes int)) (*Archive, error) {
	a, err := open(ctx, location, progress)
	parent, folder := path.Split(strings.TrimRight(location, "/"))
	number, notNumbered := strconv.Atoi(folder)
	if a != nil || err != nil || notNumbered != nil || folder != folderOf(number) {
		return a, err
	}
	// A folder in a directory can be read as a data directory, so a damaged manifest need not stop that.
	if a, err = open(ctx, parent, progress); a == nil && objects.IsURL(location) {
		return nil, err
	} else if a == nil {
		return nil, nil
	}
	if a.Histories = slices.DeleteFunc(a.Histories, func(h *History) bool { return h.Number != number }); len(a.Histories) == 0 {
		return nil, fmt.Errorf("the archive at %s has no history %s", parent, folder)
	}
	return a, nil
}

func open(ctx context.Context, location string, progress func(bytes int)) (*Archive, error) {
	s, err := objects.At(location)
	if err != nil {
		return nil, err
	}
	m, err := readManifest(ctx, s)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err != nil:
		return nil, err
	case len(m.Histories) == 0:
		return nil, fmt.Errorf("the archive at %s has no snapshot yet", location)
	}
	a := &Archive{Histories: m.Histories, Progress: progress, store: s}
	for _, h := range m.Histories {
		a.epoch = max(a.epoch, txn.Zxid(h.Last).Epoch())
	}
	return a, nil
}

// Load builds the tree as it was at a point that the archive covers. The end is that of the newest history.
func (a *Archive) Load(ctx context.Context, to offline.Target) (*offline.State, error) {
	const maxAttempts = 3
	h, err := a.historyOf(to)
	if err != nil {
		return nil, err
	}
	var failures []error
	for i := len(h.Snapshots) - 1; i >= 0 && len(failures) < maxAttempts && ctx.Err() == nil; i-- {
		if i > 0 && !h.Snapshots[i].precedes(to) {
			continue
		}
		st, err := a.loadFrom(ctx, h, i, to)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		for _, failure := range failures {
			st.Warnings = append(st.Warnings, "used an older snapshot: "+failure.Error())
		}
		return st, nil
	}
	return nil, errors.Join(ctx.Err(), errors.Join(slices.CompactFunc(failures, func(a, b error) bool { return a.Error() == b.Error() })...))
}

// precedes reports whether the point can be reached from this snapshot.
func (s snapshot) precedes(to offline.Target) bool {
	switch {
	case to.Zxid != nil:
		return s.zxid() <= *to.Zxid
	case to.Before != nil:
		return s.zxid() < *to.Before
	}
	return to.Time.IsZero() || !s.Time.After(to.Time)
}

func (a *Archive) historyOf(to offline.Target) (*History, error) {
	newest := a.Histories[len(a.Histories)-1]
	if to.IsEnd() || len(a.Histories) == 1 {
		return newest, nil
	}
	candidates := slices.DeleteFunc(slices.Clone(a.Histories), func(h *History) bool {
		ended := to.Zxid != nil && *to.Zxid > txn.Zxid(h.Last) || to.Before != nil && *to.Before > txn.Zxid(h.Last) || to.Time.After(h.Until)
		return !h.Snapshots[0].precedes(to) || ended
	})
	if len(candidates) == 0 && newest.Snapshots[0].precedes(to) {
		return newest, nil // It may reach further than its manifest says.
	}
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	problem := "no history of the archive covers that point"
	if len(candidates) > 1 {
		problem = "several histories may cover that point; give the folder of one, such as " + a.store.Where(folderOf(candidates[0].Number))
	}
	for _, h := range a.Histories {
		problem += "\n" + h.String()
	}
	return nil, errors.New(problem)
}

// loadFrom builds the tree from the history's snapshot with the given index.
func (a *Archive) loadFrom(ctx context.Context, h *History, index int, to offline.Target) (st *offline.State, err error) {
	err = a.withFiles(ctx, h, h.Snapshots[index:index+1], h.logsNeeded(to), func(source offline.Source) (err error) {
		st, err = source.Load(to)
		return err
	})
	if err != nil {
		return nil, err
	}
	return a.checked(st, h, to)
}

// checked returns a tree that was built from a history's logs, unless those end too early.
func (a *Archive) checked(st *offline.State, h *History, to offline.Target) (*offline.State, error) {
	st.NoteEpoch(a.epoch)
	if len(a.Histories) > 1 {
		st.Warnings = append(st.Warnings, fmt.Sprintf("the archive has %d histories, and this is from %v; zooid inspect verify lists them", len(a.Histories), h))
	}
	if to.IsEnd() && st.Zxid < txn.Zxid(h.Last) {
		st.Close()
		return nil, fmt.Errorf("the logs in %s end at %v, though they once reached %v; --to-zxid %[2]v takes what is left",
			a.store.Where(h.files()), st.Zxid, txn.Zxid(h.Last))
	}
	return st, nil
}

// logsNeeded returns a zxid beyond the given point, or 0 if all logs may be needed.
func (h *History) logsNeeded(to offline.Target) txn.Zxid {
	// A snapshot's time is later than its last txn, so go one snapshot further.
	if after := slices.IndexFunc(h.Snapshots, func(s snapshot) bool { return !s.precedes(to) }); after >= 0 && after+1 < len(h.Snapshots) {
		return h.Snapshots[after+1].zxid()
	}
	return 0
}

// Read calls `use` with a history as a data directory. It leaves out files that hold only what happened
// before the given time.
func (a *Archive) Read(ctx context.Context, h *History, since time.Time, use func(offline.Source) error) error {
	snapshots := h.Snapshots
	for len(snapshots) > 1 && snapshots[1].Time.Before(since) {
		snapshots = snapshots[1:]
	}
	return a.withFiles(ctx, h, snapshots, 0, use)
}

// Verify checks every file, and that each history leads from its first snapshot to its end.
func (a *Archive) Verify(ctx context.Context, report func(offline.Finding)) error {
	for _, h := range a.Histories {
		whole := offline.Finding{Kind: "archive", Path: a.store.Where(folderOf(h.Number)), OK: true, Detail: h.String()}
		err := a.Read(ctx, h, time.Time{}, func(source offline.Source) error {
			return source.Verify(func(f offline.Finding) {
				f.Path, f.Detail = strings.Replace(f.Path, source.Path, whole.Path, 1), strings.ReplaceAll(f.Detail, source.Path, whole.Path)
				report(f)
			})
		})
		if err == nil {
			var st *offline.State
			if st, err = a.loadFrom(ctx, h, 0, offline.Target{}); err == nil {
				st.Close()
			}
		}
		if err != nil {
			whole.OK, whole.Detail = false, err.Error()
		}
		report(whole)
	}
	return ctx.Err()
}

// Replay loads a backup file, and replays over it the logs of the history that covers it.
func (a *Archive) Replay(ctx context.Context, backup string, to offline.Target) (st *offline.State, err error) {
	z, err := offline.Source{Path: backup, Progress: a.Progress}.BackupZxid()
	if err != nil {
		return nil, err
	}
	h, err := a.historyOf(offline.Target{Zxid: &z})
	if err != nil {
		return nil, err
	}
	err = a.Read(ctx, h, time.Time{}, func(logs offline.Source) (err error) {
		st, err = offline.Source{Path: backup, LogDir: logs.Path, Progress: a.Progress}.Load(to)
		return err
	})
	if err != nil {
		return nil, err
	}
	return a.checked(st, h, to)
}

// WithFile calls `use` with the path of a local copy of the object at an S3 URL.
func WithFile(ctx context.Context, url string, progress func(bytes int), use func(path string) error) error {
	s, err := objects.At(url)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "zooid-download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	local := path.Join(dir, "backup")
	if err := fetch(ctx, s, "", local, progress); err != nil {
		return err
	}
	return renamed(use(local), local, url)
}
