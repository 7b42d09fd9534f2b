package archive

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/tools/backup"
	"github.com/zooid/zooid/internal/tools/objects"
)

const (
	// maxPending is how many bytes of txns are collected before they are stored, whatever the time.
	maxPending = 4 << 20
	// storeLimit is how long storing them may take.
	storeLimit = time.Minute
)

// A cadence says how often a kind of store is written.
type cadence struct {
	flush, manifest time.Duration
	// logSize is the size from which a new log is begun.
	logSize int
}

func cadenceOf(s objects.Store) cadence {
	if _, local := s.(objects.Directory); local {
		return cadence{flush: 200 * time.Millisecond, manifest: time.Second, logSize: 16 << 20}
	}
	// Each request costs money, and each flush sends the whole log again.
	return cadence{flush: 3 * time.Second, manifest: 9 * time.Second, logSize: 1 << 20}
}

var errSuperseded = errors.New("another zooid backup --follow has taken over this archive, or it was removed")

// A writer adds txns to the newest history of an archive.
type writer struct {
	store objects.Store
	cadence
	// keep is Follower.Keep.
	keep     time.Duration
	lock     io.Closer // nil for S3
	manifest *manifest
	// saved is when the manifest was last written, or is zero if it has to be.
	saved time.Time

	// last is the zxid of the last txn, stored or pending. lastHeader is its header, or nil if the history
	// has no txn.
	last       txn.Zxid
	lastHeader []byte
	// pending holds the records that are not stored yet, from the txn firstPending on.
	pending      []byte
	firstPending txn.Zxid
	// logName is the log that is growing, and logUsed its size. That is 0 if the next flush begins a log.
	logName string
	logUsed int
	// sinceSnapshot is about how many bytes of logs follow the newest snapshot.
	sinceSnapshot int64
}

