package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// The progress file, which records how far the history had got, has two slots.
// Each holds a CRC-32 of its body, the body's length, and the body:
// progressMagic, a sequence number and a Progress. Readers use the valid slot
// with the higher sequence number. A write never goes to the slot that was
// synced last, so a power cut always leaves that slot intact.
const (
	progressName     = "zooid-progress"
	progressMagic    = "zooid progress 1"
	progressSlotSize = 4 << 10
)

// Progress is the content of the progress file, which says how far a server's
// history had got. The file is stored beside the snapshots, so that a log that
// has lost its end is not mistaken for a shorter history.
//
// Invariant: the file never claims more than is durable, though it may lag
// behind. Otherwise a load after a power cut would report an intact history as
// damaged.
type Progress struct {
	// Lineage summarizes the history up to the last txn that was fsynced.
	Lineage txn.Lineage
	// Committed is the zxid of a txn in this history that is known to have
	// committed, or 0.
	Committed txn.Zxid
	// NewestTime is the latest time in any txn of the history, in Unix ms.
	NewestTime int64
	// Accepted and Current are the values of the files acceptedEpoch and
	// currentEpoch, or -1 if unknown. The store sets both when it writes the
	// progress file.
	Accepted, Current int64
	// Adopting is the epoch that the server most recently set out to write to the
	// file currentEpoch. The server saves it here before it writes that file. So
	// a later start can tell a legitimate rise of currentEpoch from corruption.
	Adopting int64
	// Conflict means that the history has diverged from the ensemble's history.
	Conflict bool
	// WroteStandalone means that the history diverged because this member of an
	// ensemble accepted writes while it ran as a standalone server.
	WroteStandalone bool
	// SyncUnfinished means that the files hold only a leader's snapshot, because
	// this server has not finished synchronizing with that leader.
	SyncUnfinished bool
	// Rescued means that an operator ran `zooid rescue` to make this history
	// replace all others, and no quorum has adopted it yet.
	Rescued bool
}

func (p *Progress) appendSlot(b []byte, sequence int64) []byte {
	const headSize = 8
	start := len(b)
	b = append(append(b, make([]byte, headSize)...), progressMagic...)
	b = p.Lineage.Append(wire.AppendLong(b, sequence))
	b = wire.AppendLong(wire.AppendLong(wire.AppendLong(wire.AppendLong(b, p.Committed), p.NewestTime), p.Accepted), p.Current)
	b = wire.AppendBool(wire.AppendBool(wire.AppendLong(b, p.Adopting), p.Conflict), p.Rescued)
	b = wire.AppendBool(wire.AppendBool(b, p.WroteStandalone), p.SyncUnfinished)
	body := b[start+headSize:]
	binary.BigEndian.PutUint32(b[start:], crc32.ChecksumIEEE(body))
	binary.BigEndian.PutUint32(b[start+4:], uint32(len(body)))
	return b
}

// readSlot decodes one slot of the progress file. It returns nil if the slot is
// not valid.
func readSlot(slot []byte) (p *Progress, sequence int64) {
	outer := wire.NewReader(slot)
	sum, body := uint32(outer.Int()), outer.Buf()
	if len(body) < len(progressMagic) || string(body[:len(progressMagic)]) != progressMagic || crc32.ChecksumIEEE(body) != sum {
		return nil, 0
	}
	r := wire.NewReader(body[len(progressMagic):])
	sequence = r.Long()
	p = &Progress{
		Lineage: txn.ReadLineage(&r), Committed: txn.Zxid(r.Long()), NewestTime: r.Long(),
		Accepted: r.Long(), Current: r.Long(), Adopting: r.Long(), Conflict: r.Bool(), Rescued: r.Bool(),
		WroteStandalone: r.Bool(), SyncUnfinished: r.Bool(),
	}
	if r.Err() != nil {
		return nil, 0
	}
	return p, sequence
}

func (d directory) progressFile() string { return filepath.Join(d.snapDir, progressName) }

