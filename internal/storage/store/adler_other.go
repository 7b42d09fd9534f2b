//go:build !amd64

package store

func adlerAdd(a, b uint32, p []byte) (uint32, uint32) { return adlerAddBytes(a, b, p) }
