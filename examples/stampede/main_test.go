package main

import (
	"os"
	"testing"
)

// TestMain runs main when the test binary is started as a worker, because the example starts
// its workers from its own executable.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "worker" {
		main()
		return
	}
	m.Run()
}

func Example() {
	os.Args = os.Args[:1]
	main()
	// Output:
	// 50 processes missed
	// 50 processes got sunny
	// paid fetches: 1
}
