package secure

import (
	"crypto/sha256"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/auth/keystore"
)

// recheck is the least time between two looks at a store.
const recheck = time.Second

// A renewable is the last good contents of a store. Handshakes look for a
// change, so an idle server does nothing. They compare bytes, since a time
// stamp misses a swapped link or a copy that keeps it.
type renewable[T any] struct {
	file    keystore.File
	load    func() (T, error)
	trusted *renewable[*anchors] // Unless it is nil, a change in it earns a refused file another try.
	log     *slog.Logger
	current atomic.Pointer[T]

	looking sync.Mutex
	looked  time.Time
	seen    [sha256.Size]byte
	refused *anchors // These were in use when the file that was seen was refused.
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
	// A slow disk holds up one handshake, and not the others.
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
		if r.refused = trusted; changed {
			r.log.Error("a store has changed and cannot be used, so its old contents stay in use", "error", err)
		}
		return
	}
	r.current.Store(&contents)
	r.log.Info("loaded a renewed store", "file", r.file.Path)
}
