package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// An object is a JSON object. A command that fails sets the key "error" in the object that it
// returns.
type object map[string]any

func failure(format string, args ...any) object { return object{"error": fmt.Sprintf(format, args...)} }

// A command is one of the AdminServer's HTTP commands.
type command struct {
	// names lists the command's full name and then its aliases, separated by spaces.
	names string
	// anyTime means that the command works even while the server is not serving clients.
	anyTime bool
	run     func(*Monitor, *status, *http.Request) object
	// transfer replaces the field `run` for the snapshot and restore commands, which write their
	// own response.
	transfer func(*Monitor, *call) error
}

func commands() []command {
	row := func(names string, run func(*Monitor, *status) object) command {
		return command{names: names, run: func(m *Monitor, s *status, _ *http.Request) object { return run(m, s) }}
	}
	anyTime := func(names string, run func(*Monitor) object) command {
		return command{names: names, anyTime: true, run: func(m *Monitor, _ *status, _ *http.Request) object { return run(m) }}
	}
	return []command{
		row("configuration conf config", (*Monitor).configuration),
		row("connection_stat_reset crst", func(m *Monitor, _ *status) object { m.resetClients(); return object{} }),
		row("connections cons", func(m *Monitor, _ *status) object { return m.connections(true) }),
		row("dirs", func(m *Monitor, _ *status) object {
			data, log := m.dirSizes()
			return object{"datadir_size": data, "logdir_size": log}
		}),
		row("dump", func(m *Monitor, _ *status) object {
			list := m.sessions()
			return listing(object{"expiry_time_to_session_ids": list.expiries, "session_id_to_ephemeral_paths": list.ephemerals}, list.complete)
		}),
		anyTime("environment env envi", (*Monitor).environment),
		anyTime("get_trace_mask gtmk", func(m *Monitor) object { return object{"tracemask": m.traceMask.Load()} }),
		row("hash", (*Monitor).hash),
		row("initial_configuration icfg", (*Monitor).initialConfiguration),
		row("is_read_only isro", func(_ *Monitor, s *status) object { return object{"read_only": s.ReadOnly} }),
		row("last_snapshot lsnp", (*Monitor).lastSnapshot),
		row("leader lead", (*Monitor).leader),
		row("monitor mntr", func(m *Monitor, s *status) object {
			o := object{}
			m.flatten(s, func(key string, value any) { o[key] = value })
			return o
		}),
		// In Apache this resets the stats of observers that get their txns from a follower. zooid's
		// observers always get theirs from the leader, so there is nothing to reset.
		row("observer_connection_stat_reset orst", func(*Monitor, *status) object { return object{} }),
		row("observers obsr", (*Monitor).observers),
		{names: "restore rest", transfer: (*Monitor).restore},
		row("ruok", func(*Monitor, *status) object { return object{} }),
		row("server_stats srvr", (*Monitor).serverStats),
		{names: "set_trace_mask stmk", anyTime: true, run: (*Monitor).setTraceMask},
		{names: "snapshot snap", transfer: (*Monitor).snapshot},
		row("stat_reset srst", func(m *Monitor, _ *status) object { m.resetServer(); return object{} }),
		row("stats stat", func(m *Monitor, s *status) object {
			o := m.serverStats(s)
			maps.Copy(o, m.connections(false))
			return o
		}),
		anyTime("system_properties sysp", (*Monitor).systemProperties),
		row("voting_view", (*Monitor).votingView),
		row("watch_summary wchs", func(m *Monitor, _ *status) object {
			conns, paths, total := m.countWatches()
			return object{"num_connections": conns, "num_paths": paths, "num_total_watches": total}
		}),
		row("watches wchc", func(m *Monitor, _ *status) object {
			list, complete := m.watches()
			return listing(object{"session_id_to_watched_paths": list}, complete)
		}),
		row("watches_by_path wchp", func(m *Monitor, _ *status) object {
			list, complete := m.watches()
			return listing(object{"path_to_session_ids": byPath(list)}, complete)
		}),
		row("zabstate", (*Monitor).zabState),
	}
}

func (c command) name() string { return strings.Fields(c.names)[0] }

// listing adds an error to the response o if the list in it was truncated.
func listing(o object, complete bool) object {
	if !complete {
		o["error"] = cutShort
	}
	return o
}

func (m *Monitor) configuration(*status) object {
	cfg, id := m.Config, int64(0)
	if !m.standalone() {
		id = cfg.ID
	}
	return object{
		"client_port": port(cfg.ClientAddr), "data_dir": versionDir(cfg.DataDir), "data_log_dir": versionDir(cfg.DataLogDir),
		"tick_time": cfg.TickTime.Milliseconds(), "max_client_cnxns": cfg.MaxClientCnxns, "server_id": id, "client_port_listen_backlog": -1,
		"min_session_timeout": cfg.MinSessionTimeout.Milliseconds(), "max_session_timeout": cfg.MaxSessionTimeout.Milliseconds(),
	}
}

func (*Monitor) environment() object {
	o := object{}
	for _, entry := range environment() {
		o[entry[0]] = entry[1]
	}
	return o
}

func (m *Monitor) systemProperties() object {
	o := m.environment()
	for _, g := range m.Config.Monitoring.Given {
		if g.Property != "" {
			o[g.Property] = g.Value
		}
	}
	return o
}

func (m *Monitor) initialConfiguration(*status) object {
	var b keyValues
	for _, g := range m.Config.Monitoring.Given {
		if g.InFile {
			b.put(g.Key, g.Value)
		}
	}
	return object{"initial_configuration": string(b)}
}

