package cluster

import "testing"

func TestClaimedPortsAreNotGivenOutAgain(t *testing.T) {
	p, err := claimPorts()
	if err != nil {
		t.Fatal(err)
	}
	defer p.release()
	if again, err := claimBlock(p.client - 1); err == nil {
		again.release()
		t.Errorf("the block of port %d was claimed twice", p.client)
	}
}
