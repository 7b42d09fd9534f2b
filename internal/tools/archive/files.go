package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/tools/objects"
	"github.com/zooid/zooid/internal/tools/offline"
)

// downloads is how many objects are fetched from S3 at once.
const downloads = 8

// withFiles calls `use` with a temporary data directory. That holds the given snapshots of a history, and
// its logs from the first of them up to the zxid `through`, or to the end if that is 0.
func (a *Archive) withFiles(ctx context.Context, h *History, snapshots []snapshot, through txn.Zxid, use func(offline.Source) error) error {
	logs, err := h.logs(ctx, a.store)
	if err != nil {
		return err
	}
	logs = from(logs, snapshots[0].zxid())
	known := offline.Archived{From: snapshots[0].Time, Until: h.Until, Last: txn.Zxid(h.Last)}
	if later := slices.IndexFunc(logs, func(l log) bool { return through != 0 && l.first > through }); later >= 0 {
		logs, known.Until = logs[:later], known.From
	}
	root, err := os.MkdirTemp("", "zooid-archive-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	dir := filepath.Join(root, "version-2")
	var names []string
	for _, s := range snapshots {
		names = append(names, h.files()+s.Name)
	}
	for _, l := range logs {
		names = append(names, l.Name)
	}
	if err := errors.Join(os.Mkdir(dir, 0o700), a.fetchAll(ctx, names, dir)); err != nil {
		return err
	}
	if err := checkEpochEnds(dir, snapshots[0].zxid(), logs, h); err != nil {
		return renamed(err, root, a.store.Where(folderOf(h.Number)))
	}
	if _, local := a.store.(objects.Directory); !local {
		if err := removeOverlaps(dir, logs); err != nil {
			return err
		}
	}
	return renamed(use(offline.Source{Path: root, LogDir: root, Progress: a.Progress, Archived: &known}), root, a.store.Where(folderOf(h.Number)))
}

func (a *Archive) fetchAll(ctx context.Context, names []string, dir string) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var running sync.WaitGroup
	room := make(chan struct{}, downloads)
	for i := 0; i < len(names) && ctx.Err() == nil; i++ {
		room <- struct{}{}
		running.Go(func() {
			defer func() { <-room }()
			if err := fetch(ctx, a.store, names[i], filepath.Join(dir, path.Base(names[i])), a.Progress); err != nil {
				fail(err)
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

// fetch makes an object readable at a local path. A file in a directory is only linked.
func fetch(ctx context.Context, s objects.Store, name, local string, progress func(bytes int)) error {
	if _, isLocal := s.(objects.Directory); isLocal {
		target, err := filepath.Abs(s.Where(name))
		if err != nil {
			return err
		}
		return os.Symlink(target, local)
	}
	in, err := s.Open(ctx, name)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(local)
	if err != nil {
		return err
	}
	n, err := io.Copy(out, in)
	progress(int(n))
	return errors.Join(err, out.Close())
}

// checkEpochEnds fails if txns are missing before a log that begins with a new epoch. The first log
// has to go on from the snapshot at the zxid `start`.
func checkEpochEnds(dir string, start txn.Zxid, logs []log, h *History) error {
	for i := range logs {
		ends, _ := slices.BinarySearch(h.EpochEnds, zxid(logs[i].first))
		if logs[i].first.Counter() != 1 || ends == 0 {
			continue
		}
		reached := start
		if i > 0 {
			content, err := os.ReadFile(filepath.Join(dir, path.Base(logs[i-1].Name)))
			if err != nil {
				return err
			}
			if txns, _ := store.SplitLog(content); len(txns) > 0 {
				reached = max(reached, txn.ZxidOf(txns[len(txns)-1]))
			}
		}
		if want := txn.Zxid(h.EpochEnds[ends-1]); reached < want {
			return fmt.Errorf("%s lacks txns up to %v, before %s; give a zxid before the gap, and a copy of the folder as the source", dir, want, path.Base(logs[i].Name))
		}
	}
	return nil
}

// removeOverlaps drops from the downloaded logs the txns that an earlier log has too. While one Follower
// takes an archive in S3 over from another, both may store the same txns.
func removeOverlaps(dir string, logs []log) error {
	last := txn.Zxid(-1)
	// A shortened log may get the name of one that has not been read yet, so write those at the end.
	shortened := map[string][]byte{}
	for _, l := range logs {
		file := filepath.Join(dir, path.Base(l.Name))
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		txns, _ := store.SplitLog(content)
		fresh := slices.DeleteFunc(txns, func(payload []byte) bool { return txn.ZxidOf(payload) <= last })
		if l.first <= last {
			if err := os.Remove(file); err != nil {
				return err
			}
			if len(fresh) > 0 {
				shortened[store.LogName(txn.ZxidOf(fresh[0]))] = logOf(fresh)
			}
		}
		if len(fresh) > 0 {
			last = txn.ZxidOf(fresh[len(fresh)-1])
		}
	}
	for name, content := range shortened {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func logOf(txns [][]byte) []byte {
	content := []byte(store.LogHeader)
	for _, payload := range txns {
		content = store.AppendRecord(content, payload)
	}
	return content
}

// renamed returns err with the name that the user knows in place of a temporary path.
func renamed(err error, temporary, known string) error {
	if err == nil {
		return nil
	}
	return renamedError{err, strings.ReplaceAll(err.Error(), temporary, known)}
}

type renamedError struct {
	cause error
	text  string
}

func (e renamedError) Error() string { return e.text }
func (e renamedError) Unwrap() error { return e.cause }
