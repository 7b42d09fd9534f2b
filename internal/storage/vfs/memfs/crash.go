package memfs

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
)

// A nameChange is an atomic creation, rename or removal of a file. The field
// `from` is empty for a creation, and the field `to` is empty for a removal.
type nameChange struct {
	from, to string
	node     *inode
}

func (c nameChange) apply(files map[string]*inode) {
	if files[c.from] == c.node {
		delete(files, c.from)
	}
	if c.to != "" {
		files[c.to] = c.node
	}
}

func (c nameChange) dirs() (dirs []string) {
	for _, name := range []string{c.from, c.to} {
		if name != "" {
			dirs = append(dirs, filepath.Dir(name))
		}
	}
	return dirs
}

func (m *FS) change(c nameChange) {
	c.apply(m.files)
	m.pending = append(m.pending, c)
}

// commit makes the pending name changes in dir durable. If one of them is a
// rename between dir and another directory, the earlier changes in that other
// directory become durable too.
func (m *FS) commit(dir string) {
	synced := []string{dir}
	var now, later []nameChange
	for _, c := range slices.Backward(m.pending) {
		if dirs := c.dirs(); slices.ContainsFunc(dirs, func(d string) bool { return slices.Contains(synced, d) }) {
			now, synced = append(now, c), append(synced, dirs...)
		} else {
			later = append(later, c)
		}
	}
	for _, c := range slices.Backward(now) {
		c.apply(m.durable)
	}
	slices.Reverse(later)
	m.pending = later
}

// Crash returns the file system as a power cut would leave it: everything that
// was synced, and a random subset of the unsynced sectors and name changes. The
// result has no locks and no function from SetFault, and has the same space
// limits as m. It shares no memory with m.
func (m *FS) Crash(rng *rand.Rand) *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	files := maps.Clone(m.durable)
	for _, c := range m.pending {
		if rng.IntN(2) == 0 {
			c.apply(files)
		}
	}
	after := m.successor()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		after.files[name] = files[name].crash(rng)
	}
	after.durable = maps.Clone(after.files)
	return after
}

// Kill returns the file system as the death of a process would leave it. All
// data survives, but a later Crash can still lose what was not synced. The
// result has no locks and no function from SetFault, and has the same space
// limits as m. It shares no memory with m.
func (m *FS) Kill() *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	clones := map[*inode]*inode{}
	clone := func(n *inode) *inode {
		if clones[n] == nil {
			clones[n] = n.clone()
		}
		return clones[n]
	}
	after := m.successor()
	for name, n := range m.files {
		after.files[name] = clone(n)
	}
	for name, n := range m.durable {
		after.durable[name] = clone(n)
	}
	for _, c := range m.pending {
		after.pending = append(after.pending, nameChange{c.from, c.to, clone(c.node)})
	}
	return after
}

func (m *FS) successor() *FS {
	after := New()
	after.dirs, after.full, after.capacity = maps.Clone(m.dirs), m.full, m.capacity
	return after
}

// WriteBack makes a file's bytes durable without a sync, as the kernel may do
// at any time. The function given to SetFault is not called.
func (m *FS) WriteBack(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.files[name]; n != nil {
		n.sync()
	}
}
