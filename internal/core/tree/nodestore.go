package tree

import (
	"math/bits"

	"github.com/zooid/zooid/internal/core/tree/pages"
)

// A record is the fixed-size part of a node. It holds no pointers, because it
// lives outside the Go heap.
//
// The variable-size part is the node's blob: its ownership if it has an owner,
// then its name, then its data.
type record struct {
	// These are the fields of Meta, except for the owner, which most nodes do not have.
	// DataLength is -1 for null data.

	Czxid, Mzxid, Pzxid, Ctime, Mtime int64
	Version, Cversion, Aversion       int32
	Children, DataLength              int32
	Sum                               uint32

	parent Node
	first  Node // the oldest child
	next   Node // the next sibling; 0 after the last
	prev   Node // the previous sibling; for the first child, the last child

	acl aclID
	// nameLenAndOwned is the length of the name, plus ownedBit if the node has an owner.
	nameLenAndOwned uint32
	blob            slot // the blob's place in the slab whose size class fits blobSize()

	// doneForView equals Tree.viewID once the current View, the snapshot being written, no
	// longer needs this record: the View has written or copied the node, or the node was created
	// after Freeze. View.Next sets the field while readers run, so a reader must never copy a
	// whole record, which would be a data race.
	doneForView uint32
}

const ownedBit = 1 << 31

func (r *record) isOwned() bool { return r.nameLenAndOwned&ownedBit != 0 }
func (r *record) nameLen() int  { return int(r.nameLenAndOwned &^ ownedBit) }
func (r *record) dataLen() int  { return int(max(r.DataLength, 0)) }

func (r *record) nameStart() int {
	if !r.isOwned() {
		return 0
	}
	return pages.Size[ownership]()
}

func (r *record) dataStart() int { return r.nameStart() + r.nameLen() }
func (r *record) blobSize() int  { return r.dataStart() + r.dataLen() }

func (r *record) setDataLength(data []byte) {
	r.DataLength = int32(len(data))
	if data == nil {
		r.DataLength = -1
	}
}

// A nodeStore allocates the two parts of each node: the fixed-size record and the
// variable-size blob. It knows nothing about how nodes are linked. A *record stays valid until
// its node is removed or moved.
type nodeStore struct {
	records slab
	blobs   []slab // by size class
}

func newNodeStore(supply pages.Supply) nodeStore {
	return nodeStore{records: slab{width: pages.Size[record](), supply: supply}}
}

// The size of a blob, the variable-size part of a node, is rounded up to a size class. Every
// class is a multiple of 8 bytes, which keeps blobs aligned. For larger blobs there are 16
// classes per doubling of the size, so rounding wastes at most 1/16.
const (
	minStepBits = 3
	classBits   = 4
)

func sizeClass(size int) int {
	last := uint(max(size, 1) - 1)
	step := max(bits.Len(last)-classBits-1, minStepBits)
	return (step-minStepBits)<<classBits + int(last>>step)
}

func classWidth(class int) int {
	doublings := max(class>>classBits-1, 0)
	return (class - doublings<<classBits + 1) << (doublings + minStepBits)
}

func (s *nodeStore) at(n Node) *record { return pages.As[record](s.records.bytes(slot(n))) }

func (s *nodeStore) blob(r *record) []byte {
	size := r.blobSize()
	return s.blobs[sizeClass(size)].bytes(r.blob)[:size:size]
}

func (s *nodeStore) name(r *record) []byte {
	end := r.dataStart()
	return s.blob(r)[r.nameStart():end:end]
}

func (s *nodeStore) data(r *record) []byte {
	if r.DataLength < 0 {
		return nil
	}
	return s.blob(r)[r.dataStart():]
}

// ownership returns the start of the blob of a node that has an owner.
func (s *nodeStore) ownership(r *record) *ownership {
	return pages.As[ownership](s.blobs[sizeClass(r.blobSize())].bytes(r.blob))
}

func (s *nodeStore) owner(r *record) int64 {
	if !r.isOwned() {
		return 0
	}
	return s.ownership(r).owner
}

func (s *nodeStore) meta(r *record) Meta {
	return Meta{
		Czxid: r.Czxid, Mzxid: r.Mzxid, Pzxid: r.Pzxid, Ctime: r.Ctime, Mtime: r.Mtime, Owner: s.owner(r),
		Version: r.Version, Cversion: r.Cversion, Aversion: r.Aversion,
		Children: r.Children, DataLength: int32(r.dataLen()), Sum: r.Sum,
	}
}

// add stores a node that has no children, and is not linked to any other.
func (s *nodeStore) add(m *Meta, name, data []byte) (Node, *record) {
	n := Node(s.records.alloc())
	r := s.at(n)
	*r = record{
		Czxid: m.Czxid, Mzxid: m.Mzxid, Pzxid: m.Pzxid, Ctime: m.Ctime, Mtime: m.Mtime,
		Version: m.Version, Cversion: m.Cversion, Aversion: m.Aversion, Sum: m.Sum,
		nameLenAndOwned: uint32(len(name)),
	}
	if m.Owner != 0 {
		r.nameLenAndOwned |= ownedBit
	}
	r.setDataLength(data)
	blob := s.allocBlob(r)
	if m.Owner != 0 {
		*pages.As[ownership](blob) = ownership{owner: m.Owner}
	}
	copy(blob[r.nameStart():], name)
	copy(blob[r.dataStart():], data)
	return n, r
}

// addCopy stores a copy of another store's node.
func (s *nodeStore) addCopy(from *nodeStore, original *record) Node {
	n := Node(s.records.alloc())
	r := s.at(n)
	*r = *original
	copy(s.allocBlob(r), from.blob(original))
	return n
}

func (s *nodeStore) allocBlob(r *record) []byte {
	class := sizeClass(r.blobSize())
	for len(s.blobs) <= class {
		s.blobs = append(s.blobs, slab{width: classWidth(len(s.blobs)), supply: s.records.supply})
	}
	r.blob = s.blobs[class].alloc()
	return s.blobs[class].bytes(r.blob)
}

func (s *nodeStore) setData(r *record, data []byte) {
	old, oldSlot, oldClass := s.blob(r), r.blob, sizeClass(r.blobSize())
	r.setDataLength(data)
	if sizeClass(r.blobSize()) == oldClass {
		copy(s.data(r), data)
		return
	}
	blob := s.allocBlob(r)
	copy(blob, old[:r.dataStart()])
	copy(blob[r.dataStart():], data)
	s.blobs[oldClass].free(oldSlot)
}

func (s *nodeStore) remove(n Node) {
	r := s.at(n)
	s.blobs[sizeClass(r.blobSize())].free(r.blob)
	s.records.free(slot(n))
}

// slabs yields the slab of the records, and then those of the blobs.
func (s *nodeStore) slabs(yield func(*slab) bool) {
	more := yield(&s.records)
	for i := 0; more && i < len(s.blobs); i++ {
		more = yield(&s.blobs[i])
	}
}

// size returns the bytes in the slots that hold nodes, and in the free slots beside them.
func (s *nodeStore) size() (used, free int64) {
	for slab := range s.slabs {
		used += int64(slab.live) * int64(slab.width)
		free += int64(slab.slots-slab.live) * int64(slab.width)
	}
	return used, free
}

func (s *nodeStore) close() {
	for slab := range s.slabs {
		slab.close()
	}
}
