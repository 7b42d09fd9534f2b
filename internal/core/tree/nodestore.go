package tree

import (
	"math/bits"

	"github.com/zooid/zooid/internal/core/tree/pages"
)

// A record is the fixed-size part of a node. It holds no pointers, because it
// lives outside the Go heap.
//
// The variable-size part is the node's blob: its ringLinks if it has an owner,
// then its name, then its data.
type record struct {
	Meta // with a DataLength of -1 for null data

	parent Node
	first  Node // the oldest child
	next   Node // the next sibling; 0 after the last
	prev   Node // the previous sibling; for the first child, the last child

	acl     aclID
	nameLen uint32
	blob    slot // the blob's place in the slab whose size class fits blobSize()

	// doneForView equals Tree.viewID once the current View, the snapshot being written, no
	// longer needs this record: the View has written or copied the node, or the node was created
	// after Freeze. View.Next sets the field while readers run, so a reader must never copy a
	// whole record, which would be a data race.
	doneForView uint32
}

func (r *record) dataLen() int { return int(max(r.DataLength, 0)) }

func (r *record) nameStart() int {
	if r.Owner == 0 {
		return 0
	}
	return pages.Size[ringLinks]()
}

func (r *record) dataStart() int { return r.nameStart() + int(r.nameLen) }
func (r *record) blobSize() int  { return r.dataStart() + r.dataLen() }

func (r *record) setDataLength(data []byte) {
	r.DataLength = int32(len(data))
	if data == nil {
		r.DataLength = -1
	}
}

// A nodeStore allocates the two parts of each node: the fixed-size record and the
// variable-size blob. It knows nothing about how nodes are linked. A *record stays valid until
// its node is removed.
type nodeStore struct {
	records slab
	blobs   []slab // by size class
}

func newNodeStore() nodeStore { return nodeStore{records: slab{width: pages.Size[record]()}} }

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

// add stores a copy of the record `from`, with this name and data.
func (s *nodeStore) add(from *record, name, data []byte) (Node, *record) {
	n := Node(s.records.alloc())
	r := s.at(n)
	*r = *from
	r.nameLen = uint32(len(name))
	r.setDataLength(data)
	blob := s.allocBlob(r)
	copy(blob[r.nameStart():], name)
	copy(blob[r.dataStart():], data)
	return n, r
}

func (s *nodeStore) allocBlob(r *record) []byte {
	class := sizeClass(r.blobSize())
	for len(s.blobs) <= class {
		s.blobs = append(s.blobs, slab{width: classWidth(len(s.blobs))})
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

func (s *nodeStore) close() {
	s.records.close()
	for i := range s.blobs {
		s.blobs[i].close()
	}
}
