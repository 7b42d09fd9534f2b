package zooidtest_test

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/zooidtest"
)

func TestLoneServerListensWhereItIsTold(t *testing.T) {
	port := cluster.ReservePorts(t)[0]
	for line, want := range map[string]string{
		fmt.Sprint("clientPort=", port): fmt.Sprint("127.0.0.1:", port),
		"clientPort 0":                  "127.0.0.1:",
		"clientPortAddress=localhost":   "127.0.0.1:",
	} {
		e := zooidtest.NewServer(t, line)
		if !strings.HasPrefix(e.Addr(), want) {
			t.Fatalf("%s: Addr is %s", line, e.Addr())
		}
		e.Servers[0].Stop()
		e.Servers[0].Start()
		create(t, e.Client(t), "/a")
	}
	if _, err := zooidtest.Start(1, fmt.Sprint("clientPort=", port)); err == nil || !strings.Contains(err.Error(), "clientPort") {
		t.Errorf("a port in use: %v", err)
	}
}

func TestEnsembleRefusesWhatItChoosesItself(t *testing.T) {
	for key, value := range map[string]string{
		"clientPort": "33480", "clientPortAddress": "127.0.0.2", "dataDir": t.TempDir(), "dataLogDir": t.TempDir(),
		"server.2": "127.0.0.1:1:2", "peerType": "observer", "dynamicConfigFile": "none",
	} {
		if _, err := zooidtest.Start(3, key+" : "+value); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestSettingsOverrideTheDefaults(t *testing.T) {
	admin := cluster.ReservePorts(t)[0]
	c := zooidtest.NewServer(t, "-Dzookeeper.extendedTypesEnabled=false", fmt.Sprint("admin.serverPort=", admin)).Client(t)
	if _, _, err := c.Create(t.Context(), "/a", nil, client.TTL(time.Hour)); !errors.Is(err, client.ErrUnsupported) {
		t.Errorf("a TTL node: %v", err)
	}
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", admin))
	check(t, err)
	conn.Close()
}
