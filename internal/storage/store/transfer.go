package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// A SnapshotFile is a snapshot that is open for copying to a backup.
type SnapshotFile struct {
	io.Reader
	io.Closer
	Name   string
	Length int64
}

// OpenSnapshot opens the file that WriteSnapshot made for z. It is safe to call
// from any goroutine.
func (s *Store) OpenSnapshot(z txn.Zxid) (SnapshotFile, error) {
	name := fileName(snapshotKind, z, s.opts.Compression)
	f, size, err := s.dir.openSized(filepath.Join(s.dir.snapDir, name))
	if err != nil {
		return SnapshotFile{}, err
	}
	// A backup has no file name that gives its zxid, so append the last-zxid
	// block that WriteSnapshot omits when digests are off. A compressed file is
	// left as it is, since Apache restores only uncompressed files.
	var block []byte
	if !s.opts.Digests && s.opts.Compression == "" {
		if block, err = zxidBlockAfter(f, size, z); err != nil {
			f.Close()
			return SnapshotFile{}, err
		}
	}
	return SnapshotFile{io.MultiReader(io.NewSectionReader(f, 0, size), bytes.NewReader(block)), f, name, size + int64(len(block))}, nil
}

// zxidBlockAfter returns a last-zxid block for z, whose checksum is valid when
// the block is appended to the snapshot f.
func zxidBlockAfter(f io.ReaderAt, size int64, z txn.Zxid) ([]byte, error) {
	seal := make([]byte, sealSize)
	if _, err := f.ReadAt(seal, size-int64(sealSize)); err != nil {
		return nil, err
	}
	block := binary.BigEndian.AppendUint64(nil, uint64(z))
	return appendSeal(block, adlerUpdate(adlerUpdate(uint32(binary.BigEndian.Uint64(seal)), seal), block)), nil
}

// NewestSnapshot returns the zxid and the path of the newest snapshot. The path
// is empty if there is none. It is safe to call from any goroutine.
func (s *Store) NewestSnapshot() (txn.Zxid, string, error) {
	snaps, err := s.dir.snapshots()
	if len(snaps) == 0 {
		return 0, "", err
	}
	return snaps[len(snaps)-1].zxid, snaps[len(snaps)-1].path, err
}

// KeepReplaced makes the next Install rename the old snapshots and logs to
// zooid-kept-* instead of deleting them.
func (s *Store) KeepReplaced() { s.keepOld = true }

// A Backup describes a snapshot file, using only the file's content and not its
// name.
type Backup struct {
	// Zxid is the last zxid in the snapshot, or 0 if the file does not record it.
	Zxid      txn.Zxid
	HasDigest bool
	// Fuzzy means that the stored digest does not match the znodes. Apache wrote
	// the file while it was applying txns, so the file may hold only part of a
	// txn.
	Fuzzy bool
}

// ReadSnapshot reads a snapshot file from `source`, feeds it to the given Sink,
// and verifies its checksums. It detects the compression from the content. The
// parameter `name` appears in error messages, and `limit` bounds the
// uncompressed size in bytes.
func ReadSnapshot(name string, source io.Reader, limit int64, sink Sink) (Backup, error) {
	in := bufio.NewReaderSize(source, readSize)
	magic, _ := in.Peek(len(snappyMagic))
	r := &snapshotReader{path: name}
	if err := r.start(in, compressionOf(magic), readSize); err != nil {
		return Backup{}, r.classifyError(err)
	}
	limited := &io.LimitedReader{R: r.source, N: limit}
	r.source = limited
	err := sink.Begin(0, r)
	if limited.N == 0 {
		err = fmt.Errorf("%s holds more than %d MiB", name, limit>>20)
	}
	if err != nil {
		return Backup{}, err
	}
	hasDigest := r.digestZxid != 0
	return Backup{Zxid: max(r.digestZxid, r.lastZxid), HasDigest: hasDigest, Fuzzy: hasDigest && r.digest != sink.Digest()}, nil
}
