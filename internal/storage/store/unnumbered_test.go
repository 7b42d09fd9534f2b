package store

import (
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// undecodable returns what Apache 3.9 logs for a write that it cannot decode.
func undecodable(z txn.Zxid) [][]byte {
	t := txn.Txn{Header: txn.Header{Zxid: z, Type: wire.OpError}, Changes: []txn.Change{{Type: wire.OpError, Code: wire.MarshallingError}}}
	return [][]byte{t.Append(nil)}
}

func TestRecordWithNoZxidOfItsOwnIsPassedOver(t *testing.T) {
	for name, write := range map[string]func(r *rig){
		"within a log and at its end": func(r *rig) {
			first, rest := r.want.extend(1, span(1, 1, 2)...), r.want.extend(1, zx(1, 3))
			r.write(logPath(zx(1, 1)), encodeLog(slices.Concat(first, undecodable(zx(1, 2)), undecodable(zx(1, 2)), rest, undecodable(zx(1, 3)))))
		},
		"at the start of an epoch": func(r *rig) {
			r.write(logPath(zx(1, 1)), encodeLog(r.want.extend(1, span(1, 1, 3)...)))
			r.write(logPath(zx(2, 0)), encodeLog(undecodable(zx(2, 0))))
		},
		"at the start of a log, just after a snapshot": func(r *rig) {
			r.write(logPath(zx(1, 1)), encodeLog(r.want.extend(1, span(1, 1, 2)...)))
			r.snapshot(zx(1, 1))
			r.write(logPath(zx(1, 2)), encodeLog(slices.Concat(undecodable(zx(1, 2)), r.want.extend(1, zx(1, 3)))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			write(r)
			if loaded := r.load(); loaded.LogBytes != int64(loaded.LogTxns)*(recordOverhead+int64(len(new(ledger).extend(1, 1)[0]))) {
				t.Error("a failed write was loaded in place of the txn with its zxid")
			}
			r.append(zx(1, 4), zx(2, 1))
			for _, from := range r.want {
				r.wantCatchup(from, zx(2, 1), false)
			}
			r.restart().load()
		})
	}
}

func TestRecordWithNoZxidOfItsOwnIsNeverSentForAPurgedTxn(t *testing.T) {
	r := newRig(t)
	r.want = span(1, 1, 2)
	r.snapshot(zx(1, 2))
	r.write(logPath(zx(1, 2)), encodeLog(slices.Concat(undecodable(zx(1, 2)), r.want.extend(1, zx(1, 3)))))
	r.load()
	if r.wantCatchup(zx(1, 1), zx(1, 3), false).Snapshot == nil {
		t.Error("the follower got the failed write in place of the txn with its zxid")
	}
}

func TestFailedWriteWithAZxidOfItsOwnIsATxn(t *testing.T) {
	r := newRig(t)
	r.logOf(zx(1, 1))
	r.snapshot(zx(1, 1))
	r.want = append(r.want, zx(1, 2))
	r.must(r.Append(undecodable(zx(1, 2))))
	r.append(zx(1, 3))
	r.wantCatchup(zx(1, 1), zx(1, 3), false)
	r.restart().load()
}

func TestFailedWriteStaysInTheLogUnderASnapshotOfItsZxid(t *testing.T) {
	r := newRig(t)
	r.append(zx(1, 1))
	r.want = append(r.want, zx(1, 2))
	r.must(r.Append(undecodable(zx(1, 2))))
	r.snapshot(zx(1, 2))
	r = r.restart()
	r.load()
	r.append(zx(1, 3))
	r.must(r.fs.Remove(snapPath(zx(1, 2))))
	r.restart().load()
}
