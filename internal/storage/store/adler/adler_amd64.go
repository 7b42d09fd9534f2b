package adler

import "golang.org/x/sys/cpu"

const vectorSize = 32

func add(a, b uint32, p []byte) (uint32, uint32) {
	if n := len(p) &^ (vectorSize - 1); n > 0 && cpu.X86.HasAVX2 {
		a, b = addVectors(a, b, p[:n])
		p = p[n:]
	}
	return addBytes(a, b, p)
}

// addVectors adds p to the two sums with AVX2, without reducing them. The
// length of p must be a positive multiple of vectorSize, and at most maxRun.
//
//go:noescape
func addVectors(a, b uint32, p []byte) (newA, newB uint32)
