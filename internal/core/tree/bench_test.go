package tree

import (
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
)

const benchNodes = 1_000_000

// benchPath overwrites dst with /bench/node-NNNNNNN.
func benchPath(dst []byte, i int) []byte {
	dst = append(dst[:0], "/bench/node-0000000"...)
	for end := len(dst) - 1; i > 0; end, i = end-1, i/10 {
		dst[end] = byte('0' + i%10)
	}
	return dst
}

// scatter maps consecutive values of i to widely separated numbers below
// benchNodes, to defeat the CPU's caches.
func scatter(i int) int { return i * 700_001 % benchNodes }

func fill(tr *Tree, count int, data []byte) {
	apply(tr, create("/bench", ""))
	x := txn.Txn{Changes: []txn.Change{create("", string(data))}}
	for i := range count {
		x.Zxid, x.Changes[0].Path = tr.Zxid()+1, benchPath(x.Changes[0].Path, i)
		tr.Apply(&x, nil)
	}
}

func BenchmarkNewAndClose(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		New(Options{}).Close()
	}
}

func BenchmarkCreateMillion(b *testing.B) {
	for b.Loop() {
		tr := New(Options{})
		fill(tr, benchNodes, make([]byte, 100))
		b.ReportMetric(float64(footprint(tr))/benchNodes, "B/node")
		tr.Close()
	}
}

func BenchmarkAmongMillion(b *testing.B) {
	tr := newTree(b)
	fill(tr, benchNodes, make([]byte, 100))
	b.Run("read", func(b *testing.B) {
		var path []byte
		for i := 0; b.Loop(); i++ {
			path = benchPath(path, scatter(i))
			n := tr.Lookup(path)
			_, _ = tr.Data(n), tr.Stat(n)
		}
	})
	b.Run("setData", func(b *testing.B) {
		x := txn.Txn{Changes: []txn.Change{setData("", string(make([]byte, 100)))}}
		for i := 0; b.Loop(); i++ {
			x.Changes[0].Path = benchPath(x.Changes[0].Path, scatter(i))
			tr.Apply(&x, func(*Effect) {})
		}
	})
	b.Run("snapshot", func(b *testing.B) {
		b.SetBytes(tr.Stats().SnapshotSize)
		var chunk []byte
		for b.Loop() {
			v := tr.Freeze()
			for more := true; more; {
				chunk, more = v.Next(chunk[:0])
			}
			v.Release()
		}
	})
	b.Run("load", func(b *testing.B) {
		body := snapshot(tr)
		b.SetBytes(int64(len(body)))
		for b.Loop() {
			loaded, _, err := tryLoad(body, chunkSize)
			if err != nil {
				b.Fatal(err)
			}
			loaded.Close()
		}
	})
}
