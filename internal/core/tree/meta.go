package tree

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
)

// Meta is a node's stored metadata.
type Meta struct {
	Czxid, Mzxid, Pzxid, Ctime, Mtime int64
	// Owner is 0 for a persistent node, and the session's id for an ephemeral one. It is
	// ContainerOwner for a container, and a result of TTLOwner for a TTL node.
	Owner int64
	// Version and Aversion are as clients see them. Cversion counts the children
	// ever created. Unlike the cversion that clients see, it does not count
	// deletes.
	Version, Cversion, Aversion int32
	Children, DataLength        int32
	// Sum caches the CRC-32 of the path and data, so that the node's digest can
	// be computed without reading the data.
	Sum uint32
}

// Sum returns the CRC-32 of a node's path and data. The root's path is hashed
// as the empty one.
func Sum(path, data []byte) uint32 {
	return crcBytes(crcBytes(0, storedPath(path)), data)
}

// crcBytes is crc32.Update. That is fast for whole blocks of a long input, but takes the rest one
// byte at a time, and most paths and values are short.
func crcBytes(sum uint32, p []byte) uint32 {
	const long, block = 64, 16
	if len(p) >= long {
		whole := len(p) &^ (block - 1)
		sum, p = crc32.Update(sum, crc32.IEEETable, p[:whole]), p[whole:]
	}
	crc := ^sum
	for ; len(p) >= 8; p = p[8:] {
		crc = crcLong(crc, int64(binary.BigEndian.Uint64(p)))
	}
	if len(p) >= 4 {
		crc, p = crcInt(crc, int32(binary.BigEndian.Uint32(p))), p[4:]
	}
	for _, b := range p {
		crc = crcTables[0][byte(crc)^b] ^ crc>>8
	}
	return ^crc
}

// Digest returns the node's contribution to the tree's digest. Nodes below
// /zookeeper contribute 0, because servers change them without a txn.
func (m *Meta) Digest(path []byte) uint64 {
	if hasPrefix(path, systemPath+"/") {
		return 0
	}
	crc := ^m.Sum
	crc = crcLong(crc, m.Czxid)
	crc = crcLong(crc, m.Mzxid)
	crc = crcLong(crc, m.Pzxid)
	crc = crcLong(crc, m.Ctime)
	crc = crcLong(crc, m.Mtime)
	crc = crcInt(crc, m.Version)
	crc = crcInt(crc, m.Cversion)
	crc = crcInt(crc, m.Aversion)
	return uint64(^crcLong(crc, m.Owner))
}

// crcTables[k][b] is the CRC state after byte b and k zero bytes. The digest
// has its own CRC code because a buffer given to hash/crc32 escapes to the heap.
var crcTables = func() (t [8]crc32.Table) {
	t[0] = *crc32.IEEETable
	for k := 1; k < len(t); k++ {
		for b, crc := range t[k-1] {
			t[k][b] = t[0][byte(crc)] ^ crc>>8
		}
	}
	return t
}()

// crcInt advances a CRC state over the big-endian bytes of v.
func crcInt(crc uint32, v int32) uint32 {
	t, x := &crcTables, crc^bits.ReverseBytes32(uint32(v))
	return t[3][byte(x)] ^ t[2][byte(x>>8)] ^ t[1][byte(x>>16)] ^ t[0][byte(x>>24)]
}

// crcLong advances a CRC state over the big-endian bytes of v.
func crcLong(crc uint32, v int64) uint32 {
	t, x := &crcTables, uint64(crc)^bits.ReverseBytes64(uint64(v))
	return t[3][byte(x>>32)] ^ t[2][byte(x>>40)] ^ t[1][byte(x>>48)] ^ t[0][byte(x>>56)] ^
		t[7][byte(x)] ^ t[6][byte(x>>8)] ^ t[5][byte(x>>16)] ^ t[4][byte(x>>24)]
}
