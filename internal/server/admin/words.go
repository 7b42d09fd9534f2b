package admin

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strconv"
)

const notServing = "This ZooKeeper instance is not currently serving requests"

// IsWord reports whether the first four bytes of a connection are a four-letter word.
func (m *Monitor) IsWord(first4 []byte) bool {
	switch string(first4) {
	case readyWord, "ruok", "srvr", "stat", "mntr", "conf", "envi", "isro",
		"cons", "crst", "dirs", "dump", "gtmk", "hash", "srst", "stmk", "wchc", "wchp", "wchs":
		return true
	}
	return m.Config.Keeper && isKeeperWord(string(first4))
}

// Answer writes the reply to a four-letter word in a single write. It reads from the client only
// for stmk, which has an argument. Afterwards the caller must close the connection without
// causing a TCP reset, even if the client has sent more bytes. A reset could destroy the reply.
func (m *Monitor) Answer(word string, client io.ReadWriter) {
	if isListing(word) && m.whitelisted(word) {
		m.listing.Lock()
		defer m.listing.Unlock()
	}
	_, _ = client.Write(m.inTurn(isLong(word), func() []byte { return m.reply(word, client) }))
}

// inTurn builds an answer. A long one first waits for the long ones before it.
func (m *Monitor) inTurn(long bool, build func() []byte) []byte {
	if long {
		m.describing.Lock()
		defer m.describing.Unlock()
	}
	return build()
}

// isLong reports whether the time to build a word's answer grows with the number of connections,
// watches or nodes.
func isLong(word string) bool {
	return isListing(word) || word == "stat" || word == "cons" || word == "wchs" || word == "mntr"
}

func isListing(word string) bool { return word == "dump" || word == "wchc" || word == "wchp" }

func (m *Monitor) reply(word string, rest io.Reader) []byte {
	if !m.IsWord([]byte(word)) {
		return nil
	}
	if isKeeperAction(word) {
		answer, _ := m.keeperAction(word, senderOf(rest))
		return answer
	}
	if !m.whitelisted(word) {
		return []byte(word + " is not executed because it is not in the whitelist.\n")
	}
	switch word {
	case readyWord:
		return readyAnswer(m.CheckReady())
	case "ruok":
		return []byte("imok")
	case "envi":
		return envi()
	case "stmk":
		var mask int64
		if binary.Read(rest, binary.BigEndian, &mask) != nil {
			return nil
		}
		m.traceMask.Store(mask)
		return strconv.AppendInt(nil, mask, 10)
	case "gtmk":
		return strconv.AppendInt(nil, m.traceMask.Load(), 10)
	}
	s := m.status()
	switch serving := s.mode() != ""; {
	case word == "isro" && s.ReadOnly:
		return []byte("ro")
	case word == "isro" && serving:
		return []byte("rw")
	case word == "isro":
		return []byte("null")
	case !serving:
		return []byte(notServing + "\n")
	}
	return m.answerServing(word, &s)
}

func (m *Monitor) whitelisted(word string) bool {
	list := m.Config.FourLetterWords
	return word == "srvr" || word == readyWord || slices.Contains(list, word) || slices.Contains(list, "*")
}

func (m *Monitor) answerServing(word string, s *status) (b []byte) {
	switch word {
	case "srvr":
		return appendSummary(heading(s), s)
	case "stat":
		return appendSummary(m.appendClients(append(heading(s), "Clients:\n"...), false), s)
	case "cons":
		return m.appendClients(nil, true)
	case "mntr":
		return m.mntr(s)
	case "conf":
		return m.conf(s)
	case "dirs":
		data, log := m.dirSizes()
		b = fmt.Appendf(nil, "datadir_size: %d\nlogdir_size: %d\n", data, log)
		if m.Config.Keeper {
			b = fmt.Appendf(b, "snapshot_dir_size: %d\nlog_dir_size: %d\n", data, log)
		}
		return b
	case "lgif":
		return m.lgif(s)
	case "ftfl", "apiv":
		return m.features(word)
	case "srst":
		m.resetServer()
		return []byte("Server stats reset.\n")
	case "crst":
		m.resetClients()
		return []byte("Connection stats reset.\n")
	case "hash":
		for _, d := range m.digests() {
			b = fmt.Appendf(b, "%x: %d\n", uint64(d.Zxid), int64(d.Digest))
		}
		return b
	case "wchs":
		conns, paths, total := m.countWatches()
		return fmt.Appendf(nil, "%d connections watching %d paths\nTotal watches:%d\n", conns, paths, total)
	case "dump":
		return m.dump()
	}
	return m.listWatches(word == "wchp")
}

func (m *Monitor) resetServer()  { m.Turn(func() { m.Replica.Hub().ResetTotals() }) }
func (m *Monitor) resetClients() { m.Turn(func() { m.Replica.Hub().ResetClients() }) }
