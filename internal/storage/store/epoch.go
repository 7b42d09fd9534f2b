package store

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/storage/vfs"
)

const (
	acceptedEpochName = "acceptedEpoch"
	currentEpochName  = "currentEpoch"
)

// Epochs reads the files acceptedEpoch and currentEpoch. It returns -1 for a
// file that is missing, and a *DamageError if a file does not hold an epoch.
func (s *Store) Epochs() (accepted, current int64, err error) { return s.dir.epochs() }

func (d directory) epochs() (accepted, current int64, err error) {
	if accepted, err = d.readEpoch(acceptedEpochName); err == nil {
		current, err = d.readEpoch(currentEpochName)
	}
	return accepted, current, err
}

// SetAcceptedEpoch durably records the newest epoch promised to a leader.
func (s *Store) SetAcceptedEpoch(epoch int64) error {
	err := s.writeEpoch(acceptedEpochName, epoch)
	if err == nil {
		s.progress.accepted = epoch
	}
	return err
}

// SetCurrentEpoch durably records the epoch of the last leader whose history
// this server has adopted.
func (s *Store) SetCurrentEpoch(epoch int64) error {
	err := s.writeEpoch(currentEpochName, epoch)
	if err == nil {
		s.progress.current = epoch
	}
	return err
}

func (d directory) readEpoch(name string) (int64, error) {
	path := filepath.Join(d.snapDir, name)
	f, err := d.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return -1, nil
	}
	if err != nil {
		return 0, err
	}
	defer f.Close()
	var text [64]byte
	n, err := f.ReadAt(text[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	epoch, err := strconv.ParseUint(strings.TrimSpace(string(text[:n])), 10, 31)
	if err != nil {
		return 0, damagef(path, 0, "it holds %q, which is not an epoch", text[:n])
	}
	return int64(epoch), nil
}

func (s *Store) writeEpoch(name string, epoch int64) error {
	path := filepath.Join(s.dir.snapDir, name)
	err := s.WithReserve(func() error {
		return s.dir.writeWhole(path+".tmp", path, func(f vfs.File) error {
			_, err := f.WriteAt(strconv.AppendInt(nil, epoch, 10), 0)
			return err
		})
	})
	if err != nil {
		return err
	}
	return s.dir.SyncDir(s.dir.snapDir)
}
