package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/core/quorum"
)

// ensembleOf builds a membership from a list of one-digit server ids, such as "1 2 3m 4o".
// The suffix o marks an observer, and m a server that has moved to another host.
func ensembleOf(ids string) *quorum.Membership {
	m := new(quorum.Membership)
	for _, word := range strings.Fields(ids) {
		m.Members = append(m.Members, quorum.Member{
			ID: int64(word[0] - '0'), Observer: strings.Contains(word, "o"), QuorumAddr: fmt.Sprintf("host%s:1", strings.Trim(word, "o")),
		})
	}
	return m
}

func TestWhichChangesNeedForce(t *testing.T) {
	for _, tc := range []struct {
		now, next string
		down      []int64
		refused   bool
	}{
		{"1 2 3", "1 2 3 4", []int64{4}, true},
		{"1 2 3 4o", "1 2 3 4", []int64{4}, true},
		{"1 2 3", "1 2 3m", []int64{3}, true},
		{"1 2 3 4", "1 2 3", []int64{3}, true},
		{"1 2 3 4", "1 2 3 4o", []int64{3}, true},
		{"1 2 3 4 5", "1 2 3 4", []int64{4}, true},
		{"1 2 3 4", "1 2 3 4 5", []int64{5}, false},
		{"1 2 3 4 5 6", "1 2 3 4 5", []int64{5}, false},
		{"1 2 3", "1 2 3 4", []int64{3}, false},
		{"1 2 3 4o", "1 2 3", []int64{3}, false},
		{"1 2 3", "1 2", nil, false},
	} {
		if err := riskOf(ensembleOf(tc.now), ensembleOf(tc.next), tc.down); (err != nil) != tc.refused {
			t.Errorf("from %s to %s with %v down: %v", tc.now, tc.next, tc.down, err)
		}
	}
}
