package store

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
)

var (
	// ErrNoSpace means that the disk is full. Nothing was lost, and the same call
	// may be made again.
	ErrNoSpace = errors.New("the disk is full")
	// ErrCannotTruncate means that the files cannot rebuild the tree at the wanted
	// zxid. Nothing was changed.
	ErrCannotTruncate = errors.New("no snapshot and log lead to that zxid")

	errNotReady  = errors.New("the store is not loaded, or an earlier write failed")
	errRewritten = errors.New("the history was truncated or replaced while it was being read")
)

// A DamageError reports that the content of a file is corrupt or inconsistent
// with the other files. An I/O error is never a DamageError.
type DamageError struct {
	File string
	// Offset is the position of the damage, in uncompressed bytes. In a snapshot
	// it is where the damage was noticed, which for a bad checksum is the end of
	// the file.
	Offset int64
	Reason string
	// Beyond is the highest zxid that the file is known to hold, if that zxid
	// lies beyond the history that was loaded. Otherwise it is 0. Only Salvage
	// sets it.
	Beyond txn.Zxid
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s, at offset %d: %s", e.File, e.Offset, e.Reason)
}

func damagef(file string, offset int64, format string, args ...any) *DamageError {
	return &DamageError{File: file, Offset: offset, Reason: fmt.Sprintf(format, args...)}
}

func asDamage(err error) *DamageError {
	damage, _ := errors.AsType[*DamageError](err)
	return damage
}

// retryable wraps err in ErrNoSpace if it reports a full disk. Use it only for
// a step that is safe to repeat, because ErrNoSpace tells the caller to try
// again.
func retryable(err error) error {
	if vfs.IsNoSpace(err) && !errors.Is(err, ErrNoSpace) {
		return fmt.Errorf("%w: %w", ErrNoSpace, err)
	}
	return err
}
