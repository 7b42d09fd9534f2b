package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store/adler"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// holdBack covers the body's end mark and the longest that can follow it, which
// has a digest of version 1: a string of 16 digits for the i64. It is too short
// to reach a node's data, so no client can forge a seal.
const holdBack = len(endMark) + sealSize + digestBlockSize + 12 + zxidBlockSize

// A snapshotReader reads a snapshot's body. It hands out the last bytes only
// after the seals have proved all of it good.
type snapshotReader struct {
	path   string
	file   fileReader
	source io.Reader // uncompressed

	buf         []byte
	ready, held []byte // adjacent parts of buf
	sum         uint32 // of all before held
	offset      int64  // of held
	err         error  // to return once ready is empty

	// The digest block, known at io.EOF. Its zxid is 0 if there is none.
	digestZxid txn.Zxid
	digest     uint64
	// lastZxid is that of the block after it, or 0. A failed write has no digest, so it may be higher.
	lastZxid txn.Zxid
}

// A fileReader remembers a failed read, to tell it from a decoder's complaint.
type fileReader struct {
	vfs.File
	off int64
	err error
}

func (r *fileReader) Read(p []byte) (int, error) {
	n, err := r.ReadAt(p, r.off)
	r.off += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

func methodOf(path string) string { return strings.TrimPrefix(filepath.Ext(path), ".") }

func (d directory) openSnapshot(path string) (*snapshotReader, error) {
	f, size, err := d.openSized(path)
	if err != nil {
		return nil, err
	}
	r := &snapshotReader{path: path, file: fileReader{File: f}}
	if err := r.start(&r.file, methodOf(path), int(min(size, readSize))); err != nil {
		f.Close()
		return nil, r.explain(err)
	}
	return r, nil
}

func (r *snapshotReader) start(file io.Reader, method string, bufSize int) (err error) {
	switch method {
	case gzipMethod:
		r.source, err = gzip.NewReader(bufio.NewReaderSize(file, bufSize))
	case snappyMethod:
		r.source, err = newSnappyReader(file)
	default:
		r.source = file
	}
	if err != nil {
		return err
	}
	r.buf = make([]byte, bufSize+2*holdBack)
	header := r.buf[:len(snapshotHeader)]
	if _, err := io.ReadFull(r.source, header); err != nil {
		return err
	}
	if string(header[:len(snapshotMagic)]) != snapshotMagic {
		return errors.New("this is not the header of a snapshot")
	}
	r.sum, r.offset = adler.Sum(header), int64(len(header))
	return nil
}

// explain turns any error but a failed read into damage.
func (r *snapshotReader) explain(err error) error {
	switch {
	case r.file.err != nil:
		return r.file.err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return damagef(r.path, r.offset, "the snapshot is cut short")
	}
	return damagef(r.path, r.offset, "%v", err)
}

func (r *snapshotReader) Close() error { return r.file.Close() }

func (r *snapshotReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.fill()
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

func (r *snapshotReader) fill() {
	kept := copy(r.buf, r.held)
	n, err := r.source.Read(r.buf[kept:])
	data := r.buf[:kept+n]
	free := max(0, len(data)-holdBack)
	r.ready, r.held = data[:free], data[free:]
	r.sum, r.offset = adler.Update(r.sum, r.ready), r.offset+int64(free)
	if errors.Is(err, io.EOF) && r.file.err == nil {
		if n, ok := r.unseal(); ok {
			r.ready, r.err = data[:free+n], io.EOF
			return
		}
		err = errors.New("the snapshot is cut short or does not match its checksum")
	}
	if err != nil {
		r.ready, r.err = nil, r.explain(err)
	}
}

// unseal checks the end of the file, and returns how much of held is body.
func (r *snapshotReader) unseal() (int, bool) {
	last := len(r.held) - sealSize
	if last < 0 || !r.sealAt(last) {
		return 0, false
	}
	for end := len(endMark); end <= last; end++ {
		if string(r.held[end-len(endMark):end]) != endMark || !r.sealAt(end) {
			continue
		}
		blocks := r.held[end+sealSize:]
		if len(blocks) >= digestBlockSize && int32(binary.BigEndian.Uint32(blocks[8:])) == txn.DigestVersion {
			r.digestZxid, r.digest = txn.Zxid(binary.BigEndian.Uint64(blocks)), binary.BigEndian.Uint64(blocks[12:])
		}
		if len(blocks) == zxidBlockSize || len(blocks) == digestBlockSize+zxidBlockSize {
			r.lastZxid = txn.Zxid(binary.BigEndian.Uint64(blocks[len(blocks)-zxidBlockSize:]))
		}
		return end, true
	}
	return 0, false
}

func (r *snapshotReader) sealAt(i int) bool {
	return bytes.HasPrefix(r.held[i:], appendSeal(nil, adler.Update(r.sum, r.held[:i])))
}

// verifySnapshot reads a snapshot for the sake of its seals.
func (d directory) verifySnapshot(path string) error {
	r, err := d.openSnapshot(path)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return err
}

// looksWhole is Apache's quick test for the partial files that it leaves.
func (d directory) looksWhole(path string) (bool, error) {
	f, size, err := d.openSized(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	want, at := endMark, size-int64(len(endMark))
	switch methodOf(path) {
	case gzipMethod:
		want, at = gzipMagic, 0
	case snappyMethod:
		want, at = snappyMagic, 0
	}
	if size < int64(len(snappyHeader)) {
		return false, nil
	}
	got := make([]byte, len(want))
	if _, err := f.ReadAt(got, at); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	return string(got) == want, nil
}
