package admin

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// maxRestore limits an upload, before and after it is unpacked.
const maxRestore = 16 << 30

// snapshot writes a snapshot as the server does for itself, and then sends the
// file. So a slow reader holds no part of the tree.
func (m *Monitor) snapshot(c *caller) error {
	if m.Config.Monitoring.NoSnapshot {
		return refuse(http.StatusServiceUnavailable, "admin.snapshot.enabled is false")
	}
	if c.r.Method != http.MethodGet {
		return refuse(http.StatusMethodNotAllowed, "use GET")
	}
	return m.snapshots.pass(m.Config.Monitoring.TransferInterval, func() error {
		z, err := m.await(c, m.Replica.Snapshot)
		if err != nil {
			return err
		}
		file, err := m.Replica.Store().OpenSnapshot(z)
		if err != nil {
			return err
		}
		defer file.Close()
		m.Log.Info("took a snapshot on request", "client", c.addr, "zxid", z)

		// Apache spells these in lower case, which Header.Set would change.
		header, size := c.w.Header(), strconv.FormatInt(file.Length, 10)
		header["last_zxid"], header["snapshot_size"] = []string{z.String()}, []string{size}
		if strings.EqualFold(c.r.URL.Query().Get("streaming"), "false") {
			respondJSON(c.w, http.StatusOK, "snapshot", object{"last_zxid": int64(z), "snapshot_size": file.Length})
			return nil
		}
		header.Set("Content-Length", size)
		header.Set("Content-Disposition", "attachment; filename="+file.Name)
		respond(c.w, http.StatusOK, "application/octet-stream", nil)
		// After a failure the body is shorter than announced, which tells the client.
		if _, err := io.Copy(c.w, progress{c, file}); err != nil {
			m.Log.Warn("a snapshot was not sent in full", "client", c.addr, "error", err)
		}
		return nil
	})
}

// await starts work in a turn, and waits for its outcome however long the disk takes.
func (m *Monitor) await(c *caller, start func(done func(txn.Zxid, error))) (z txn.Zxid, err error) {
	var outcome struct {
		zxid txn.Zxid
		err  error
	}
	finished := make(chan struct{})
	if err := m.whileReady(func() {
		start(func(z txn.Zxid, err error) {
			outcome.zxid, outcome.err = z, err
			close(finished)
		})
	}); err != nil {
		return 0, err
	}
	c.allowUntil(time.Time{})
	defer func() { c.allowUntil(time.Now().Add(stallLimit)) }()
	select {
	case <-finished:
		return outcome.zxid, outcome.err
	case <-c.r.Context().Done():
		return 0, c.r.Context().Err()
	}
}

func (c *caller) allowUntil(deadline time.Time) {
	control := http.NewResponseController(c.w)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
}

// progress renews a caller's time at each read, so that only a stall ends a transfer.
type progress struct {
	caller *caller
	source io.Reader
}

func (p progress) Read(b []byte) (int, error) {
	p.caller.allowUntil(time.Now().Add(stallLimit))
	return p.source.Read(b)
}

func (m *Monitor) restore(c *caller) error {
	switch {
	case m.Config.Monitoring.NoRestore:
		return refuse(http.StatusServiceUnavailable, "admin.restore.enabled is false")
	case c.r.Method != http.MethodPost:
		return refuse(http.StatusMethodNotAllowed, "use POST, with a snapshot file as the body")
	case !m.standalone():
		return refuse(http.StatusConflict, "a restore on one running member would make it differ from the others; "+
			"stop all servers, and run zooid restore on each")
	}
	return m.restores.pass(m.Config.Monitoring.TransferInterval, func() error {
		b := history.Builder{Options: tree.Options{ExtendedTypes: m.Config.ExtendedTypes}}
		defer b.Close()
		newest, err := m.receive(c, &b)
		if err != nil {
			return err
		}
		z, err := m.await(c, func(done func(txn.Zxid, error)) {
			m.Log.Warn("replacing all data by an uploaded snapshot; every session ends", "client", c.addr)
			m.Replica.Restore(b.Tree, newest, func(z txn.Zxid) { done(z, nil) })
			b.Tree = nil
		})
		if err == nil {
			respondJSON(c.w, http.StatusOK, "restore", object{"last_zxid": int64(z)})
		}
		return err
	})
}

// receive builds a tree from the whole upload, and returns its highest zxid.
func (m *Monitor) receive(c *caller, b *history.Builder) (txn.Zxid, error) {
	// maxEpoch leaves room below the sign bit of a zxid.
	const maxEpoch = 1<<31 - 1<<24
	file, err := store.ReadSnapshot("the upload", progress{c, http.MaxBytesReader(c.w, c.r.Body, maxRestore)}, maxRestore, b)
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "%v; nothing was changed", err)
	}
	if file.Fuzzy && c.r.URL.Query().Get("allowFuzzy") != "true" {
		return 0, refuse(http.StatusBadRequest, "the snapshot's digest does not fit its nodes, as when Apache takes one during writes, "+
			"so it may hold a part of a multi; nothing was changed; add ?allowFuzzy=true to restore it anyway")
	}
	z := max(file.Zxid, b.Tree.NewestZxid())
	if z.Epoch() >= maxEpoch {
		return 0, refuse(http.StatusBadRequest, "the snapshot's zxid %v leaves no room for another epoch; nothing was changed", z)
	}
	free, err := m.FreeSpace()
	if need := b.Tree.Stats().SnapshotSize; err == nil && free < need {
		return 0, refuse(http.StatusInsufficientStorage, "the snapshot needs %d bytes of disk, and %d are free; nothing was changed", need, free)
	}
	return z, err
}
