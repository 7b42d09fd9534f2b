package store

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// A File is a log or a snapshot, with the zxid in its name.
type File struct {
	Path string
	Zxid txn.Zxid
}

// Files gives read-only access to the individual snapshots and logs of a data
// directory, without locking it. The caller decides which of the files make up
// a history.
type Files struct {
	// Snapshots and Logs are each sorted oldest first.
	Snapshots, Logs []File

	dir  directory
	logs []entry
}

// ListFiles lists the files that a server would consider.
func ListFiles(o Options) (*Files, error) {
	d := newDirectory(o.withDefaults())
	snaps, logs, err := d.snapshotsAndLogs()
	if err == nil {
		err = d.checkLayout()
	}
	if err != nil {
		return nil, err
	}
	pending, err := d.pendingInstall()
	if pending != nil {
		snaps, logs = []entry{pending.entry}, nil
	}
	return &Files{Snapshots: filesOf(snaps), Logs: filesOf(logs), dir: d, logs: logs}, err
}

// LastCommit returns the last txn that the directory's server has recorded as committed, or 0.
func LastCommit(o Options) (txn.Zxid, error) {
	r := replay{dir: newDirectory(o.withDefaults())}
	recorded, err := r.readProgressFile()
	if recorded == nil {
		return 0, err
	}
	return recorded.Committed, err
}

func filesOf(list []entry) (files []File) {
	for _, e := range list {
		files = append(files, File{e.path, e.zxid})
	}
	return files
}

// Dirs returns the one or two directories that hold the files.
func (f *Files) Dirs() []string { return f.dir.both() }

// Epochs reads the files acceptedEpoch and currentEpoch. It returns -1 for a
// file that is missing.
func (f *Files) Epochs() (accepted, current int64, err error) { return f.dir.epochs() }

// A Stamp is a snapshot's digest block: the tree's digest and last zxid at the
// moment when the snapshot was finished. Zxid is 0 if the snapshot has no
// digest.
type Stamp struct {
	Zxid   txn.Zxid
	Digest uint64
}

// Load feeds a snapshot to the given Sink, and verifies the snapshot's
// checksums.
func (f *Files) Load(snapshot File, sink Sink) (Stamp, error) {
	return f.dir.readSnapshot(entry{snapshot.Path, snapshot.Zxid}, sink)
}

// After yields the txns that follow z. Each is valid only until the next is
// yielded. If a txn is missing or damaged, After yields an error and stops.
func (f *Files) After(z txn.Zxid) iter.Seq2[*txn.Txn, error] {
	return func(yield func(*txn.Txn, error) bool) {
		h := f.dir.historyAfter(f.logs, z)
		defer h.close()
		for t := new(txn.Txn); ; {
			payload, err := h.next()
			if err == nil {
				err = h.decode(t, payload)
			}
			if errors.Is(err, io.EOF) || !yield(t, err) || err != nil {
				return
			}
		}
	}
}

// Scan visits each record of one log, whatever its zxid, until the callback
// `visit` fails. It returns the length in bytes of the log's torn tail (an
// incomplete last write), or 0 if there is none.
func (f *Files) Scan(log File, visit func(t *txn.Txn, size int) error) (torn int64, err error) {
	s := scanner{dir: f.dir, logs: []entry{{log.Path, log.Zxid}}}
	defer s.close()
	for t := new(txn.Txn); err == nil; {
		var payload []byte
		if payload, err = s.next(); errors.Is(err, io.EOF) {
			return s.torn, nil
		}
		if err == nil {
			err = s.decode(t, payload)
		}
		if err == nil {
			err = visit(t, recordOverhead+len(payload))
		}
	}
	return 0, err
}

// CheckUnused fails unless the store's directories are empty. It ignores the
// reserve file, which only holds disk space for emergencies, and the temporary
// file that an interrupted snapshot leaves.
func (s *Store) CheckUnused() error {
	for _, dir := range s.dir.both() {
		names, err := s.dir.List(dir)
		if err != nil {
			return err
		}
		for _, name := range names {
			if name != snapshotTempName && name != reserveName {
				return fmt.Errorf("%s already holds %s", dir, name)
			}
		}
	}
	return nil
}
