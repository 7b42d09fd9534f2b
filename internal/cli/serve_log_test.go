package cli_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// serveIntoPipe starts a server whose standard error is a pipe that is already full.
func serveIntoPipe(t *testing.T, more string) (p *process, reader *os.File, port int) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close() })
	defer writer.Close()
	_ = writer.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
	if _, err := writer.Write(make([]byte, 4<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("filling the pipe gave %v", err)
	}
	port = freePorts(t, 2)
	more += fmt.Sprintf("\nmetricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider\n"+
		"metricsProvider.httpHost=127.0.0.1\nmetricsProvider.httpPort=%d", port+1)
	return startWithStderr(t, writer, nil, "serve", writeConfig(t, t.TempDir(), port, more)), reader, port
}

func awaitLostLines(t *testing.T, metricsPort int) {
	t.Helper()
	lost := regexp.MustCompile(`\nzooid_log_lines_lost [1-9]`)
	eventually(t, "a count of lost lines", func() bool {
		response, err := http.Get("http://" + loopback(metricsPort) + "/metrics")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return lost.Match(text)
	})
}

// manyWarnings returns zoo.cfg lines that cause more warnings than the log queue can hold.
func manyWarnings() string {
	var lines strings.Builder
	// Use very long keys, so that the server skips its search for a similar setting to
	// suggest. That search is slow under the race detector.
	for i := range 12000 {
		fmt.Fprintf(&lines, "unknown%0100d=1\n", i)
	}
	return lines.String()
}

func TestServerOutlivesTheReaderOfItsLog(t *testing.T) {
	p, reader, port := serveIntoPipe(t, "")
	reader.Close()
	awaitAnswer(t, port, "srvr", "Mode: standalone")
	awaitLostLines(t, port+1)
	p.signal(syscall.SIGTERM)
	p.wantExit(0)
}

func TestStalledReaderOfTheLogIsToldWhatItMissed(t *testing.T) {
	p, reader, port := serveIntoPipe(t, manyWarnings())
	awaitAnswer(t, port, "srvr", "Mode: standalone")
	awaitLostLines(t, port+1)
	start(t, "create", "--server", loopback(port), "/a").wantExit(0)

	out, err := os.OpenFile(p.outFile, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer out.Close()
		_, _ = io.Copy(out, reader) // returns when the server exits
	}()
	p.await(`log lines were lost.* lines=[1-9]`)
	p.signal(syscall.SIGTERM)
	p.wantExit(0, "msg=stopped")
}

func TestStalledReaderOfTheLogDoesNotPreventAnExit(t *testing.T) {
	p, _, port := serveIntoPipe(t, "")
	awaitAnswer(t, port, "srvr", "Mode: standalone")
	p.signal(syscall.SIGTERM)
	p.wantExit(0)

	p, _, _ = serveIntoPipe(t, "tickTime=soon")
	p.wantExit(2)
}
