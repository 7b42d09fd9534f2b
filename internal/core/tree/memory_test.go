package tree

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/zooid/zooid/internal/core/tree/pages"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// footprint returns the bytes that a tree holds for its nodes and index.
func footprint(tr *Tree) int {
	size := (len(tr.index.table) + len(tr.index.old)) * pages.Size[cell]()
	for _, s := range append([]slab{tr.nodes.records}, tr.nodes.blobs...) {
		for _, p := range s.pages {
			size += len(p.mem)
		}
	}
	return size
}

func tidy(tr *Tree) {
	for tr.Untidy(maxPageSize) {
		tr.Tidy(maxPageSize)
	}
}

func TestSizeClassesFitTightly(t *testing.T) {
	for size := 1; size <= 2*maxField; size += 1 + size/1000 {
		class := sizeClass(size)
		width := classWidth(class)
		if width < size || width%8 != 0 || width-size > max(7, size/16) || sizeClass(width) != class {
			t.Fatalf("%d bytes get class %d of width %d", size, class, width)
		}
	}
}

func TestMemoryIsSmallAndGoesBack(t *testing.T) {
	const count = 100_000
	tr := newTree(t)
	fill(tr, count, make([]byte, 100))
	if perNode := footprint(tr) / count; perNode > 228 {
		t.Errorf("a node takes %d bytes", perNode)
	}
	tr.Apply(&txn.Txn{Changes: []txn.Change{remove("/bench")}}, nil)
	tidy(tr)
	if size := footprint(tr); size > 3*maxPageSize {
		t.Errorf("an emptied tree keeps %d bytes", size)
	}
}

func TestCloseSessionWithManyEphemerals(t *testing.T) {
	const count = 50_000
	tr := newTree(t)
	x := txn.Txn{Header: txn.Header{Session: testSession}, Changes: []txn.Change{ephemeral("")}}
	apply(tr, create("/bench", ""))
	for i := range count {
		x.Changes[0].Path = benchPath(x.Changes[0].Path, i)
		tr.Apply(&x, nil)
	}
	deleted := 0
	x.Changes[0] = txn.Change{Type: wire.OpCloseSession}
	tr.Apply(&x, func(*Effect) { deleted++ })
	equal(t, "deleted, left", []int{deleted, tr.Stats().Ephemerals}, []int{count, 0})
}

func TestLargeValues(t *testing.T) {
	tr := newTree(t)
	apply(tr, ephemeral("/a"))
	for i, size := range []int{maxPageSize + 1, 3 << 20, 3<<20 + 1, 0, 1 << 20} {
		data := bytes.Repeat([]byte{byte(i)}, size)
		apply(tr, setData("/a", string(data)))
		tr = load(t, snapshot(tr), chunkSize)
		equal(t, "data is intact", bytes.Equal(tr.Data(at(tr, "/a")), data), true)
	}
}

func TestIndexFindsAllWhileResizing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var x index
	defer x.close()
	var cells []cell
	finds := func(c cell) bool { return x.find(c.hash, func(n Node) bool { return n == c.node }) != 0 }
	next := Node(1)
	for _, target := range []int{50, 0, 3000, 10, 60_000, 0} {
		for len(cells) != target {
			if grow := (len(cells) < target) == (random.IntN(5) > 0); grow || len(cells) == 0 {
				c := cell{random.Uint32(), next}
				if random.IntN(1000) == 0 {
					c.hash |= 0xffffff00 // a run that wraps around the table's end
				}
				next++
				x.insert(c.hash, c.node)
				cells = append(cells, c)
			} else {
				i := random.IntN(len(cells))
				c := cells[i]
				cells[i], cells = cells[len(cells)-1], cells[:len(cells)-1]
				x.remove(c.hash, c.node)
				if random.IntN(20) == 0 {
					x.resize()
				}
				if finds(c) {
					t.Fatalf("%v is found after its removal", c)
				}
			}
			if len(cells) > 0 && !finds(cells[random.IntN(len(cells))]) {
				t.Fatalf("a node is lost among %d", len(cells))
			}
		}
	}
}
