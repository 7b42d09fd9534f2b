package authors

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
)

func TestVersion1IsReadPastATornLine(t *testing.T) {
	record, err := Read(vfs.OS(), []string{"testdata/sessions-1"})
	if err != nil || len(record) != 1 {
		t.Fatal(record, err)
	}
	if a := record.Of(0x100000a, 0x100000004); a != (Author{}) {
		t.Errorf("before the first note: %+v", a)
	}
	for z, user := range map[txn.Zxid]string{0x100000005: "", 0x100000008: "", 0x100000009: "deploy", 0x200000001: "deploy"} {
		if a := record.Of(0x100000a, z); a.User != user || a.Address != "10.0.0.7" {
			t.Errorf("at %v: %+v", z, a)
		}
	}
}

func TestTheRecordIsBoundedAndKeepsTheNewest(t *testing.T) {
	const rounds, each = 40, 1000
	dir, user := t.TempDir(), strings.Repeat("u", 200)+"\n\""
	for round := range int64(rounds) {
		w := NewWriter(vfs.OS(), dir, slog.New(slog.DiscardHandler))
		for i := range int64(each) {
			w.Add(round*each+i, 1, "10.0.0.7", user)
		}
		w.Close()
		<-w.done
	}
	files, _ := os.ReadDir(dir)
	for _, f := range files {
		if info, _ := f.Info(); info.Size() > maxFile*5/4 || len(files) > 2 {
			t.Errorf("%s, one of %d files, has %d bytes", f.Name(), len(files), info.Size())
		}
	}
	record, err := Read(vfs.OS(), []string{dir})
	if err != nil || record.Of(rounds*each-5000, 1).User != user || len(record[0]) > 0 {
		t.Errorf("%d sessions are on record: %v", len(record), err)
	}
}
