package store

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
)

// Apache's snappy files use the stream format of the xerial Java library, not
// the standard snappy framing. A header is followed by chunks, each of which is
// an i32 length and one raw snappy block.
const (
	snappyMagic  = "\x82SNAPPY\x00"
	snappyHeader = snappyMagic + "\x00\x00\x00\x01" + "\x00\x00\x00\x01"

	snappyBlock = 64 << 10
	// maxSnappyChunk bounds the memory that a corrupt length can make the reader
	// allocate. It is far above any block that a server writes.
	maxSnappyChunk = 8 << 20
)

var errSnappy = errors.New("not a snappy stream")

type snappyWriter struct {
	to           io.Writer
	block, chunk []byte
}

func newSnappyWriter(to io.Writer) (*snappyWriter, error) {
	_, err := io.WriteString(to, snappyHeader)
	return &snappyWriter{to: to}, err
}

func (w *snappyWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		take := min(len(p)-n, snappyBlock-len(w.block))
		w.block, n = append(w.block, p[n:n+take]...), n+take
		if len(w.block) == snappyBlock {
			err = w.flush()
		}
	}
	return n, err
}

func (w *snappyWriter) Close() error { return w.flush() }

func (w *snappyWriter) flush() error {
	if len(w.block) == 0 {
		return nil
	}
	w.chunk = slices.Grow(w.chunk[:0], 4+s2.MaxEncodedLen(len(w.block)))
	n := len(s2.EncodeSnappy(w.chunk[4:cap(w.chunk)], w.block))
	w.chunk, w.block = w.chunk[:4+n], w.block[:0]
	binary.BigEndian.PutUint32(w.chunk, uint32(n))
	_, err := w.to.Write(w.chunk)
	return err
}

type snappyReader struct {
	from               io.Reader
	chunk, block, rest []byte
}

func newSnappyReader(from io.Reader) (*snappyReader, error) {
	var header [len(snappyHeader)]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	if string(header[:len(snappyMagic)]) != snappyMagic {
		return nil, errSnappy
	}
	return &snappyReader{from: from}, nil
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (r *snappyReader) nextBlock() error {
	var head [4]byte
	if _, err := io.ReadFull(r.from, head[:]); err != nil {
		return err
	}
	length := binary.BigEndian.Uint32(head[:])
	if length > maxSnappyChunk {
		return errSnappy
	}
	r.chunk = slices.Grow(r.chunk[:0], int(length))[:length]
	if _, err := io.ReadFull(r.from, r.chunk); err != nil {
		return errSnappy
	}
	if size, err := s2.DecodedLen(r.chunk); err != nil || size > maxSnappyChunk {
		return errSnappy
	}
	block, err := s2.Decode(r.block, r.chunk)
	if err == nil {
		r.block, r.rest = block, block
	}
	return err
}
