package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store/adler"
)

// A SnapshotFile is a snapshot that is open for copying to a backup.
type SnapshotFile struct {
	io.Reader
	io.Closer
	Name   string
	Length int64
}

// OpenSnapshot opens the file that WriteSnapshot made for z. It is for any goroutine.
func (s *Store) OpenSnapshot(z txn.Zxid) (SnapshotFile, error) {
	name := fileName(snapshotKind, z, s.opts.Compression)
	f, size, err := s.dir.openSized(filepath.Join(s.dir.snapDir, name))
	if err != nil {
		return SnapshotFile{}, err
	}
	// A backup has no name to tell its zxid, so it needs the block that WriteSnapshot leaves
	// out with digests off. Apache restores only uncompressed files.
	var block []byte
	if !s.opts.Digests && s.opts.Compression == "" {
		if block, err = zxidBlockAfter(f, size, z); err != nil {
			f.Close()
			return SnapshotFile{}, err
		}
	}
	return SnapshotFile{io.MultiReader(io.NewSectionReader(f, 0, size), bytes.NewReader(block)), f, name, size + int64(len(block))}, nil
}

// zxidBlockAfter returns a block with z, sealed so that it can follow the file.
func zxidBlockAfter(f io.ReaderAt, size int64, z txn.Zxid) ([]byte, error) {
	seal := make([]byte, sealSize)
	if _, err := f.ReadAt(seal, size-int64(sealSize)); err != nil {
		return nil, err
	}
	block := binary.BigEndian.AppendUint64(nil, uint64(z))
	return appendSeal(block, adler.Update(adler.Update(uint32(binary.BigEndian.Uint64(seal)), seal), block)), nil
}

// NewestSnapshot returns the label and the path of the newest snapshot. The path
// is empty if there is none. It is for any goroutine.
func (s *Store) NewestSnapshot() (txn.Zxid, string, error) {
	snaps, err := s.dir.snapshots()
	if len(snaps) == 0 {
		return 0, "", err
	}
	return snaps[len(snaps)-1].zxid, snaps[len(snaps)-1].path, err
}

// KeepReplaced makes the next Install rename the old files instead of removing them.
func (s *Store) KeepReplaced() { s.keepOld = true }

// A Backup is what a snapshot file says about itself.
type Backup struct {
	// Zxid is 0 if the file does not tell.
	Zxid      txn.Zxid
	HasDigest bool
	// Fuzzy means that the digest does not fit the nodes: Apache wrote the file
	// while txns were applied, and it may hold a part of one.
	Fuzzy bool
}

// ReadSnapshot gives sink the snapshot file in source, in any compression, and
// checks its seals. name is for errors, and limit bounds the uncompressed bytes.
func ReadSnapshot(name string, source io.Reader, limit int64, sink Sink) (Backup, error) {
	in := bufio.NewReaderSize(source, readSize)
	magic, _ := in.Peek(len(snappyMagic))
	method := ""
	if strings.HasPrefix(string(magic), gzipMagic) {
		method = gzipMethod
	} else if string(magic) == snappyMagic {
		method = snappyMethod
	}
	r := &snapshotReader{path: name}
	if err := r.start(in, method, readSize); err != nil {
		return Backup{}, r.explain(err)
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
