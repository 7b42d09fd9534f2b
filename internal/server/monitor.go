package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"

	"github.com/zooid/zooid/internal/server/admin"
	"github.com/zooid/zooid/internal/server/audit"
)

// ErrAdminPort is wrapped by the error that Run returns when it cannot open the admin port.
var ErrAdminPort = errors.New("cannot open the admin port")

// monitoring holds the server's HTTP listeners, its audit log, and the Monitor that answers operators.
type monitoring struct {
	adminPort, metricsPort net.Listener // may be nil
	audit                  *audit.Log   // may be nil
	monitor                *admin.Monitor
	events                 admin.Events
}

// bindHTTP opens the admin port and the metrics port. Many programs use the default admin port,
// 8080. So if that port is in use and the operator did not set admin.serverPort, the server only
// warns and runs without an admin port.
func (s *server) bindHTTP() (err error) {
	settings := &s.cfg.Monitoring
	if settings.AdminAddr != "" {
		s.adminPort, err = s.host.Listen("tcp", settings.AdminAddr)
		if errors.Is(err, syscall.EADDRINUSE) && !settings.AdminPortGiven {
			s.log.Warn("the default admin port is in use, so this server runs without one; set admin.serverPort, or admin.enableServer=false",
				"address", settings.AdminAddr)
		} else if err != nil {
			return fmt.Errorf("%w: %w; change admin.serverPort or admin.serverAddress, or set admin.enableServer=false", ErrAdminPort, err)
		}
	}
	if settings.MetricsAddr != "" {
		if s.metricsPort, err = s.host.Listen("tcp", settings.MetricsAddr); err != nil {
			return fmt.Errorf("cannot open the metrics port: %w; change metricsProvider.httpPort or metricsProvider.httpHost", err)
		}
	}
	return nil
}

// adminAddress returns what the other members are told of the admin port, or "" if there is none.
func (s *server) adminAddress() string {
	if s.adminPort == nil {
		return ""
	}
	return admin.Announcement(s.cfg, s.adminPort.Addr(), s.started)
}

// openMonitor opens the audit log and creates the Monitor. It must be called after replica.Open
// and before the replica's Start.
func (s *server) openMonitor() (err error) {
	if path := s.cfg.Monitoring.AuditFile; path != "" {
		if s.audit, err = audit.Open(path, s.log); err != nil {
			return err
		}
		s.replica.Audit(s.audit)
	}
	s.monitor = admin.New(admin.Options{
		Config: s.cfg, Replica: s.replica, Turn: s.turn, ProcessStats: s.processStats, ProcessReady: s.ready, FreeSpace: s.replica.FreeSpace,
		Started: s.started, Log: s.log, Events: &s.events, Audit: s.audit, LogLinesLost: s.host.LogLinesLost,
		Certificates: s.encryption.certificates,
	})
	return nil
}

func (s *server) serveHTTP(ctx context.Context, tasks *sync.WaitGroup) {
	serve := func(name string, server *http.Server, listener net.Listener) {
		s.log.Info("serving HTTP", name, listener.Addr().String())
		context.AfterFunc(ctx, func() { server.Close() })
		tasks.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				s.log.Error("no longer serving HTTP", name, listener.Addr().String(), "error", err)
			}
		})
	}
	if s.adminPort != nil {
		serve("admin", s.monitor.AdminServer(), s.encryption.adminListener(reservingListener{s.adminPort, s, leftByHTTP}))
		tasks.Go(func() { s.monitor.KeepHistory(ctx) })
	}
	if s.metricsPort != nil {
		serve("metrics", s.monitor.MetricsServer(), reservingListener{s.metricsPort, s, leftByHTTP})
	}
}

func (m *monitoring) closeMonitoring() {
	for _, listener := range []net.Listener{m.adminPort, m.metricsPort} {
		if listener != nil {
			listener.Close()
		}
	}
	if m.audit != nil {
		m.audit.Close()
	}
}