// openWriter opens or creates an archive, and takes it over. The writer must be closed.
func openWriter(ctx context.Context, s objects.Store, keep time.Duration, logger *slog.Logger) (_ *writer, err error) {
	w := &writer{store: s, cadence: cadenceOf(s), keep: keep}
	defer func() {
		if err != nil {
			w.close()
		}
	}()
	if dir, local := s.(objects.Directory); local {
		if err := vfs.OS().MkdirAll(string(dir)); err != nil {
			return nil, err
		}
		if w.lock, err = vfs.OS().Lock(string(dir)); errors.Is(err, vfs.ErrLocked) {
			return nil, fmt.Errorf("another zooid backup --follow is writing to %s", dir)
		} else if err != nil {
			return nil, err
		}
		// A process that was killed may have left its download behind.
		leftovers, _ := fs.Glob(os.DirFS(string(dir)), backup.TempPattern)
		for _, name := range leftovers {
			_ = dir.Remove(ctx, name) // It only takes space.
		}
	}
	if w.manifest, err = readManifest(ctx, s); errors.Is(err, fs.ErrNotExist) {
		w.manifest, err = &manifest{Format: formatName, Version: formatVersion}, checkEmpty(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	w.manifest.Writer = rand.Text()
	if err = w.manifest.write(ctx, s); w.makeRoom(ctx, err) {
		err = w.manifest.write(ctx, s)
	}
	if err != nil || w.history() == nil {
		return w, err
	}
	return w, w.findEnd(ctx, logger)
}

func checkEmpty(ctx context.Context, s objects.Store) error {
	all, err := s.List(ctx, "")
	if err == nil && len(all) > 0 {
		err = fmt.Errorf("%s is no archive, and is not empty; choose another place", s.Where(""))
	}
	return err
}

func (w *writer) close() {
	if w.lock != nil {
		w.lock.Close()
	}
}

// history returns the newest history, or nil.
func (w *writer) history() *History {
	if all := w.manifest.Histories; len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

// findEnd finds the last txn of the newest history, and cuts off what a crash has left after it.
func (w *writer) findEnd(ctx context.Context, logger *slog.Logger) error {
	h := w.history()
	logs, err := h.logs(ctx, w.store)
	if err != nil {
		return err
	}
	for _, l := range from(logs, h.Snapshots[len(h.Snapshots)-1].zxid()) {
		w.sinceSnapshot += l.Size
	}
	w.last = h.Snapshots[0].zxid()
	for _, l := range slices.Backward(logs) {
		content, err := objects.ReadAll(ctx, w.store, l.Name)
		if err != nil {
			return err
		}
		txns, intact := store.SplitLog(content)
		if len(txns) > 0 {
			w.setLast(txns[len(txns)-1])
		}
		// A crash cannot have torn what the manifest names. Keep such a log, because the servers may have lost it too.
		if intact < len(content) && w.isShort() {
			if err := w.store.Put(ctx, h.files()+"damaged-"+path.Base(l.Name), bytes.NewReader(content), int64(len(content))); err != nil {
				return err
			}
		}
		if err := w.cut(ctx, l.Name, content[:intact], len(txns)); err != nil || len(txns) > 0 {
			w.warnIfShort(logger)
			return err
		}
	}
	w.warnIfShort(logger)
	return nil
}

// cut makes a log hold only its intact part, durably. The last process may have died before its fsync.
func (w *writer) cut(ctx context.Context, name string, intact []byte, txns int) error {
	if _, local := w.store.(objects.Directory); txns > 0 && local {
		return w.store.WriteAt(ctx, name, len(intact), nil)
	} else if txns > 0 {
		return w.store.WriteAt(ctx, name, 0, intact)
	}
	return w.store.Remove(ctx, name)
}

// isShort reports whether the logs end before they once did.
func (w *writer) isShort() bool { return w.last < txn.Zxid(w.history().Last) }

func (w *writer) warnIfShort(logger *slog.Logger) {
	if w.isShort() {
		logger.Warn("the archive's last log is damaged or missing; its txns are fetched again if a server still has them", "have", w.last, "had", txn.Zxid(w.history().Last))
	}
}

func (w *writer) setLast(payload []byte) {
	w.last, w.lastHeader = txn.ZxidOf(payload), append(w.lastHeader[:0], payload[:txn.HeaderSize]...)
}

// add appends the next txn to those that are pending.
func (w *writer) add(payload []byte) {
	if len(w.pending) == 0 {
		w.firstPending = txn.ZxidOf(payload)
		if h := w.history(); w.logUsed == 0 && w.firstPending > w.last+1 && !slices.Contains(h.EpochEnds, zxid(w.last)) {
			h.EpochEnds = append(h.EpochEnds, zxid(w.last))
		}
	}
	w.pending = store.AppendRecord(w.pending, payload)
	w.setLast(payload)
}

// flush stores the pending txns. They are all that had committed at the time `until`, unless that is zero.
func (w *writer) flush(ctx context.Context, until time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, storeLimit)
	defer cancel()
	saveManifest := time.Since(w.saved) >= w.cadence.manifest || !until.IsZero() && w.history().Until.IsZero()
	if len(w.pending) == 0 && !saveManifest {
		return nil
	}
	if err := w.checkOwnership(ctx); err != nil {
		return err
	}
	if err := w.storePending(ctx); err != nil || !saveManifest {
		return err
	}
	if h := w.history(); h != nil {
		h.Last = max(h.Last, zxid(w.last))
		if until.After(h.Until) {
			h.Until = until
		}
	}
	if err := w.manifest.write(ctx, w.store); err != nil {
		return err
	}
	w.saved = time.Now()
	return nil
}

// checkOwnership stands in for a lock, which S3 lacks. It also notices a volume that has gone.
func (w *writer) checkOwnership(ctx context.Context) error {
	stored, err := readManifest(ctx, w.store)
	if errors.Is(err, fs.ErrNotExist) || err == nil && stored.Writer != w.manifest.Writer {
		return errSuperseded
	}
	return err
}

func (w *writer) storePending(ctx context.Context) error {
	if len(w.pending) == 0 {
		return nil
	}
	data := w.pending
	if w.logUsed == 0 {
		w.logName, data = w.history().files()+store.LogName(w.firstPending), append([]byte(store.LogHeader), data...)
	}
	if err := w.store.WriteAt(ctx, w.logName, w.logUsed, data); err != nil {
		return err
	}
	w.pending, w.logUsed, w.sinceSnapshot = w.pending[:0], w.logUsed+len(data), w.sinceSnapshot+int64(len(data))
	if w.logUsed >= w.logSize {
		w.logUsed = 0
	}
	return nil
}

// begin makes h the newest history. No txn may be pending.
func (w *writer) begin(h *History) {
	w.manifest.Histories = append(w.manifest.Histories, h)
	w.last, w.lastHeader, w.logUsed, w.sinceSnapshot, w.saved = txn.Zxid(h.Last), nil, 0, 0, time.Time{}
}
