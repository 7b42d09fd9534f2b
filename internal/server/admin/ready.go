package admin

import (
	"errors"
	"io"
	"net/http"

	"github.com/zooid/zooid/internal/core/replica"
)

// readyWord is zooid's own four-letter word. It gives what /readyz does, to a caller
// that knows only the client port.
const readyWord = "zrdy"

var errEnded = errors.New("this server has stopped")

// ready is for a turn of the loop.
func (m *Monitor) ready() error {
	if err := m.ShellReady(); err != nil {
		return err
	}
	return m.Replica.Ready()
}

// checkReady measures the disk first, because the caller may stop another server
// on the strength of the answer.
func (m *Monitor) checkReady() error {
	free, unknown := m.FreeSpace()
	err := errEnded
	m.Turn(func() {
		m.Replica.NoteFreeSpace(free, unknown)
		err = m.ready()
	})
	return err
}

func (m *Monitor) serveReady(w http.ResponseWriter, _ *http.Request) {
	if err := m.checkReady(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// readyAnswer tells what passes by itself from what needs an operator.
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
