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
	"github.com/zooid/zooid/internal/storage/vfs"
)

// holdBack is how many trailing bytes a snapshotReader withholds until it has
// verified the checksums. It covers the body's end marker and the longest
// possible trailer. The longest trailer has a digest of version 1. Such a
// digest is a string of 16 digits, which takes 12 bytes more than an i64.
// holdBack is too short to reach back to a znode's data, so a client cannot
// store data that would be mistaken for the snapshot's checksum.
const holdBack = len(endMarker) + sealSize + digestBlockSize + 12 + zxidBlockSize

// A snapshotReader reads a snapshot's body. It returns the body's last bytes
// only after it has verified the checksums, so a damaged body never looks
// complete.
type snapshotReader struct {
	path   string
	file   fileReader
	source io.Reader // the file's content after decompression

	buf []byte
	// ready and held are adjacent parts of buf. Read may return the bytes in
	// `ready`. The bytes in `held` are withheld, because they may belong to the
	// trailer.
	ready, held []byte
	sum         uint32 // the checksum of everything before the bytes in r.held
	offset      int64  // where r.held starts in the uncompressed content
	err         error  // what Read returns once r.ready is empty

	// digestZxid and digest come from the digest block, and are set by the time
	// Read returns io.EOF. digestZxid is 0 if there is no such block.
	digestZxid txn.Zxid
	digest     uint64
	// lastZxid comes from the snapshot's last-zxid block, or is 0 if there is
	// none. It may be higher than digestZxid, because a failed write has no
	// digest.
	lastZxid txn.Zxid
}

// A fileReader reads a file sequentially. It remembers an I/O error, so that
// the error is not mistaken for corruption found by a decompressor.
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
		return nil, r.classifyError(err)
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
	r.sum, r.offset = adlerSum(header), int64(len(header))
	return nil
}

// classifyError returns the I/O error if reading the file failed. Otherwise it
// turns err into a DamageError.
func (r *snapshotReader) classifyError(err error) error {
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
	r.sum, r.offset = adlerUpdate(r.sum, r.ready), r.offset+int64(free)
	if errors.Is(err, io.EOF) && r.file.err == nil {
		if n, ok := r.checkTrailer(); ok {
			r.ready, r.err = data[:free+n], io.EOF
			return
		}
		err = errors.New("the snapshot is cut short or does not match its checksum")
	}
	if err != nil {
		r.ready, r.err = nil, r.classifyError(err)
	}
}

// checkTrailer verifies the seals (checksums) at the end of the file, and reads
// the digest and zxid blocks. It returns how many bytes of r.held belong to the
// body.
func (r *snapshotReader) checkTrailer() (int, bool) {
	last := len(r.held) - sealSize
	if last < 0 || !r.sealAt(last) {
		return 0, false
	}
	for end := len(endMarker); end <= last; end++ {
		if string(r.held[end-len(endMarker):end]) != endMarker || !r.sealAt(end) {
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
	return bytes.HasPrefix(r.held[i:], appendSeal(nil, adlerUpdate(r.sum, r.held[:i])))
}

// verifySnapshot reads a whole snapshot, only to verify its checksums.
func (d directory) verifySnapshot(path string) error {
	r, err := d.openSnapshot(path)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return err
}

// looksWhole is Apache's quick test for a partly written snapshot. It checks
// the end marker of an uncompressed file, and only the magic bytes of a
// compressed one.
func (d directory) looksWhole(path string) (bool, error) {
	f, size, err := d.openSized(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	want, at := endMarker, size-int64(len(endMarker))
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
