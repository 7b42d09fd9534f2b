package offline

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// BackupZxid returns the zxid after which logs have to be replayed over a backup file.
func (s Source) BackupZxid() (txn.Zxid, error) {
	st, err := Source{Path: s.Path, Progress: s.Progress}.Load(Target{AllowInexact: true})
	if err != nil {
		return 0, err
	}
	defer st.Close()
	// A snapshot that Apache wrote during writes needs the txns from its beginning on, and only its name
	// tells where that is. An exact one knows better than its name, which may hold a date. Only the start
	// of an epoch is not recorded in it.
	if z, named := store.ParseSnapshotName(filepath.Base(s.Path)); named && (!st.exact || z.Counter() == 0) {
		return z, nil
	}
	return st.Zxid, nil
}

// replayOverBackup loads a backup file together with the logs in s.LogDir. It links them into a temporary
// data directory, so that they get the same checks as one.
func (s Source) replayOverBackup(to Target) (*State, error) {
	z, err := s.BackupZxid()
	if err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp("", "zooid-replay-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	if err := s.link(filepath.Join(root, versionDir), z); err != nil {
		return nil, err
	}
	st, err := Source{Path: root, Progress: s.Progress, overBackup: true}.Load(to)
	if err != nil {
		return nil, fmt.Errorf("replaying %s over %s: %w", s.LogDir, s.Path, err)
	}
	if st.Zxid == z && to.IsEnd() {
		st.Warnings = append(st.Warnings, fmt.Sprintf("%s holds no txn after the backup's last, %v", s.LogDir, z))
	}
	return st, nil
}

func (s Source) link(dir string, z txn.Zxid) error {
	backup, err := os.Open(s.Path)
	if err != nil {
		return err
	}
	defer backup.Close()
	start, err := io.ReadAll(io.LimitReader(backup, 16))
	if err != nil {
		return err
	}
	links, logDir := map[string]string{store.SnapshotName(z, start): s.Path}, s.LogDir
	if !isMissing(logDir) {
		logDir = filepath.Join(logDir, versionDir)
	}
	entries, err := os.ReadDir(logDir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if _, isLog := store.ParseLogName(e.Name()); isLog {
			links[e.Name()] = filepath.Join(logDir, e.Name())
		}
	}
	if len(links) == 1 {
		return fmt.Errorf("%s holds no txn log", s.LogDir)
	}
	err = os.Mkdir(dir, 0o700)
	for name, target := range links {
		target, unknown := filepath.Abs(target)
		err = errors.Join(err, unknown, os.Symlink(target, filepath.Join(dir, name)))
	}
	return err
}
