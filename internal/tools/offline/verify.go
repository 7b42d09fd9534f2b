package offline

import (
	"fmt"
	"strings"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// A Finding is the result of verifying one file, or the history that the files
// form together.
type Finding struct {
	// Kind is backup, snapshot, log, epochs or history.
	Kind string `json:"kind"`
	Path string `json:"path"`
	OK   bool   `json:"ok"`
	// Detail is a human-readable summary or error message.
	Detail string `json:"detail"`
}

func finding(kind, path string, err error, details ...string) Finding {
	if err != nil {
		return Finding{kind, path, false, strings.TrimPrefix(err.Error(), path+", ")}
	}
	return Finding{kind, path, true, strings.Join(details, "; ")}
}

// Verify reads every file to its end, and then loads the history as a server would.
func (s Source) Verify(report func(Finding)) error {
	if isBackup, err := s.isBackup(); err != nil {
		return err
	} else if isBackup {
		report(s.verifyBackup())
		return nil
	}
	files, err := s.files()
	if err != nil {
		return err
	}
	var b history.Builder
	defer b.Close()
	for _, snapshot := range files.Snapshots {
		report(verifySnapshot(files, snapshot, &b))
	}
	var last txn.Zxid
	for i := range files.Logs {
		report(verifyLog(files, i, &last))
	}
	if accepted, current, err := files.Epochs(); err != nil || accepted >= 0 || current >= 0 {
		if err == nil && accepted >= 0 && accepted < current {
			err = fmt.Errorf("acceptedEpoch %d is below currentEpoch %d", accepted, current)
		}
		report(finding("epochs", files.Dirs()[0], err, fmt.Sprintf("accepted %d, current %d", accepted, current)))
	}
	report(s.verifyHistory(files, &b))
	return nil
}

func (s Source) verifyBackup() Finding {
	st, err := s.Load(Target{})
	if err != nil {
		return finding("backup", s.Path, err)
	}
	defer st.Close()
	return finding("backup", s.Path, nil, append([]string{fmt.Sprintf("%d nodes at %v", st.Stats().Nodes, st.Zxid)}, st.Warnings...)...)
}

func verifySnapshot(files *store.Files, snapshot store.File, b *history.Builder) Finding {
	stamp, err := files.Load(snapshot, b)
	if err != nil {
		return finding("snapshot", snapshot.Path, err)
	}
	details := []string{fmt.Sprintf("%d nodes", b.Tree.Stats().Nodes)}
	if stamp.Zxid != 0 && stamp.Digest != b.Digest() {
		details = append(details, "it needs the log, having been written during writes")
	}
	return finding("snapshot", snapshot.Path, nil, details...)
}

// verifyLog checks the log with index i. On entry, *last is the last zxid of
// the previous log. On return it is the last zxid of this log, or 0 if this log
// is damaged.
func verifyLog(files *store.Files, i int, last *txn.Zxid) Finding {
	var (
		count int
		first txn.Zxid
		gap   string
	)
	log := files.Logs[i]
	torn, err := files.Scan(log, func(t *txn.Txn, _ int) error {
		if t.LacksOwnZxid(*last) {
			return nil
		}
		count++
		if count == 1 {
			first = t.Zxid
		}
		if *last != 0 && !t.Zxid.Follows(*last) && gap == "" {
			gap = fmt.Sprintf("txn %v comes after %v, so no restore can cross that point", t.Zxid, *last)
		}
		*last = t.Zxid
		return nil
	})
	if err != nil {
		*last = 0
	}
	details := []string{"no txns"}
	if count > 0 {
		details[0] = fmt.Sprintf("%d txns from %v to %v", count, first, *last)
	}
	if gap != "" {
		details = append(details, gap)
	}
	if torn > 0 {
		details = append(details, fmt.Sprintf("it ends in %d bytes of an unfinished write", torn))
		if i+1 < len(files.Logs) && !files.Logs[i+1].Zxid.Follows(*last) {
			err = fmt.Errorf("it breaks off inside the txn after %v, and the next log does not go on from there", *last)
		}
	}
	return finding("log", log.Path, err, details...)
}

func (s Source) verifyHistory(files *store.Files, b *history.Builder) Finding {
	loaded, err := store.Inspect(s.options(), b)
	if err == nil && loaded.DigestMismatches > 0 {
		err = fmt.Errorf("the tree differs from %d digests in the files; compare it with another server's", loaded.DigestMismatches)
	}
	if err != nil {
		return finding("history", s.Path, err)
	}
	details := []string{fmt.Sprintf("a server would load %d nodes, up to %v", b.Tree.Stats().Nodes, loaded.Last)}
	if err := s.missingLogs(files); err != nil {
		details = append(details, err.Error())
	}
	return finding("history", s.Path, nil, details...)
}
