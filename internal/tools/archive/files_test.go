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
	"github.com/zooid/zooid/internal/tools/offline"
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

func TestAMissingFirstLogIsNoticedBeforeANewEpoch(t *testing.T) {
	end, next := txn.MakeZxid(1, 9), txn.MakeZxid(2, 1)
	a, h := &Archive{store: objects.Directory(t.TempDir())}, &History{Number: 1, EpochEnds: []zxid{zxid(end)}}
	if err := a.store.WriteAt(t.Context(), h.files()+store.LogName(next), 0, logOf(nil)); err != nil {
		t.Fatal(err)
	}
	for z, whole := range map[txn.Zxid]bool{end - 1: false, end: true, next - 1: true, next: true} {
		err := a.withFiles(t.Context(), h, []snapshot{{Name: store.SnapshotName(z, nil)}}, 0, func(offline.Source) error { return nil })
		if (err == nil) != whole {
			t.Errorf("a snapshot at %v gives %v", z, err)
		}
	}
}
