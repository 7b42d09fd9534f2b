package secure

import (
	"crypto/sha256"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/auth/keystore"
)

// recheck is the minimum time between two checks of whether a store's files have changed.
const recheck = time.Second

// A renewable holds a key store, trust store or revocation file as it was at its last successful
// load, and reloads it when its files change. The check runs during handshakes, so an idle server
// does no work. It compares the files' contents, because a modification time would miss a swapped
// symbolic link or a copy that preserves times.
type renewable[T any] struct {
	file keystore.File
	load func() (T, error)
	// trusted, if not nil, is the trust store. When the trust store changes, this store's file
	// is loaded again if its last load failed.
	trusted *renewable[*anchors]
	log     *slog.Logger
	current atomic.Pointer[T]

	// looking is held during a check for changes, and guards the fields below.
	looking sync.Mutex
	looked  time.Time // when the files were last checked
	// seen is the fingerprint of the files at the last attempt to load them.
	seen [sha256.Size]byte
	// refused is the trust store that was in use at the last attempt to load the files, if that
	// attempt failed. Otherwise it is nil.
	refused *anchors
}

func newRenewable[T any](file keystore.File, load func() (T, error), trusted *renewable[*anchors], log *slog.Logger) (*renewable[T], error) {
	r := &renewable[T]{file: file, load: load, trusted: trusted, log: log, seen: file.Fingerprint()}
	contents, err := load()
	if err != nil {
		return nil, err
	}
	r.current.Store(&contents)
	return r, nil
}

func (r *renewable[T]) get() T {
	// If another handshake is already checking the files, use the current contents. A slow disk
	// then delays only that one handshake.
	if r.looking.TryLock() {
		r.renew()
		r.looking.Unlock()
	}
	return *r.current.Load()
}

func (r *renewable[T]) renew() {
	if time.Since(r.looked) < recheck {
		return
	}
	r.looked = time.Now()
	fingerprint := r.file.Fingerprint()
	var trusted *anchors
	if r.trusted != nil {
		trusted = r.trusted.get()
	}
	changed := fingerprint != r.seen
	if !changed && (r.refused == nil || r.refused == trusted) {
		return
	}
	r.seen, r.refused = fingerprint, nil
	contents, err := r.load()
	if err != nil {
		r.refused = trusted
		if changed {
			r.log.Error("a store has changed and cannot be used, so its old contents stay in use", "error", err)
		}
		return
	}
	r.current.Store(&contents)
	r.log.Info("loaded a renewed store", "file", r.file.Path)
}
