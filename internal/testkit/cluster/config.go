package cluster

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Configure changes settings in the server's zoo.cfg. They take effect at the server's
// next start. An empty value removes the setting.
func (s *Server) Configure(changes map[string]string) error {
	if s.changed == nil {
		s.changed = map[string]string{}
	}
	maps.Copy(s.changed, changes)
	return s.writeConfig()
}

// writeConfig writes the server's myid and zoo.cfg. Each server has its own zoo.cfg, so
// that the file can list a proxy's address in place of the address that a peer binds.
func (s *Server) writeConfig() error {
	settings := map[string]string{
		"dataDir":                s.DataDir(),
		"clientPortAddress":      loopback,
		"clientPort":             strconv.Itoa(s.ports.client),
		"tickTime":               "2000",
		"initLimit":              "10",
		"syncLimit":              "5",
		"4lw.commands.whitelist": "*",
		"admin.enableServer":     "false",
	}
	if len(s.cluster.Servers) > 1 {
		for _, peer := range s.cluster.Servers {
			settings[fmt.Sprintf("server.%d", peer.ID)] = peer.memberLine(s)
		}
	}
	if s.Observer {
		settings["peerType"] = "observer"
	}
	if s.cluster.opts.Admin {
		settings["admin.enableServer"] = "true"
		settings["admin.serverAddress"] = loopback
		settings["admin.serverPort"] = strconv.Itoa(s.SparePort(0))
	}
	if s.cluster.opts.SeparateLogDir {
		settings["dataLogDir"] = s.LogDir()
	}
	maps.Copy(settings, s.cluster.opts.Settings)
	if each := s.cluster.opts.Each; each != nil {
		each(s, settings)
	}
	maps.Copy(settings, s.changed)
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })

	var cfg strings.Builder
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&cfg, "%s=%s\n", key, settings[key])
	}
	if err := os.MkdirAll(s.DataDir(), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.DataDir(), "myid"), fmt.Appendln(nil, s.ID), 0o644); err != nil {
		return err
	}
	return os.WriteFile(s.path("zoo.cfg"), []byte(cfg.String()), 0o644)
}

// memberLine returns the value of the server.N line that describes s. The argument `reader` is
// the server whose zoo.cfg will contain the line. If Options.Proxied is set, the line has the
// ports of the proxies through which that server reaches s.
func (s *Server) memberLine(reader *Server) string {
	role := "participant"
	if s.Observer {
		role = "observer"
	}
	quorum, election := s.ports.quorum, s.ports.election
	if network := s.cluster.Network; network != nil && reader != s {
		r := network.routes[pair{reader, s}]
		quorum, election = r.quorum.port(), r.election.port()
	}
	return fmt.Sprintf("%s:%d:%d:%s", loopback, quorum, election, role)
}