// readProgress reads the progress file. It returns nil if the file is missing
// or has no valid slot.
func (d directory) readProgress() (*Progress, error) {
	f, err := d.Open(d.progressFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	p, _, _, err := newestSlot(f)
	return p, err
}

// newestSlot returns the valid slot with the higher sequence number: its
// content, its sequence number and its index. p is nil if neither slot is
// valid.
func newestSlot(f vfs.File) (p *Progress, sequence, slot int64, err error) {
	slots := make([]byte, 2*progressSlotSize)
	if _, err := f.ReadAt(slots, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, 0, err
	}
	p, sequence = readSlot(slots[:progressSlotSize])
	if second, number := readSlot(slots[progressSlotSize:]); number > sequence {
		return second, number, 1, nil
	}
	return p, sequence, 0, nil
}

// RecordedProgress returns the content of the progress file, or nil if there is
// no valid file. It works even if the history does not load.
func (s *Store) RecordedProgress() (*Progress, error) { return s.dir.readProgress() }

// A progressWriter writes the progress file. It keeps the file open, so that a
// write takes only one system call.
type progressWriter struct {
	file     vfs.File // nil until the first SaveProgress
	sequence int64
	nextSlot int64 // the slot to write to; the other slot is the one synced last
	buf      []byte
	// accepted and current cache the values of the two epoch files.
	accepted, current int64
}

// WriteProgressUnsynced writes p to the progress file without an fsync. It does
// nothing until SaveProgress has opened the file. It ignores a full disk,
// because the file is allowed to lag behind the log.
func (s *Store) WriteProgressUnsynced(p Progress) error {
	// If the log is not fsynced, the progress file could reach the disk before the
	// txns that it describes, so it is not written here.
	if s.progress.file == nil || s.opts.NoSync {
		return nil
	}
	if err := s.progress.write(&p); !vfs.IsNoSpace(err) {
		return err
	}
	return nil
}

// SaveProgress writes p to the progress file and syncs it.
func (s *Store) SaveProgress(p Progress) error {
	if s.opts.NoSync {
		if err := s.log.finish(); err != nil {
			return err
		}
	}
	w := &s.progress
	if w.file == nil {
		if err := s.openProgress(); err != nil {
			return err
		}
	}
	if err := s.WithReserve(func() error { return w.write(&p) }); err != nil {
		return retryable(err)
	}
	w.nextSlot = 1 - w.nextSlot
	return w.file.Sync()
}

func (w *progressWriter) write(p *Progress) error {
	w.sequence++
	p.Accepted, p.Current = w.accepted, w.current
	w.buf = p.appendSlot(w.buf[:0], w.sequence)
	_, err := w.file.WriteAt(w.buf, w.nextSlot*progressSlotSize)
	return err
}

// openProgress opens the progress file for writing, and creates it if it is
// missing. Opening an existing file needs no disk space, so it works on a full
// disk.
func (s *Store) openProgress() (err error) {
	var w progressWriter
	// Tolerate damaged epoch files, because a standalone server does not use
	// them.
	w.accepted, w.current, err = s.dir.epochs()
	if asDamage(err) != nil {
		w.accepted, w.current = -1, -1
	} else if err != nil {
		return err
	}
	path := s.dir.progressFile()
	if _, err = s.dir.Size(path); errors.Is(err, fs.ErrNotExist) {
		err = s.createProgress()
	}
	if err == nil {
		w.file, err = s.dir.OpenWrite(path)
	}
	if err != nil {
		return err
	}
	var newest int64
	_, w.sequence, newest, err = newestSlot(w.file)
	if err == nil {
		// A killed process may have left the newest slot unsynced. Sync it before
		// the other slot is overwritten, or a power cut could tear both.
		err = w.file.Sync()
	}
	if err != nil {
		w.close()
		return err
	}
	w.nextSlot = 1 - newest
	s.progress = w
	return nil
}

// createProgress creates the progress file with both slots zeroed, so that
// later writes need no new disk space.
func (s *Store) createProgress() error {
	path := s.dir.progressFile()
	err := s.WithReserve(func() error {
		return s.dir.writeWhole(path+".tmp", path, func(f vfs.File) error {
			_, err := f.WriteAt(make([]byte, 2*progressSlotSize), 0)
			return err
		})
	})
	if err != nil {
		return err
	}
	return s.dir.SyncDir(s.dir.snapDir)
}

func (w *progressWriter) close() {
	if w.file != nil {
		w.file.Close()
		w.file = nil
	}
}
