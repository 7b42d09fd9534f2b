package config

import (
	"cmp"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Monitoring holds the settings of the HTTP ports, the log and the audit log.
// The zero value opens no port.
type Monitoring struct {
	// AdminAddr and MetricsAddr are the host:port of the admin port and of the metrics port.
	// Each is empty if its port is disabled.
	AdminAddr, MetricsAddr string
	// AdminPortGiven says that the operator set admin.serverPort. If so, the server fails to
	// start when that port is in use. Otherwise it starts without an admin port.
	AdminPortGiven bool
	// CommandURL is the URL path under which the AdminServer's commands are served. It starts
	// with a slash, and has no trailing slash.
	CommandURL            string
	NoSnapshot, NoRestore bool
	// TransferInterval is the minimum time between two snapshot commands, or two restore commands.
	TransferInterval time.Duration
	// OpenAdmin lets a world:anyone entry in the root znode's ACL authorize the snapshot and
	// restore commands.
	OpenAdmin bool

	// SlowRequest is the latency from which a request is recorded as slow, or 0 to record none.
	SlowRequest time.Duration

	AuditFile string // empty if there is no audit log
	LogJSON   bool
	LogLevel  slog.Level

	// Given lists the recognized settings that the operator gave, with their secrets masked.
	Given []GivenSetting
}

// A GivenSetting is a setting in a form that is safe to show: a secret Value is replaced by Masked.
type GivenSetting struct {
	Key, Value string
	InFile     bool
	// Property is the setting's name as a Java system property, or empty if it can only be set in zoo.cfg.
	Property string
}

const prometheusProvider = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"

func monitoringKeys() []key {
	row := func(name string, apply action) key { return key{name: name, place: fileOrSwitch, apply: apply} }
	// The actions `flag` and `port` only validate a value. finalizeMonitoring reads the value
	// later, together with the related settings.
	flag := laxBoolean(func(*loader, bool) {})
	port := number(0, maxPort, func(*loader, int64) {})
	return []key{
		row("admin.enableServer", flag),
		row("admin.serverAddress", checkListenHost),
		row("admin.serverPort", port),
		row("admin.commandURL", setCommandURL),
		row("admin.snapshot.enabled", laxBoolean(func(l *loader, on bool) { l.Config.Monitoring.NoSnapshot = !on })),
		row("admin.restore.enabled", laxBoolean(func(l *loader, on bool) { l.Config.Monitoring.NoRestore = !on })),
		row("admin.rateLimiterIntervalInMS", number(0, maxInt, func(l *loader, n int64) { l.Config.Monitoring.TransferInterval = millis(n) })),
		row("zooid.openAdmin", boolean(func(l *loader, on bool) { l.Config.Monitoring.OpenAdmin = on })),
		{name: "metricsProvider.className", place: fileOnly, apply: checkMetricsProvider},
		{name: "metricsProvider.httpHost", place: fileOnly, apply: checkListenHost},
		{name: "metricsProvider.httpPort", place: fileOnly, apply: port},
		{name: "metricsProvider.ssl.*", place: fileOnly, apply: func(l *loader, s *Setting) {
			s.Treatment, s.Reason = Refused, "the metrics port has no TLS"
			l.fail(s.Origin, "%s; remove metricsProvider.*, and scrape /metrics on the admin port with admin.forceHttps=true", s.Reason)
		}},
		row("zooid.slowRequest", number(0, maxInt, func(l *loader, n int64) { l.Config.Monitoring.SlowRequest = millis(n) })),
		row("audit.enable", flag),
		row("zooid.auditFile", path(func(*loader, string) {})),
		row("zooid.logFormat", func(l *loader, s *Setting) {
			oneOf("text", "json")(l, s)
			l.Config.Monitoring.LogJSON = strings.EqualFold(s.value, "json")
		}),
		row("zooid.logLevel", func(l *loader, s *Setting) {
			if l.Config.Monitoring.LogLevel.UnmarshalText([]byte(s.value)) != nil {
				oneOf("debug", "info", "warn", "error")(l, s)
			}
		}),
	}
}

func checkListenHost(l *loader, s *Setting) {
	if s.value != "" && !isHost(strings.Trim(s.value, "[]")) {
		l.fail(s.Origin, "%s is %s; write a host name or an IP address, without a port", s.Key, s.Shown())
	}
}

func setCommandURL(l *loader, s *Setting) {
	if !regexp.MustCompile(`^(/[\w~-][\w.~-]*)+/?$`).MatchString(s.value) {
		l.fail(s.Origin, "%s is %s; write a path such as /commands", s.Key, s.Shown())
	}
	l.Config.Monitoring.CommandURL = strings.TrimSuffix(s.value, "/")
}

func checkMetricsProvider(l *loader, s *Setting) {
	if s.value != prometheusProvider && !strings.HasPrefix(s.value, "org.apache.zookeeper.metrics.impl.") {
		s.Treatment, s.Reason = Refused, "zooid cannot run Java classes"
		l.fail(s.Origin, "%s is %s, and %s; write %s, or remove the line", s.Key, s.Shown(), s.Reason, prometheusProvider)
	}
}

func (l *loader) finalizeMonitoring() {
	m := &l.Config.Monitoring
	value := func(key, otherwise string) string {
		s, _ := l.given(key)
		return cmp.Or(s.value, otherwise)
	}
	addr := func(hostKey, portKey, port string) string {
		return net.JoinHostPort(strings.Trim(value(hostKey, ""), "[]"), value(portKey, port))
	}
	if strings.EqualFold(value("admin.enableServer", "true"), "true") {
		m.AdminAddr = addr("admin.serverAddress", "admin.serverPort", "8080")
	}
	_, m.AdminPortGiven = l.given("admin.serverPort")
	m.CommandURL = cmp.Or(m.CommandURL, "/commands")
	if _, given := l.given("admin.rateLimiterIntervalInMS"); !given {
		m.TransferInterval = 5 * time.Minute
	}
	if _, given := l.given("zooid.slowRequest"); !given {
		m.SlowRequest = 100 * time.Millisecond
	}
	if value("metricsProvider.className", "") == prometheusProvider {
		m.MetricsAddr = addr("metricsProvider.httpHost", "metricsProvider.httpPort", "7000")
	}
	if strings.EqualFold(value("audit.enable", ""), "true") {
		m.AuditFile = value("zooid.auditFile", filepath.Join(value("log.dir", l.Config.DataDir), "zookeeper_audit.log"))
	} else if file, given := l.given("zooid.auditFile"); given {
		l.warn(file.Origin, "zooid.auditFile has no effect without audit.enable=true")
	}
	if m.OpenAdmin && m.AdminAddr != "" {
		l.checkOpenAdmin()
	}
	m.Given = l.givenSettings()
}

func (l *loader) checkOpenAdmin() {
	c := l.Config
	for _, addr := range []string{c.Monitoring.AdminAddr, c.Monitoring.MetricsAddr, c.ClientAddr, c.TLS.SecureClientAddr} {
		if host, _, _ := net.SplitHostPort(addr); addr != "" && !IsLoopback(host) {
			l.fail(l.origin("zooid.openAdmin"), "zooid.openAdmin lets anyone download or replace the data, and %s is not on loopback; "+
				"listen on 127.0.0.1, or set zooid.openAdmin=false", addr)
		}
	}
}

// IsLoopback reports whether host is "localhost" or a loopback IP address. It makes no DNS lookup.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func (l *loader) givenSettings() (list []GivenSetting) {
	for i, s := range l.Settings {
		k, known := lookup(s.Key)
		if at, won := l.index[s.Key]; !known || !won || at != i {
			continue
		}
		g := GivenSetting{Key: s.Key, Value: Masked, InFile: s.Origin.Line > 0}
		if s.Shown() == strconv.Quote(s.value) {
			g.Value = s.value
		}
		if k.place == bareSwitch {
			g.Property = s.Key
		} else if k.place != fileOnly {
			g.Property = switchPrefix + s.Key
		}
		list = append(list, g)
	}
	return list
}
