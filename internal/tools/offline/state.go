package offline

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// MaxBackup is the largest backup that is accepted, in bytes, both compressed
// and uncompressed.
const MaxBackup = 256 << 30

// A Target is a point in a history. The zero Target is the end of the history.
type Target struct {
	// Zxid, if not nil, is the last txn to apply.
	Zxid *txn.Zxid
	// Before, if not nil, is the first txn not to apply.
	Before *txn.Zxid
	// Time, if not zero, stops the replay before the first txn with a later time.
	Time time.Time
	// AllowInexact accepts a tree that may never have existed, if the files give no
	// tree that can be shown to have existed.
	AllowInexact bool
}

// IsEnd reports whether t is the end of the history.
func (t Target) IsEnd() bool { return t.Zxid == nil && t.Before == nil && t.Time.IsZero() }

// An inexactError explains why a tree may differ from the tree that the
// ensemble had. Target.AllowInexact turns it into a warning.
type inexactError struct{ error }

func inexactf(format string, args ...any) error { return inexactError{fmt.Errorf(format, args...)} }

// A State is the tree at one point of a source's history. It must be closed.
type State struct {
	Zxid txn.Zxid
	// Warnings tell the operator about problems that the load worked around.
	Warnings []string

	source  Source
	builder history.Builder
	// seenEpoch is the highest epoch anywhere in the source, including the txns
	// after State.Zxid.
	seenEpoch int64
	// exact means that the source is a backup whose digest shows it to be the tree at State.Zxid.
	exact bool
}

// Load builds the tree as it was at the point in history given by `to`, or says
// why the source cannot give that tree.
func (s Source) Load(to Target) (*State, error) {
	if info, err := os.Stat(s.Path); err == nil && !info.IsDir() && s.LogDir != "" {
		return s.replayOverBackup(to)
	}
	isBackup, err := s.isBackup()
	if err != nil {
		return nil, err
	}
	st := &State{source: s}
	if isBackup {
		err = st.loadBackup(to)
	} else {
		err = st.loadDirectory(to)
	}
	if errors.As(err, new(inexactError)) {
		err = fmt.Errorf("%w; --allow-inexact takes it anyway", err)
	}
	if err != nil {
		st.Close()
		return nil, err
	}
	return st, nil
}

// NoteEpoch records an epoch that the ensemble has reached, although the source's files do not show it.
func (st *State) NoteEpoch(epoch int64) { st.seenEpoch = max(st.seenEpoch, epoch) }

// Stats describe the tree.
func (st *State) Stats() tree.Stats { return st.builder.Tree.Stats() }

// Close frees the tree.
func (st *State) Close() { st.builder.Close() }

func (st *State) loadBackup(to Target) error {
	path := st.source.Path
	if !to.IsEnd() {
		return fmt.Errorf("%s is a backup, which holds one moment; a zxid or a time needs a data directory, an archive or --log-dir", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	file, err := store.ReadSnapshot(path, countingReader{f, st.source}, MaxBackup, &st.builder)
	if err != nil {
		if !isDamage(err) && !errors.As(err, new(*fs.PathError)) {
			err = fmt.Errorf("%s: %w", path, err)
		}
		return err
	}
	t := st.builder.Tree
	st.seenEpoch = max(file.Zxid, t.NewestZxid()).Epoch()
	t.ForgetMembers()
	newest := t.NewestZxid()
	st.Zxid, st.exact = max(file.Zxid, newest), file.HasDigest && !file.Fuzzy
	if !file.HasDigest && newest != 0 {
		st.Warnings = append(st.Warnings, "the snapshot has no digest; if Apache wrote it during writes, it may hold a part of a multi")
	}
	if !file.Fuzzy {
		return nil
	}
	err = inexactf("the snapshot's digest does not fit its nodes, as when Apache takes one during writes, so it may hold a part of a multi")
	if !to.AllowInexact {
		return err
	}
	st.Warnings = append(st.Warnings, err.Error())
	return nil
}

type countingReader struct {
	io.Reader
	source Source
}

func (c countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.source.progress(n)
	return n, err
}
