package admin

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// maxRestore limits the size of an uploaded snapshot, both before and after decompression.
const maxRestore = 16 << 30

// snapshot serves the snapshot command. It has the server write an ordinary snapshot file, and then
// sends that file, so a slow download does not keep an old version of the tree in memory.
func (m *Monitor) snapshot(c *call) error {
	if m.Config.Monitoring.NoSnapshot {
		return refuse(http.StatusServiceUnavailable, "admin.snapshot.enabled is false")
	}
	if c.r.Method != http.MethodGet {
		return refuse(http.StatusMethodNotAllowed, "use GET")
	}
	return m.snapshots.run(m.Config.Monitoring.TransferInterval, func() error {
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

		// Apache writes these header names in lower case, and Header.Set would capitalize them.
		header, size := c.w.Header(), strconv.FormatInt(file.Length, 10)
		header["last_zxid"], header["snapshot_size"] = []string{z.String()}, []string{size}
		if strings.EqualFold(c.r.URL.Query().Get("streaming"), "false") {
			respondJSON(c.w, http.StatusOK, "snapshot", object{"last_zxid": int64(z), "snapshot_size": file.Length})
			return nil
		}
		header.Set(control.InstanceHeader, instance(m.Started))
		header.Set("Content-Length", size)
		header.Set("Content-Disposition", "attachment; filename="+file.Name)
		respond(c.w, http.StatusOK, "application/octet-stream", nil)
		// The status has been sent already. If the copy fails, the client finds out because the
		// body is shorter than Content-Length.
		if _, err := io.Copy(c.w, deadlineReader{c, file}); err != nil {
			m.Log.Warn("a snapshot was not sent in full", "client", c.addr, "error", err)
		}
		return nil
	})
}

// await calls the function `start` in the event loop, and passes it a callback, `done`. It then
// waits until that callback is called or the request is cancelled. It lifts the HTTP deadlines
// meanwhile, because there is no limit on how long the disk may take.
func (m *Monitor) await(c *call, start func(done func(txn.Zxid, error))) (z txn.Zxid, err error) {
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
	c.setDeadline(time.Time{})
	defer func() { c.setDeadline(time.Now().Add(stallLimit)) }()
	select {
	case <-finished:
		return outcome.zxid, outcome.err
	case <-c.r.Context().Done():
		return 0, c.r.Context().Err()
	}
}

func (c *call) setDeadline(deadline time.Time) {
	control := http.NewResponseController(c.w)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
}

// A deadlineReader extends the request's deadlines on each read, so that a long transfer times
// out only if it stalls.
type deadlineReader struct {
	request *call
	source  io.Reader
}

func (p deadlineReader) Read(b []byte) (int, error) {
	p.request.setDeadline(time.Now().Add(stallLimit))
	return p.source.Read(b)
}

func (m *Monitor) restore(c *call) error {
	switch {
	case m.Config.Monitoring.NoRestore:
		return refuse(http.StatusServiceUnavailable, "admin.restore.enabled is false")
	case c.r.Method != http.MethodPost:
		return refuse(http.StatusMethodNotAllowed, "use POST, with a snapshot file as the body")
	case !m.standalone():
		return refuse(http.StatusConflict, "a restore on one running member would make it differ from the others; "+
			"stop all servers, and run zooid restore on each")
	}
	return m.restores.run(m.Config.Monitoring.TransferInterval, func() error {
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

// receive reads the uploaded snapshot into b, and checks that the snapshot can be restored. It
// returns the snapshot's highest zxid.
func (m *Monitor) receive(c *call, b *history.Builder) (txn.Zxid, error) {
	// maxEpoch leaves room for 2^24 more epochs before a zxid, which is signed, turns negative.
	const maxEpoch = 1<<31 - 1<<24
	file, err := store.ReadSnapshot("the upload", deadlineReader{c, http.MaxBytesReader(c.w, c.r.Body, maxRestore)}, maxRestore, b)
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
