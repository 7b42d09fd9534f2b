package tree

import (
	"bytes"
	"sync"
	"sync/atomic"
)

// A Pin keeps the data that a node had when it was pinned, without copying it. So a large
// value can be sent to many slow clients at no cost in memory. The data is copied, once for all
// users of the Pin, only if the node changes while it is pinned.
//
// A Pin's methods need no lock on the tree, and are safe to call from any goroutine.
type Pin struct {
	set  *pins
	node Node
	// copies is the caller's counter of the bytes that Pins have had to copy.
	copies *atomic.Int64

	// The lock of the set guards these two fields.
	users  int
	copied bool

	// mu keeps the tree from changing the memory behind data while Append reads it.
	mu   sync.RWMutex
	data []byte
}

// pins holds the Pins that still point into the tree's own memory.
type pins struct {
	mu     sync.Mutex
	byNode map[Node]*Pin
	// count is the size of byNode, which a write checks without taking the lock.
	count atomic.Int32
}

// Pin pins n's data until the caller calls Release. It counts as a read. If the data has to be
// copied, its size is added to the counter `copies` until the last user has released it.
func (t *Tree) Pin(n Node, copies *atomic.Int64) *Pin {
	set := &t.pins
	set.mu.Lock()
	defer set.mu.Unlock()
	p := set.byNode[n]
	if p == nil {
		if set.byNode == nil {
			set.byNode = map[Node]*Pin{}
		}
		p = &Pin{set: set, node: n, copies: copies, data: t.Data(n)}
		set.byNode[n] = p
		set.count.Add(1)
	}
	p.users++
	return p
}

// Append appends the bytes of the data from one offset up to another.
func (p *Pin) Append(dst []byte, from, to int) []byte {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return append(dst, p.data[from:to]...)
}

// Release ends one use of the Pin.
func (p *Pin) Release() {
	p.set.mu.Lock()
	defer p.set.mu.Unlock()
	p.users--
	switch {
	case p.users > 0:
	case p.copied:
		p.copies.Add(-int64(len(p.data)))
	default:
		p.set.forget(p)
	}
}

func (s *pins) forget(p *Pin) {
	delete(s.byNode, p.node)
	s.count.Add(-1)
}

func (s *pins) has(n Node) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byNode[n] != nil
}

// copyOut must be called before n's data is changed or freed.
func (s *pins) copyOut(n Node) {
	if s.count.Load() == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.byNode[n]; p != nil {
		p.copyOut()
	}
}

func (s *pins) copyOutAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.byNode {
		p.copyOut()
	}
}

func (p *Pin) copyOut() {
	data := bytes.Clone(p.data)
	p.copies.Add(int64(len(data)))
	p.mu.Lock()
	p.data, p.copied = data, true
	p.mu.Unlock()
	p.set.forget(p)
}
