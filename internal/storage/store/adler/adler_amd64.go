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

// addVectors is addBytes for one or more whole vectors.
//
//go:noescape
func addVectors(a, b uint32, p []byte) (newA, newB uint32)
