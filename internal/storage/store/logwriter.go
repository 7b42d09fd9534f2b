package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// A log is a header, then records, then perhaps zeros. A record is the Adler-32
// of its payload as an i64, the length as an i32, the payload, and recordEnd.
const (
	logMagic       = "ZKLG"
	logHeader      = logMagic + "\x00\x00\x00\x02" + "\x00\x00\x00\x00\x00\x00\x00\x00"
	recordHeadSize = 12
	recordOverhead = recordHeadSize + 1
	recordEnd      = 0x42

	// maxUnsynced is the most log bytes that are written between two fsyncs, and
	// so the most that a power cut can leave half-written. Recovery relies on this
	// bound to tell an interrupted write from damage.
	maxUnsynced = 4 << 20

	// The first write to a preallocated block makes the next fsync commit the file
	// system's journal too. So when a batch of at most smallBatch bytes reaches
	// unwritten space, the writer adds zeroAhead bytes of zeros after it. The
	// following batches overwrite those zeros, and avoid that cost.
	smallBatch = 16 << 10
	zeroAhead  = 256 << 10
)

// Append adds encoded txns to the log. Each zxid must directly follow the
// previous one. The txns are durable when Append returns, unless Options.NoSync
// is set.
//
// After ErrNoSpace, none of the txns was written. After any other error the
// store refuses further writes, because the kernel may have dropped pages that
// a second fsync would report as stored.
func (s *Store) Append(payloads [][]byte) error {
	st, err := s.current()
	if err != nil || len(payloads) == 0 {
		return err
	}
	size, err := st.advance(payloads)
	if err == nil {
		err = s.log.append(payloads, size)
	}
	switch {
	case err == nil:
		s.update(func(now *state) { now.last, now.jumps = st.last, st.jumps })
	case !errors.Is(err, ErrNoSpace):
		s.log.abandon()
		s.suspend()
	}
	return err
}

// Roll makes the next Append start a new file.
func (s *Store) Roll() error { return s.log.finish() }

// advance updates st for the given txns, and returns the total size of their
// log records. It fails for a txn whose size or zxid Load would reject.
func (st *state) advance(payloads [][]byte) (size int64, err error) {
	for _, p := range payloads {
		if len(p) < txn.HeaderSize || len(p) > math.MaxInt32 {
			return 0, fmt.Errorf("cannot log a txn of %d bytes", len(p))
		}
		z := txn.ZxidOf(p)
		if !z.Follows(st.last) {
			return 0, fmt.Errorf("cannot log txn %v after %v", z, st.last)
		}
		st.last, st.jumps = z, st.jumps.with(st.last, z)
		size += recordOverhead + int64(len(p))
	}
	return size, nil
}

// A logWriter writes the newest log.
type logWriter struct {
	dir      directory
	preAlloc int64
	noSync   bool

	file vfs.File // nil until the next append
	// name is the log's final path while the file still has its temporary name,
	// and "" afterwards. The file is renamed after its first fsync, so that no
	// crash leaves a log without a header.
	name      string
	end       int64  // the offset at which the records end
	written   int64  // the offset up to which records or zeros have been written
	allocated int64  // the offset up to which space has been preallocated
	buf       []byte // the bytes that the next flush writes at the offset w.end
}

func (w *logWriter) append(payloads [][]byte, size int64) error {
	if w.file == nil {
		if err := w.create(txn.ZxidOf(payloads[0])); err != nil {
			return retryable(err)
		}
	}
	start := w.end
	err := retryable(w.reserve(int64(len(w.buf)) + size))
	if err == nil {
		err = w.write(payloads)
	}
	if err != nil && w.name != "" {
		w.abandon()
		w.dir.discard(w.dir.logTemp())
		return retryable(err)
	}
	// Undo the write only if fsyncs are on. With fsyncs off, the error may belong
	// to an earlier write, which has already been acknowledged.
	if errors.Is(err, errWrite) && vfs.IsNoSpace(err) && !w.noSync {
		return w.undo(start, err)
	}
	return err
}

// errWrite distinguishes a failed write from a failed fsync. A write can
// sometimes be retried, but an fsync never can.
var errWrite = errors.New("cannot write the log")

