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

// The progress file has two slots. Each is a CRC-32 of the body, the body's
// length, and the body: progressMagic, a sequence number and a Progress. The
// valid slot with the higher number counts. Writes go to the slot that was not
// synced last, so a power cut can tear only that one.
const (
	progressName     = "zooid-progress"
	progressMagic    = "zooid progress 1"
	progressSlotSize = 4 << 10
)

// Progress is how far a server had got. It is kept beside the snapshots, so that
// a log that has lost its end does not pass for a shorter history.
//
// Invariant: it never claims more than is durable. It may lag behind.
type Progress struct {
	// Lineage ends at the last txn that was synced.
	Lineage txn.Lineage
	// Committed is a txn of the lineage that is known to have committed, or 0.
	Committed txn.Zxid
	// Newest is the latest time in any txn of the history, in Unix ms.
	NewestTime int64
	// Accepted and Current are what the epoch files held, or -1. The store fills them in.
	Accepted, Current int64
	// Adopting is the last epoch that the server set out to make its current one.
	Adopting int64
	// Conflict means that the history has parted from its ensemble's.
	Conflict bool
	// Strayed means that it has parted by writes that the member took as a standalone server.
	WroteStandalone bool
	// Unadopted means that the files are only a leader's snapshot, from a sync that has not ended.
	SyncUnfinished bool
	// Truth means that an operator has rescued this history, and no quorum has taken it yet.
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

// readSlot returns nil if the slot is not valid.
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

// readProgress returns nil if there is no valid record.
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

// newestSlot returns the record that counts, with its sequence number and its slot.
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

// RecordedProgress returns what SaveProgress last stored, or nil. It works on a
// directory that does not load.
func (s *Store) RecordedProgress() (*Progress, error) { return s.dir.readProgress() }

// A progressWriter keeps the file open, so that a write is one system call.
type progressWriter struct {
	file     vfs.File // nil until the first SaveProgress
	sequence int64
	loose    int64 // the slot that was not synced last
	buf      []byte
	// accepted and current follow the epoch files.
	accepted, current int64
}

// NoteProgress records p without a sync. A full disk only makes the record lag.
func (s *Store) NoteProgress(p Progress) error {
	// Without syncs, the record could reach the disk before the txns that it names.
	if s.progress.file == nil || s.opts.NoSync {
		return nil
	}
	if err := s.progress.write(&p); !vfs.IsNoSpace(err) {
		return err
	}
	return nil
}

// SaveProgress records p durably.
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
	w.loose = 1 - w.loose
	return w.file.Sync()
}

func (w *progressWriter) write(p *Progress) error {
	w.sequence++
	p.Accepted, p.Current = w.accepted, w.current
	w.buf = p.appendSlot(w.buf[:0], w.sequence)
	_, err := w.file.WriteAt(w.buf, w.loose*progressSlotSize)
	return err
}

// openProgress needs no space if the file is there, so a full disk does not stop it.
func (s *Store) openProgress() (err error) {
	var w progressWriter
	// A standalone server has no use for epoch files, and may have damaged ones.
	if w.accepted, w.current, err = s.dir.epochs(); asDamage(err) != nil {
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
	if _, w.sequence, newest, err = newestSlot(w.file); err == nil {
		// A process that was killed may not have synced the slot that now has to stand.
		err = w.file.Sync()
	}
	if err != nil {
		w.close()
		return err
	}
	w.loose = 1 - newest
	s.progress = w
	return nil
}

// createProgress writes both slots in full, so that later writes need no new space.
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
