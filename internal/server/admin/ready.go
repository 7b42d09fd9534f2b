package admin

import (
	"errors"
	"io"
	"net/http"

	"github.com/zooid/zooid/internal/core/replica"
)

// readyWord is a four-letter word that Apache does not have. It runs the same check as /readyz,
// for callers that know only the client port.
const readyWord = "zrdy"

var errEnded = errors.New("this server has stopped")

// ready returns nil if the server is ready for clients, or else the reason why not. It must be
// called in the event loop.
func (m *Monitor) ready() error {
	if err := m.ProcessReady(); err != nil {
		return err
	}
	if err := m.Replica.Ready(); err != nil || !m.Replica.Draining() {
		return err
	}
	return replica.Waiting("this server is draining; a restart or zooid drain --cancel ends that")
}

// CheckReady returns nil if the server is ready for clients. The caller may stop another server
// once this one reports ready, so the answer must be current. CheckReady therefore measures the
// free disk space afresh.
func (m *Monitor) CheckReady() error {
	free, unknown := m.FreeSpace()
	err := errEnded
	m.Turn(func() {
		m.Replica.NoteFreeSpace(free, unknown)
		err = m.ready()
	})
	return err
}

func (m *Monitor) serveReady(w http.ResponseWriter, _ *http.Request) {
	if err := m.CheckReady(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// readyAnswer formats the answer to zrdy. It says "waiting" for a state that needs no
// action, such as an election, and "not ready" for one that needs an operator.
func readyAnswer(err error) []byte {
	_, passing := errors.AsType[replica.Waiting](err)
	switch {
	case err == nil:
		return []byte("ready\n")
	case passing, errors.Is(err, errEnded):
		return []byte("waiting: " + err.Error() + "\n")
	}
	return []byte("not ready: " + err.Error() + "\n")
}
