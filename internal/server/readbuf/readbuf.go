// Package readbuf reads a connection into a buffer that grows and shrinks with the traffic, so
// that a busy connection needs few system calls and an idle one needs little memory. The caller
// must copy any bytes that it wants to keep past the next read.
package readbuf

import "io"

const minSize = 512

// A Reader reads from one connection into its own buffer.
type Reader struct {
	from  io.Reader
	most  int
	buf   []byte
	last  int // how many bytes the previous read returned
	short int // consecutive reads that filled at most an eighth of buf
}

// New returns a Reader whose buffer never grows beyond the size given in `most`, in bytes.
func New(from io.Reader, most int) *Reader {
	return &Reader{from: from, most: most, buf: make([]byte, minSize)}
}

// Next reads once from the connection. The bytes that it returns are valid until the next call.
func (r *Reader) Next() ([]byte, error) {
	const shortReadsBeforeShrink = 8
	switch size := len(r.buf); {
	case r.last == size && size < r.most:
		r.buf, r.short = make([]byte, min(4*size, r.most)), 0
	case r.last > size/8 || size == minSize:
		r.short = 0
	default:
		r.short++
		if r.short > shortReadsBeforeShrink {
			r.buf, r.short = make([]byte, max(size/4, minSize)), 0
		}
	}
	var err error
	r.last, err = r.from.Read(r.buf)
	if r.last > 0 {
		// Deliver the bytes first. The next read will return the error again.
		err = nil
	}
	return r.buf[:r.last], err
}