// undo truncates the log back to the offset `start` after a write has found the
// disk full. On a copy-on-write file system, that can happen even in
// preallocated space. Everything before that offset is already synced. So once
// the truncation is synced too, the log holds exactly what it held before the
// append.
func (w *logWriter) undo(start int64, cause error) error {
	err := w.file.Truncate(start)
	if err == nil {
		err = w.file.Sync()
	}
	if err != nil {
		return fmt.Errorf("%w, and the write cannot be undone: %w", cause, err)
	}
	w.end, w.written, w.allocated, w.buf = start, start, start, w.buf[:0]
	return retryable(cause)
}

func (w *logWriter) create(first txn.Zxid) error {
	f, err := w.dir.Create(w.dir.logTemp())
	if err != nil {
		return err
	}
	w.file, w.name = f, filepath.Join(w.dir.logDir, fileName(logKind, first, ""))
	w.end, w.written, w.allocated, w.buf = 0, 0, 0, append(w.buf[:0], logHeader...)
	return nil
}

// reserve makes sure that space is allocated for `size` more bytes. When it has
// to allocate, it takes preAlloc extra bytes if the disk has room for them.
func (w *logWriter) reserve(size int64) error {
	short := w.end + size - w.allocated
	if short <= 0 {
		return nil
	}
	claim := short + w.preAlloc
	err := w.file.Allocate(w.allocated, claim)
	if vfs.IsNoSpace(err) {
		claim = short
		err = w.file.Allocate(w.allocated, claim)
	}
	if err == nil {
		w.allocated += claim
	}
	return err
}

// write writes the payloads as records, and flushes at least every maxUnsynced
// bytes. It flushes only between records, unless a record is larger than
// maxUnsynced. Such a large record is never flushed together with another
// record. So if a power cut tears it, no data follows it in the log.
func (w *logWriter) write(payloads [][]byte) error {
	for _, p := range payloads {
		large := recordOverhead+len(p) > maxUnsynced
		if len(w.buf)+recordOverhead+len(p) > maxUnsynced {
			if err := w.flush(); err != nil {
				return err
			}
		}
		w.buf = binary.BigEndian.AppendUint64(w.buf, uint64(adlerSum(p)))
		w.buf = binary.BigEndian.AppendUint32(w.buf, uint32(len(p)))
		for len(w.buf)+len(p) >= maxUnsynced {
			n := maxUnsynced - len(w.buf)
			w.buf, p = append(w.buf, p[:n]...), p[n:]
			if err := w.flush(); err != nil {
				return err
			}
		}
		w.buf = append(append(w.buf, p...), recordEnd)
		if large {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return w.flush()
}

func (w *logWriter) flush() error {
	if len(w.buf) == 0 {
		return nil
	}
	end := w.end + int64(len(w.buf))
	if end > w.written && len(w.buf) <= smallBatch && !w.noSync {
		w.buf = append(w.buf, make([]byte, min(zeroAhead, w.allocated-end))...)
	}
	if _, err := w.file.WriteAt(w.buf, w.end); err != nil {
		return fmt.Errorf("%w: %w", errWrite, err)
	}
	w.end, w.written, w.buf = end, max(w.written, w.end+int64(len(w.buf))), w.buf[:0]
	if w.noSync && w.name == "" {
		return nil
	}
	if err := w.file.Sync(); err != nil || w.name == "" {
		return err
	}
	if err := w.dir.Rename(w.dir.logTemp(), w.name); err != nil {
		return err
	}
	w.name = ""
	return w.dir.SyncDir(w.dir.logDir)
}

// finish closes the file and releases its preallocated space. A crash may undo
// the release, which is harmless: the log then ends in zeros.
func (w *logWriter) finish() error {
	if w.file == nil {
		return nil
	}
	defer w.abandon()
	if err := w.file.Truncate(w.end); err != nil || !w.noSync {
		return err
	}
	// Call fsync even though Options.NoSync is set. Only the newest log may lose
	// its end in a power cut; in an older log, the loss would leave a hole in the
	// history.
	return w.file.Sync()
}

func (w *logWriter) abandon() {
	if w.file != nil {
		w.file.Close()
	}
	w.file, w.name = nil, ""
}
