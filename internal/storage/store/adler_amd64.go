package store

import "golang.org/x/sys/cpu"

const vectorSize = 32

func adlerAdd(a, b uint32, p []byte) (uint32, uint32) {
	if n := len(p) &^ (vectorSize - 1); n > 0 && cpu.X86.HasAVX2 {
		a, b = adlerAddVectors(a, b, p[:n])
		p = p[n:]
	}
	return adlerAddBytes(a, b, p)
}

// adlerAddVectors adds p to the two sums with AVX2, without reducing them. The
// length of p must be a positive multiple of vectorSize, and at most adlerMaxRun.
//
//go:noescape
func adlerAddVectors(a, b uint32, p []byte) (newA, newB uint32)
