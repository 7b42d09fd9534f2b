package admin

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
)

func (m *Monitor) conf(s *status) []byte {
	var b keyValues
	cfg := m.Config
	dataDir, logDir := versionDir(cfg.DataDir), versionDir(cfg.DataLogDir)
	b.put("clientPort", port(cfg.ClientAddr))
	b.put("secureClientPort", port(cfg.TLS.SecureClientAddr))
	b.put("dataDir", dataDir)
	b.put("dataDirSize", dirSize(dataDir))
	b.put("dataLogDir", logDir)
	b.put("dataLogSize", dirSize(logDir))
	b.put("tickTime", cfg.TickTime.Milliseconds())
	b.put("maxClientCnxns", cfg.MaxClientCnxns)
	b.put("minSessionTimeout", cfg.MinSessionTimeout.Milliseconds())
	b.put("maxSessionTimeout", cfg.MaxSessionTimeout.Milliseconds())
	b.put("clientPortListenBacklog", -1)
	if m.standalone() {
		// A standalone Apache server shows 0 whatever its myid is.
		b.put("serverId", 0)
		return b
	}
	self, peerType := s.Zab.Self, 0
	if self.Observer {
		peerType = 1
	}
	b.put("serverId", cfg.ID)
	b.put("initLimit", cfg.InitLimit)
	b.put("syncLimit", cfg.SyncLimit)
	b.put("electionAlg", 3)
	b.put("electionPort", ports(self.ElectionAddrs()))
	b.put("quorumPort", ports(self.QuorumAddrs()))
	b.put("peerType", peerType)
	return append(b, "membership: \n"+s.Zab.Membership.Text()...)
}

// keyValues is text that consists of key=value lines.
type keyValues []byte

// put appends one line. It quotes a value that has control characters, so that a line break in a
// path or a host name cannot start another line.
func (b *keyValues) put(key string, value any) {
	*b = fmt.Appendf(*b, "%s=%s\n", key, oneLine(fmt.Sprint(value)))
}

func oneLine(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

// port returns the port number in a host:port address, or -1 if there is none.
func port(addr string) int {
	_, text, _ := net.SplitHostPort(addr)
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return -1
}

func ports(addrs []string) string {
	var list []string
	for _, addr := range addrs {
		list = append(list, strconv.Itoa(port(addr)))
	}
	return strings.Join(list, "|")
}

func (m *Monitor) dirSizes() (data, log int64) {
	return dirSize(versionDir(m.Config.DataDir)), dirSize(versionDir(m.Config.DataLogDir))
}

func versionDir(dir string) string {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return filepath.Join(dir, "version-2")
}

// dirSize returns the total size of the regular files in dir. It skips a file that it cannot
// stat, such as one that is purged meanwhile.
func dirSize(dir string) int64 {
	entries, _ := os.ReadDir(dir)
	var size int64
	for _, e := range entries {
		if info, err := e.Info(); err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
	}
	return size
}
