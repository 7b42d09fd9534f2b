package archive

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/tools/objects"
)

func TestLogsOfTwoWritersGiveEachTxnOnce(t *testing.T) {
	dir, h := objects.Directory(t.TempDir()), &History{Number: 1}
	for _, span := range [][2]txn.Zxid{{1, 5}, {3, 8}, {4, 4}, {6, 10}, {11, 11}} {
		var txns [][]byte
		for z := span[0]; z <= span[1]; z++ {
			x := txn.Txn{Header: txn.Header{Zxid: z, Type: wire.OpError}, Changes: []txn.Change{{Type: wire.OpError}}}
			txns = append(txns, x.Append(nil))
		}
		if err := dir.WriteAt(t.Context(), h.files()+store.LogName(span[0]), 0, logOf(txns)); err != nil {
			t.Fatal(err)
		}
	}
	logs, _ := h.logs(t.Context(), dir)
	if err := removeOverlaps(filepath.Clean(dir.Where(h.files())), logs); err != nil {
		t.Fatal(err)
	}
	var got []txn.Zxid
	logs, _ = h.logs(t.Context(), dir)
	for _, l := range logs {
		content, _ := os.ReadFile(dir.Where(l.Name))
		txns, _ := store.SplitLog(content)
		for _, payload := range txns {
			got = append(got, txn.ZxidOf(payload))
		}
	}
	if !slices.Equal(got, []txn.Zxid{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}) {
		t.Errorf("the logs hold %v", got)
	}
}
