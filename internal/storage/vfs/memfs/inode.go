package memfs

import (
	"bytes"
	"math/rand/v2"
	"slices"
)

// sectorSize is the most that a disk writes atomically.
const sectorSize = 512

// A content is the bytes of a file. The file is `size` bytes long, and any
// bytes beyond len(data) are zeros, which are not stored.
type content struct {
	data []byte
	size int64
}

func (c *content) clone() content { return content{slices.Clone(c.data), c.size} }

// stored returns the part of [from, to) that c.data holds, without the implicit
// trailing zeros.
func (c *content) stored(from, to int64) []byte {
	n := int64(len(c.data))
	return c.data[min(from, n):min(to, n)]
}

func (c *content) read(p []byte, off int64) int {
	n := max(0, min(int64(len(p)), c.size-off))
	clear(p[copy(p, c.stored(off, off+n)):n])
	return int(n)
}

// put sets the bytes in [from, to) to p followed by zeros.
func (c *content) put(p []byte, from, to int64) {
	clear(c.stored(from, to))
	p = trimZeros(p)
	if len(p) > 0 {
		if short := int(from) + len(p) - len(c.data); short > 0 {
			c.data = append(c.data, make([]byte, short)...)
		}
		copy(c.data[from:], p)
	}
}

func trimZeros(p []byte) []byte {
	var zeros [sectorSize]byte
	for bytes.HasSuffix(p, zeros[:]) {
		p = p[:len(p)-sectorSize]
	}
	return bytes.TrimRight(p, "\x00")
}

func (c *content) resize(size int64) { c.data, c.size = c.stored(0, size), size }

func (c *content) invert(off int64) {
	var b [1]byte
	if off >= 0 && c.read(b[:], off) == 1 {
		c.put([]byte{^b[0]}, off, off+1)
	}
}

// A span is the bytes in [from, to).
type span struct{ from, to int64 }

// An inode is the content of a file, independent of the file's name.
type inode struct {
	cache content // what reads see
	disk  content // what is sure to survive a power cut
	dirty []span  // what the next sync stores
}

func (n *inode) write(p []byte, off int64) {
	end := off + int64(len(p))
	n.cache.put(p, off, end)
	n.cache.size = max(n.cache.size, end)
	n.dirty = append(n.dirty, span{off, end})
}

func (n *inode) truncate(size int64) {
	if size < n.cache.size {
		n.dirty = append(n.dirty, span{size, n.cache.size})
	}
	n.cache.resize(size)
}

func (n *inode) sync() {
	n.disk.resize(n.cache.size)
	for _, s := range n.dirty {
		n.disk.put(n.cache.stored(s.from, s.to), s.from, s.to)
	}
	n.dirty = n.dirty[:0]
}

func (n *inode) clone() *inode {
	return &inode{n.cache.clone(), n.disk.clone(), slices.Clone(n.dirty)}
}

// crash returns the file as a power cut might leave it. The file has either its
// synced size or its current size. Likewise, each sector has either its synced
// (old) or its current (new) content. The chance that a sector is new is chosen
// per file, so that "all new" and "all old" are common outcomes too.
func (n *inode) crash(rng *rand.Rand) *inode {
	c := n.disk.clone()
	if c.size != n.cache.size && rng.IntN(2) == 0 {
		c.resize(n.cache.size)
	}
	odds := rng.IntN(5)
	end := min(c.size, n.cache.size, int64(max(len(c.data), len(n.cache.data))))
	for from := int64(0); from < end; from += sectorSize {
		to := min(from+sectorSize, end)
		if p := n.cache.stored(from, to); !bytes.Equal(p, c.stored(from, to)) && rng.IntN(4) < odds {
			c.put(p, from, to)
		}
	}
	return &inode{cache: c, disk: c.clone()}
}