func (m *Monitor) setTraceMask(_ *status, r *http.Request) object {
	mask, err := strconv.ParseInt(r.URL.Query().Get("traceMask"), 10, 64)
	if err != nil {
		return failure("set_trace_mask needs ?traceMask= and a whole number")
	}
	m.traceMask.Store(mask)
	return object{"tracemask": mask}
}

func (m *Monitor) hash(*status) object {
	list := []object{}
	for _, d := range m.digests() {
		list = append(list, object{"zxid": int64(d.Zxid), "digest": int64(d.Digest), "digest_version": txn.DigestVersion})
	}
	return object{"digests": list}
}

func (m *Monitor) lastSnapshot(*status) object {
	z, path, err := m.Replica.Store().NewestSnapshot()
	if err != nil {
		return failure("cannot list the snapshots: %v", err)
	}
	info, err := os.Stat(path)
	if err != nil {
		// Apache returns these values when there is no snapshot.
		return object{"zxid": "ffffffffffffffff", "timestamp": -1}
	}
	return object{"zxid": strconv.FormatUint(uint64(z), 16), "timestamp": info.ModTime().Unix()}
}

func (m *Monitor) serverStats(s *status) object {
	data, log := m.dirSizes()
	c, latency := &s.Clients, s.latency()
	sizes := func(last, least, most int) object {
		return object{"last_buffer_size": last, "min_buffer_size": least, "max_buffer_size": most}
	}
	// zooid builds and sends replies in batches, so it does not track the size of each one.
	replies := sizes(-1, -1, -1)
	o := object{
		"version": versionText, "read_only": s.ReadOnly, "node_count": s.nodeCount(), "client_response": replies,
		"server_stats": object{
			"server_state": s.mode(), "last_processed_zxid": int64(s.Zxid), "uptime": time.Since(m.Started).Milliseconds(),
			"packets_sent": c.Sent, "packets_received": c.Received, "outstanding_requests": c.Queued,
			"min_latency": latency.Min.Milliseconds(), "avg_latency": json.Number(fractionalMillis(latency.Mean())), "max_latency": ceilMillis(latency.Max),
			"num_alive_client_connections": c.Connections, "auth_failed_count": c.AuthFailures, "data_dir_size": data, "log_dir_size": log,
			"fsync_threshold_exceed_count": s.process.SlowFsyncs, "client_response_stats": replies, "provider_null": false,
		},
	}
	if z := &s.Zab; s.isLeader() {
		o["proposal_stats"] = sizes(z.LastProposal, z.MinProposal, z.MaxProposal)
	}
	return o
}

// noEnsemble is Apache's error for the commands that a standalone server lacks.
const noEnsemble = "server is not initialized"

func (m *Monitor) leader(s *status) object {
	if m.standalone() {
		return failure(noEnsemble)
	}
	first, _, _ := strings.Cut(s.member(s.Zab.Leader).QuorumAddr, "|")
	host, _, _ := net.SplitHostPort(first)
	return object{"is_leader": s.isLeader(), "leader_id": s.Zab.Leader, "leader_ip": host}
}

func (m *Monitor) zabState(s *status) object {
	if m.standalone() {
		return failure(noEnsemble)
	}
	self, state := s.Zab.Self, "broadcast"
	if s.ReadOnly {
		state = "election"
	}
	return object{
		"myid": self.ID, "is_leader": s.isLeader(), "voting": !self.Observer, "zabstate": state,
		"last_zxid": s.Zxid.String(), "zab_epoch": s.Zxid.Epoch(), "zab_counter": s.Zxid.Counter(),
		"quorum_address": addresses(self.QuorumAddrs()), "election_address": addresses(self.ElectionAddrs()), "client_address": m.clientAddress(self),
	}
}

// addresses describes a server's addresses with the fields of Apache's JSON. It leaves out the
// fields that Apache fills in by testing whether each address is reachable.
func addresses(all []string) object {
	one, hosts, ports := "", []string{}, []int{}
	for _, addr := range all {
		host, _, _ := net.SplitHostPort(addr)
		one, hosts, ports = cmp.Or(one, addr), append(hosts, host), append(ports, port(addr))
	}
	return object{"empty": one == "", "one": one, "all_addresses": all, "all_host_strings": hosts, "all_ports": ports}
}

func (m *Monitor) clientAddress(member quorum.Member) string {
	if member.ClientAddr != "" || member.ID != m.Config.ID {
		return member.ClientAddr
	}
	if strings.HasPrefix(m.Config.ClientAddr, ":") {
		return "0.0.0.0" + m.Config.ClientAddr
	}
	return m.Config.ClientAddr
}

func (m *Monitor) votingView(s *status) object {
	view := map[int64]object{}
	for _, member := range s.Zab.Membership.Members {
		if !member.Observer && !m.standalone() {
			view[member.ID] = object{
				"server_addresses": member.QuorumAddrs(), "election_addresses": member.ElectionAddrs(),
				"client_address": m.clientAddress(member), "learner_type": "participant",
			}
		}
	}
	return object{"current_config": view}
}

func (*Monitor) observers(s *status) object {
	list := []object{}
	for _, o := range s.Zab.Observers {
		list = append(list, object{"sid": o, "remote_socket_address": s.member(o).QuorumAddr})
	}
	return object{"synced_observers": len(list), "observers": list}
}
