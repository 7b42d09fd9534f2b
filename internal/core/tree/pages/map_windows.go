package pages

// On Windows, where only tests run a server, all memory comes from the Go heap.

// Alloc returns n zero values.
func Alloc[T any](n int) []T { return make([]T, n) }

// Free leaves s to the collector.
func Free[T any]([]T) {}

// Discard leaves s as it is.
func Discard[T any]([]T, int, int) {}
