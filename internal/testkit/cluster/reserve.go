package cluster

import "testing"

// ReservePorts returns seven free ports on loopback for servers that the test starts by itself.
// No other test takes them until this one ends.
func ReservePorts(t testing.TB) (free []int) {
	t.Helper()
	block, err := claimPorts()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(block.release)
	for i := range blockSize - 1 {
		free = append(free, block.client+i)
	}
	return free
}
