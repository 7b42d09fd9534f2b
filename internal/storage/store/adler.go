package store

// This file computes Adler-32, the checksum of logs and snapshots. It gives the
// same sums as hash/adler32, many times faster on a CPU with AVX2.

// adlerInitial is the checksum of no bytes.
const adlerInitial uint32 = 1

const (
	adlerModulus = 65521
	// adlerMaxRun is the most bytes that can be added before the 32-bit sums must be
	// reduced, or they could overflow. It is a multiple of the vector size.
	adlerMaxRun = 5536
)

// adlerSum returns the checksum of p.
func adlerSum(p []byte) uint32 { return adlerUpdate(adlerInitial, p) }

// adlerUpdate extends a checksum by p.
func adlerUpdate(sum uint32, p []byte) uint32 {
	a, b := sum&0xffff, sum>>16
	for len(p) > 0 {
		n := min(len(p), adlerMaxRun)
		a, b = adlerAdd(a, b, p[:n])
		a, b, p = a%adlerModulus, b%adlerModulus, p[n:]
	}
	return b<<16 | a
}

// adlerAddBytes adds at most adlerMaxRun bytes to the two sums, without reducing them.
func adlerAddBytes(a, b uint32, p []byte) (uint32, uint32) {
	for ; len(p) >= 4; p = p[4:] {
		w, x, y, z := uint32(p[0]), uint32(p[1]), uint32(p[2]), uint32(p[3])
		b += 4*(a+w) + 3*x + 2*y + z
		a += w + x + y + z
	}
	for _, x := range p {
		a += uint32(x)
		b += a
	}
	return a, b
}
