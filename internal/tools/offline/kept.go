package offline

import (
	"fmt"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// KeptLog visits the events that match the filter in the zooid-kept-* logs, which
// hold txns that were removed from the server's history. Those logs may belong to
// different histories, so KeptLog passes each file's name to the callback `warn`
// before it visits that file's events.
func (s Source) KeptLog(filter Filter, visit func(Event) error, warn func(string)) error {
	files, err := s.files()
	if err != nil {
		return err
	}
	logs, err := files.KeptLogs()
	if err != nil {
		return err
	}
	if len(logs) == 0 {
		return fmt.Errorf("%s holds no kept log; if the server has a dataLogDir, give it as --log-dir", s.Path)
	}
	n := narrator{owner: map[string]int64{}, owned: map[int64]map[string]bool{}}
	for _, log := range logs {
		if err := n.tellKept(files, log, filter, visit, warn); err != nil {
			return err
		}
	}
	return nil
}

func (n *narrator) tellKept(files *store.Files, log store.File, filter Filter, visit func(Event) error, warn func(string)) error {
	warn(fmt.Sprintf("the txns that follow are from %s, and may never have committed", log.Path))
	skipped, err := files.ScanIntact(log, func(t *txn.Txn, _ int) error {
		for _, e := range n.events(t) {
			if !filter.takes(&e) {
				continue
			}
			if err := visit(e); err != nil {
				return err
			}
		}
		return nil
	})
	if skipped > 0 {
		warn(fmt.Sprintf("%d bytes of %s are not part of any intact txn", skipped, log.Path))
	}
	return err
}
