package cluster

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyTheReplayOverAFuzzySnapshotIsForgiven(t *testing.T) {
	const mismatch = "ERROR DataTree - First digest mismatch on txn\n"
	load := func(digestZxid, during string) string {
		return fmt.Sprintf("INFO FileSnap - Reading snapshot /data/version-2/snapshot.2000003b\n"+
			"INFO DataTree - The digest in the snapshot has digest version of 2, with zxid as 0x%s, and digest value as 35\n"+
			"%sINFO FileTxnSnapLog - 59 txns loaded in 51 ms\n", digestZxid, during)
	}
	const exact, fuzzy = "2000003b", "20000045"
	for name, c := range map[string]struct {
		log  string
		want int
	}{
		"over a fuzzy snapshot":  {load(fuzzy, mismatch), 0},
		"over an exact snapshot": {load(exact, mismatch), 1},
		"after the replay":       {load(fuzzy, "") + mismatch + load(fuzzy, mismatch), 1},
	} {
		if got := strings.Count(withoutFuzzyReplays(c.log), mismatch); got != c.want {
			t.Errorf("%s: %d mismatches are left, want %d", name, got, c.want)
		}
	}
}
