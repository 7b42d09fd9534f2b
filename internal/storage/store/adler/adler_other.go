//go:build !amd64

package adler

func add(a, b uint32, p []byte) (uint32, uint32) { return addBytes(a, b, p) }
