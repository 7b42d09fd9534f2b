package store

import (
	"bytes"
	"fmt"
	"hash/adler32"
	"testing"
)

func FuzzAdlerAgreesWithStandardLibrary(f *testing.F) {
	for _, n := range []uint16{0, 1, 31, 32, 33, adlerMaxRun - 1, adlerMaxRun, adlerMaxRun + 1, 65535} {
		f.Add([]byte{0xff}, n, n/3)
		f.Add([]byte("zookeeper"), n, uint16(7))
	}
	f.Fuzz(func(t *testing.T, unit []byte, times, split uint16) {
		p := bytes.Repeat(unit, min(int(times), 1<<17/(len(unit)+1)))
		cut := min(int(split), len(p))
		want := adler32.Checksum(p)
		if whole, parts := adlerSum(p), adlerUpdate(adlerSum(p[:cut]), p[cut:]); whole != want || parts != want {
			t.Fatalf("%d bytes: %#x whole and %#x in parts, want %#x", len(p), whole, parts, want)
		}
		p = p[:min(len(p), adlerMaxRun)]
		if a, b := adlerAddBytes(1, 0, p); b%adlerModulus<<16|a%adlerModulus != adler32.Checksum(p) {
			t.Fatalf("the portable loop is wrong for %d bytes", len(p))
		}
	})
}

func BenchmarkAdler(b *testing.B) {
	for _, n := range []int{100, 1 << 10, 1 << 16} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			p := make([]byte, n)
			b.SetBytes(int64(n))
			for b.Loop() {
				adlerSum(p)
			}
		})
	}
}
