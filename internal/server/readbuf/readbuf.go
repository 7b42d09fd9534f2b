// Package readbuf reads a connection into a buffer that follows its traffic, so
// that a busy one takes few system calls and an idle one little memory.
package readbuf

import "io"

const least = 512

// A Reader returns what each read of a connection gives.
type Reader struct {
	from  io.Reader
	most  int
	buf   []byte
	last  int
	short int // reads in a row that used little of buf
}

// New returns a Reader whose buffer grows to at most the given size.
func New(from io.Reader, most int) *Reader {
	return &Reader{from: from, most: most, buf: make([]byte, least)}
}

// Next returns the next bytes, which are valid until the next call.
func (r *Reader) Next() ([]byte, error) {
	const patience = 8
	switch size := len(r.buf); {
	case r.last == size && size < r.most:
		r.buf, r.short = make([]byte, min(4*size, r.most)), 0
	case r.last > size/8 || size == least:
		r.short = 0
	default:
		if r.short++; r.short > patience {
			r.buf, r.short = make([]byte, max(size/4, least)), 0
		}
	}
	var err error
	if r.last, err = r.from.Read(r.buf); r.last > 0 {
		err = nil // it comes again
	}
	return r.buf[:r.last], err
}
