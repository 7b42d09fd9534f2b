// Package wire implements Jute, ZooKeeper's encoding, and the records of the
// client protocol. It does no I/O: the caller reads and writes the frames.
//
// Decoding never copies, so the slices that a Reader returns point into its
// input. It never sizes an allocation by a length field in the input. A null
// buffer decodes as a nil slice and an empty buffer as an empty, non-nil slice.
// Encoding preserves that difference.
package wire

import (
	"encoding/binary"
	"errors"
)

var (
	// ErrShort means that the input ended inside a record.
	ErrShort = errors.New("record is cut short")
	// ErrMalformed means that no further input could complete the record.
	ErrMalformed = errors.New("record is malformed")
)

// A Reader decodes fields in order. After a failure every read gives a zero
// value, so a caller checks Err once, after the last field.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a Reader of b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Err returns the first failure, ErrShort or ErrMalformed.
func (r *Reader) Err() error { return r.err }

// Rest returns the bytes not yet read.
func (r *Reader) Rest() []byte { return r.rest }

// Reject marks the input as malformed, unless it has already failed.
func (r *Reader) Reject() { r.fail(ErrMalformed) }

func (r *Reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

// Int reads a 32-bit integer.
func (r *Reader) Int() int32 {
	if len(r.rest) < 4 {
		r.fail(ErrShort)
		return 0
	}
	v := binary.BigEndian.Uint32(r.rest)
	r.rest = r.rest[4:]
	return int32(v)
}

// Long reads a 64-bit integer.
func (r *Reader) Long() int64 {
	if len(r.rest) < 8 {
		r.fail(ErrShort)
		return 0
	}
	v := binary.BigEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return int64(v)
}

// Bool reads one byte as a truth value.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if len(r.rest) < 1 {
		r.fail(ErrShort)
		return 0
	}
	v := r.rest[0]
	r.rest = r.rest[1:]
	return v
}

// Buf reads a buffer or a string.
func (r *Reader) Buf() []byte {
	n := r.Count(1)
	if n < 0 || r.err != nil {
		return nil
	}
	v := r.rest[:n:n]
	r.rest = r.rest[n:]
	return v
}

// Count reads the length of a list whose items take at least itemSize bytes
// each, and fails if the remaining input cannot hold that many. It returns -1
// for a null list.
func (r *Reader) Count(itemSize int) int {
	n := int(r.Int())
	switch {
	case n < -1:
		r.fail(ErrMalformed)
	case int64(n)*int64(itemSize) > int64(len(r.rest)):
		r.fail(ErrShort)
	default:
		return n
	}
	return 0
}

// Bufs reads a list of strings. A null list gives nil.
func (r *Reader) Bufs() [][]byte {
	n := r.Count(4)
	if n < 0 {
		return nil
	}
	list := [][]byte{}
	for i := 0; i < n && r.err == nil; i++ {
		list = append(list, r.Buf())
	}
	return list
}

// AppendInt appends a 32-bit integer.
func AppendInt[T ~int32](b []byte, v T) []byte { return binary.BigEndian.AppendUint32(b, uint32(v)) }

// AppendLong appends a 64-bit integer.
func AppendLong[T ~int64](b []byte, v T) []byte { return binary.BigEndian.AppendUint64(b, uint64(v)) }

// AppendBool appends one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBuf appends a buffer, which is null if v is nil.
func AppendBuf(b, v []byte) []byte {
	if v == nil {
		return AppendInt(b, int32(-1))
	}
	return append(AppendInt(b, int32(len(v))), v...)
}

// AppendString appends a string.
func AppendString(b []byte, v string) []byte {
	return append(AppendInt(b, int32(len(v))), v...)
}

// BeginFrame appends a placeholder for a frame's length. It also returns the
// placeholder's offset, which the caller passes to EndFrame.
func BeginFrame(b []byte) ([]byte, int) { return append(b, 0, 0, 0, 0), len(b) }

// EndFrame fills in the frame's length, which is the number of bytes appended
// since BeginFrame. The parameter `start` is the offset that BeginFrame
// returned.
func EndFrame(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b
}
