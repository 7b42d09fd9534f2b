package store

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// readSize is the size of the read buffer for logs and snapshots.
const readSize = 256 << 10

// errNoRecord means that there is no good record at an offset, for any reason.
var errNoRecord = errors.New("no record")

// A logFile reads one log. It buffers a window of the file, which moves to
// wherever the last read was.
type logFile struct {
	vfs.File
	path     string
	size     int64
	window   []byte
	windowAt int64
}

func (d directory) openLog(path string) (*logFile, error) {
	f, size, err := d.openSized(path)
	if err != nil {
		return nil, err
	}
	return &logFile{File: f, path: path, size: size}, nil
}

// bytes returns the n bytes at off, or fewer if the file ends. They are valid
// until the next call.
func (f *logFile) bytes(off, n int64) ([]byte, error) {
	n = min(n, f.size-off)
	if n <= 0 {
		return nil, nil
	}
	if at := off - f.windowAt; at >= 0 && at+n <= int64(len(f.window)) {
		return f.window[at : at+n : at+n], nil
	}
	want := min(max(n, readSize), f.size-off)
	if int64(cap(f.window)) < want {
		f.window = make([]byte, want)
	}
	got, err := f.ReadAt(f.window[:want], off)
	f.window, f.windowAt = f.window[:got], off
	if errors.Is(err, io.EOF) {
		// The file has shrunk since it was opened: its writer has released the
		// preallocated space.
		f.size, err = off+int64(got), nil
	}
	return f.window[:min(n, int64(got))], err
}

// A recordHead is the checksum and the length that precede a record's payload.
type recordHead struct {
	sum    uint64
	length int64
}

// head reads the record head at off. Bytes beyond the end of the file read as
// zeros.
func (f *logFile) head(off int64) (recordHead, error) {
	b, err := f.bytes(off, recordHeadSize)
	var h [recordHeadSize]byte
	copy(h[:], b)
	return recordHead{binary.BigEndian.Uint64(h[:]), int64(int32(binary.BigEndian.Uint32(h[8:])))}, err
}

// possible reports whether a write could have left this head, even a write that
// a power cut interrupted. An interruption only leaves zeros in place of some
// bytes, so it cannot set the checksum's upper half or make the length
// negative.
func (h recordHead) possible() bool { return h.sum>>32 == 0 && h.length >= 0 }

// record returns the payload of the record at off, or errNoRecord.
func (f *logFile) record(off int64) ([]byte, error) {
	h, err := f.head(off)
	if err != nil {
		return nil, err
	}
	size := recordOverhead + h.length
	if !h.possible() || h.length < txn.HeaderSize || size > f.size-off {
		return nil, errNoRecord
	}
	if size > readSize {
		// A corrupt length could cause a huge allocation, so first check that the
		// record's end byte is where the length says.
		var end [1]byte
		if _, err := f.ReadAt(end[:], off+size-1); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if end[0] != recordEnd {
			return nil, errNoRecord
		}
	}
	b, err := f.bytes(off, size)
	if err != nil {
		return nil, err
	}
	if int64(len(b)) < size || b[size-1] != recordEnd {
		return nil, errNoRecord
	}
	payload := b[recordHeadSize : size-1 : size-1]
	if uint64(adlerSum(payload)) != h.sum {
		return nil, errNoRecord
	}
	return payload, nil
}

func (f *logFile) hasHeader() (bool, error) {
	b, err := f.bytes(0, int64(len(logHeader)))
	return len(b) == len(logHeader) && string(b[:len(logMagic)]) == logMagic, err
}
