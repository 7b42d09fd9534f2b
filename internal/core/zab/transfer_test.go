package zab_test

import (
	"bytes"
	"fmt"
	"io"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file implements zab.Transfer. A snapshot is the list of the txns that made its state.

// compact takes a snapshot, and drops the txns in it from the log on disk and in memory.
func (p *process) compact() {
	p.files.snapshot = min(p.committed, p.Durable())
	p.base = max(p.base, p.files.snapshot)
	p.printf("durable: snapshot at %v, older log purged", p.files.snapshot)
}

func (p *process) ReadSince(from, to txn.Zxid, wantSnapshot bool) (*zab.StoredHistory, error) {
	h := p.files.txns.upTo(to)
	stored := &zab.StoredHistory{Start: h.upTo(from).last()}
	if wantSnapshot || from < p.files.snapshot {
		state := h.upTo(p.files.snapshot)
		encoded := wire.AppendInt(nil, int32(len(state)))
		for _, payload := range state {
			encoded = wire.AppendBuf(encoded, payload)
		}
		stored.Start, stored.Snapshot = state.last(), bytes.NewReader(encoded)
	}
	stored.Txns = &txnReader{h.after(stored.Start)}
	return stored, nil
}

func (*process) IsDamage(error) bool                          { return false }
func (*process) RequestSnapshot()                             {}
func (p *process) ReceiveSnapshot(txn.Zxid) zab.IncomingState { return &incomingState{process: p} }
func (p *process) EmptyState() zab.IncomingState              { return &incomingState{process: p} }

type txnReader struct{ rest history }

func (r *txnReader) Next() ([]byte, error) {
	if len(r.rest) == 0 {
		return nil, io.EOF
	}
	payload := r.rest[0]
	r.rest = r.rest[1:]
	return payload, nil
}

func (*txnReader) Close() error { return nil }

type incomingState struct {
	process *process
	txns    history
}

// Load expects the whole snapshot at once, because the fake network never splits one.
func (in *incomingState) Load(p []byte) (n int, done bool, err error) {
	r := wire.NewReader(bytes.Clone(p))
	in.txns = r.Bufs()
	return len(p) - len(r.Rest()), true, r.Err()
}

func (in *incomingState) Apply(payload []byte) { in.txns = append(in.txns, payload) }
func (*incomingState) Discard()                {}

// Install makes the received state the server's whole history. As in history.History.Install,
// a server that had no usable data counts as trusted only once it has adopted the leader's
// epoch too.
func (in *incomingState) Install(_ txn.Lineage, done func()) {
	p := in.process
	untrusted := p.lost || p.Trust() == profile.Empty
	if untrusted {
		p.writeMarker()
	}
	p.enqueue(func() string {
		p.files.txns, p.files.snapshot, p.files.conflicting = in.txns, in.txns.last(), false
		p.committed, p.lost, p.conflicting = min(p.committed, in.txns.last()), untrusted, false
		p.reload()
		return fmt.Sprintf("snapshot %v", in.txns)
	}, done)
}
