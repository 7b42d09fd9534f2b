package store

import (
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"

	"github.com/klauspost/compress/gzip"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// A snapshot is a header, a body that ends with endMarker, and a seal. A digest
// block and a last-zxid block may follow, each with its own seal. A seal is the
// Adler-32 of all preceding bytes, as an i64, followed by endMarker.
const (
	snapshotMagic  = "ZKSN"
	snapshotHeader = snapshotMagic + "\x00\x00\x00\x02" + "\xff\xff\xff\xff\xff\xff\xff\xff"
	endMarker      = "\x00\x00\x00\x01/"

	sealSize        = 8 + len(endMarker)
	digestBlockSize = 8 + 4 + 8 + sealSize
	zxidBlockSize   = 8 + sealSize

	gzipMethod   = "gz"
	gzipMagic    = "\x1f\x8b"
	snappyMethod = "snappy"

	writeSize = 64 << 10
	// snapshotSyncStep is how many bytes of a snapshot are written between fsyncs.
	// It bounds the dirty data that an fsync of the log may have to wait for, if
	// both share a disk.
	snapshotSyncStep = 1 << 20
)

// WriteSnapshot stores the tree as of z, which must be committed and durable in
// the log. The callback `body` must write the serialized tree, from the
// sessions to the closing "/". If the callback fails, WriteSnapshot cancels the
// snapshot and returns an error that wraps the callback's.
func (s *Store) WriteSnapshot(z txn.Zxid, digest uint64, body func(io.Writer) error) error {
	st, err := s.current()
	if err != nil {
		return err
	}
	path := filepath.Join(s.dir.snapDir, fileName(snapshotKind, z, s.opts.Compression))
	if err := s.writeSnapshotFile(path, z, digest, body); err != nil {
		return err
	}
	s.setUsable(path, true)
	if err := s.dir.SyncDir(s.dir.snapDir); err != nil || !st.initialize {
		return err
	}
	s.update(func(st *state) { st.initialize = false })
	return s.dir.removeIfPresent(s.dir.initializeFile())
}

func (s *Store) writeSnapshotFile(path string, z txn.Zxid, digest uint64, body func(io.Writer) error) error {
	err := s.dir.writeWhole(s.dir.snapshotTemp(), path, func(f vfs.File) error {
		file := &pacedWriter{file: f}
		packed, err := compress(file, s.opts.Compression)
		if err != nil {
			return err
		}
		w := &sealWriter{to: packed, sum: adlerInitial}
		w.put([]byte(snapshotHeader))
		if err := body(w); err != nil {
			return err
		}
		w.seal()
		// With digests off, omit both the digest block and the last-zxid block. A
		// snapshot without a digest is readable by every Apache release only in
		// that form.
		if s.opts.Digests {
			zxid := binary.BigEndian.AppendUint64(nil, uint64(z))
			w.put(zxid)
			w.put(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(txn.DigestVersion)), digest))
			w.seal()
			w.put(zxid)
			w.seal()
		}
		if w.err != nil {
			return w.err
		}
		if err := packed.Close(); err != nil {
			return err
		}
		return file.flush()
	})
	if err != nil {
		return fmt.Errorf("snapshot at %v: %w", z, err)
	}
	return nil
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

func compress(to io.Writer, method string) (io.WriteCloser, error) {
	switch method {
	case gzipMethod:
		return gzip.NewWriter(to), nil
	case snappyMethod:
		return newSnappyWriter(to)
	}
	return plainWriter{to}, nil
}

// A sealWriter computes the running checksum of what is written through it.
// After an error, all further writes fail. So even if the code that writes the
// tree ignores an error, a file with a gap cannot get a valid checksum.
type sealWriter struct {
	to  io.Writer
	sum uint32
	err error
}

func (w *sealWriter) Write(p []byte) (int, error) {
	w.put(p)
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *sealWriter) put(p []byte) {
	if w.err == nil {
		w.sum = adlerUpdate(w.sum, p)
		_, w.err = w.to.Write(p)
	}
}

func (w *sealWriter) seal() { w.put(appendSeal(nil, w.sum)) }

func appendSeal(b []byte, sum uint32) []byte {
	return append(binary.BigEndian.AppendUint64(b, uint64(sum)), endMarker...)
}

// A pacedWriter buffers small writes, and syncs the file after every
// snapshotSyncStep bytes.
type pacedWriter struct {
	file        vfs.File
	buf         []byte
	end, synced int64
}

func (w *pacedWriter) Write(p []byte) (int, error) {
	if len(w.buf) == 0 && len(p) >= writeSize {
		return len(p), w.store(p)
	}
	w.buf = append(w.buf, p...)
	if len(w.buf) < writeSize {
		return len(p), nil
	}
	return len(p), w.flush()
}

func (w *pacedWriter) flush() error {
	p := w.buf
	w.buf = w.buf[:0]
	return w.store(p)
}

func (w *pacedWriter) store(p []byte) error {
	for len(p) > 0 {
		n, err := w.file.WriteAt(p[:min(int64(len(p)), w.synced+snapshotSyncStep-w.end)], w.end)
		if err != nil {
			return err
		}
		p, w.end = p[n:], w.end+int64(n)
		if w.end == w.synced+snapshotSyncStep {
			if err := w.file.Sync(); err != nil {
				return err
			}
			w.synced = w.end
		}
	}
	return nil
}
