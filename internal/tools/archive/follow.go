package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/tools/objects"
	"github.com/zooid/zooid/internal/tools/remote"
)

const (
	retryEvery = 250 * time.Millisecond
	// warnEvery is how often a failure that lasts is logged.
	warnEvery = 30 * time.Second
	// stopLimit is how long the last txns may take to be stored when the Follower is stopped.
	stopLimit = 5 * time.Second
)

// A Follower keeps an archive up to date with an ensemble.
type Follower struct {
	Servers []remote.Admin
	Store   objects.Store
	// Keep is how far back the archive has to reach, or 0 to remove nothing.
	Keep time.Duration
	Log  *slog.Logger

	// storedAt is the latest time at which every committed txn is known to be stored.
	storedAt                  atomic.Pointer[time.Time]
	txns, histories, failures atomic.Int64

	w        *writer
	ensemble *remote.Ensemble
	// mark is the stream's latest.
	mark remote.Mark
	// broken is why the newest history cannot be continued, or empty.
	broken string
	// streamed means that a server has given a stream, so the flags and the credentials are right.
	streamed bool
	warned   time.Time
	upkeep
}

// Lag returns the age of the oldest committed txn that may be missing from the archive. It grows while the
// servers cannot be asked, and is unknown until a stream has first caught up. It is safe to call from any
// goroutine.
func (f *Follower) Lag() (lag time.Duration, known bool) {
	if at := f.storedAt.Load(); at != nil && !at.IsZero() {
		return max(0, time.Since(*at)), true
	}
	return 0, false
}

// Run follows the ensemble until ctx is cancelled, which is no error. Once it has worked, it outlasts
// every failure of the servers and of the store.
func (f *Follower) Run(ctx context.Context) (err error) {
	if f.w, err = openWriter(ctx, f.Store, f.Keep, f.Log); err != nil {
		return err
	}
	defer f.w.close()
	defer f.stopChore()
	if h := f.w.history(); h != nil {
		if !f.w.isShort() {
			f.storedAt.Store(new(h.Until))
		}
		f.Log.Info("resuming", "history", folderOf(h.Number), "after", f.w.last)
	}
	for ; ctx.Err() == nil; pace.Sleep(ctx, retryEvery) {
		err := f.follow(ctx)
		misused := errors.Is(err, client.ErrNoAuth) || errors.Is(err, client.ErrBadArguments) ||
			f.ensemble == nil && errors.Is(err, remote.ErrUnsupported)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, remote.ErrGone) && f.broken == "":
			f.broken = firstGone(err)
		case errors.Is(err, errSuperseded), misused && !f.streamed:
			return err
		default:
			if vfs.IsNoSpace(err) {
				f.stopChore()
				f.w.makeRoom(ctx, err)
			}
			f.fail("the archive is falling behind; trying again", err)
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopLimit)
	defer cancel()
	f.w.saved = time.Time{}
	if err := f.flush(last); err != nil {
		return fmt.Errorf("the last txns were not stored: %w", err)
	}
	f.Log.Info("stopped", "zxid", f.w.last)
	return nil
}

// firstGone returns the text of the first of several members' errors that says that the history is gone.
func firstGone(err error) string {
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range several.Unwrap() {
			if errors.Is(one, remote.ErrGone) {
				return one.Error()
			}
		}
	}
	return err.Error()
}

func (f *Follower) fail(message string, err error) {
	f.failures.Add(1)
	if time.Since(f.warned) >= warnEvery {
		f.warned = time.Now()
		f.Log.Warn(message, "because", err)
	}
}

// follow stores txns until something fails.
func (f *Follower) follow(ctx context.Context) (err error) {
	// Ask the servers for nothing while the store cannot take what there is already.
	if err := f.flush(ctx); err != nil {
		return err
	}
	if err := f.discover(ctx); err != nil {
		return err
	}
	if f.w.history() == nil || f.broken != "" {
		if err := f.beginHistory(ctx); err != nil {
			return err
		}
	}
	return f.ensemble.Follow(ctx, func(m *remote.Member) (bool, error) { return f.read(ctx, m) })
}

// discover asks the members that are known, or failing that the servers that the user has given.
func (f *Follower) discover(ctx context.Context) error {
	if f.ensemble != nil {
		if fresh, err := f.ensemble.Rediscover(ctx); err == nil {
			f.ensemble = fresh
			return nil
		}
	}
	fresh, err := remote.Discover(ctx, f.Servers)
	if err == nil {
		f.ensemble = fresh
	}
	return err
}

// read stores the txns from one member, until its stream or the store fails.
func (f *Follower) read(ctx context.Context, m *remote.Member) (began bool, err error) {
	stream, err := m.Txns(ctx, f.w.last)
	if err != nil {
		return false, err
	}
	defer stream.Close()
	if err := f.checkAnchor(stream); err != nil {
		return false, err
	}
	f.streamed, f.w.history().Instance = true, stream.Instance
	f.Log.Info("following", "server", m.ID, "after", f.w.last)
	for flushed := (time.Time{}); ; {
		payload, mark, err := stream.Next()
		switch {
		case err != nil:
			// What has arrived is committed, and the ensemble may be gone for good.
			if stored := f.flush(ctx); stored != nil {
				return true, stored
			}
			return true, err
		case payload == nil:
			f.mark = mark
		case !txn.ZxidOf(payload).Follows(f.w.last):
			return true, fmt.Errorf("server %d sent txn %v after %v", m.ID, txn.ZxidOf(payload), f.w.last)
		default:
			f.w.add(payload)
			f.txns.Add(1)
		}
		// Flush at a mark if possible, because the lag is known only there.
		if since := time.Since(flushed); len(f.w.pending) >= maxPending || since >= f.w.cadence.flush && payload == nil || since >= 2*f.w.cadence.flush {
			flushed = time.Now()
			if err := f.flush(ctx); err != nil {
				return true, err
			}
			f.tend(ctx, m, stream.Instance)
		}
	}
}

// checkAnchor checks that a stream continues the newest history. Zxids alone do not show that, because
// another ensemble, or this one after its disks were rolled back, uses the same ones.
func (f *Follower) checkAnchor(stream *remote.Txns) error {
	have, got := f.w.lastHeader, stream.Anchor
	switch {
	case len(have) > 0 && len(got) > 0 && !bytes.HasPrefix(got, have):
		return remote.Gone("its txn %v is not the archive's, so it is another ensemble or was restored", f.w.last)
	case len(have) > 0 && len(got) > 0:
	case stream.Instance != f.w.history().Instance:
		return remote.Gone("nothing shows that its history is the archive's, at %v", f.w.last)
	case len(have) == 0 && len(got) > 0:
		// The snapshot already includes this txn. Keep it for the next comparison.
		f.w.add(got)
	}
	return nil
}

func (f *Follower) flush(ctx context.Context) error {
	mark := f.mark
	if err := f.w.flush(ctx, mark.Wall); err != nil {
		return err
	}
	if !mark.Local.IsZero() {
		f.storedAt.Store(&mark.Local)
	}
	return nil
}
