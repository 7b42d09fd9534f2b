package admin

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func scrape(s status, certificates ...Certificate) string {
	m := New(Options{Config: ensemble(), Started: time.Now(), Turn: func(func()) {}, FreeSpace: func() (int64, error) { return 1, nil }})
	m.status = func() status { return s }
	return string(m.metrics(certificates))
}

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("no line %q in\n%s", line, text)
		}
	}
}

func isSentence(help string) bool {
	return len(strings.Fields(help)) >= 4 && strings.HasSuffix(help, ".")
}

func TestEveryScrapedMetricHasHelp(t *testing.T) {
	declared := map[string]bool{}
	suffix := regexp.MustCompile(`_(bucket|sum|count)$`)
	for line := range strings.Lines(scrape(leader(), Certificate{Port: "client"})) {
		if rest, found := strings.CutPrefix(line, "# HELP "); found {
			name, help, _ := strings.Cut(strings.TrimSpace(rest), " ")
			if declared[name] || !isSentence(help) {
				t.Errorf("%s is declared twice, or its help is not a sentence: %q", name, help)
			}
			declared[name] = true
		} else if name := line[:strings.IndexAny(line, " {")]; name != "#" && !declared[name] && !declared[suffix.ReplaceAllString(name, "")] {
			t.Errorf("%s has no help", name)
		}
	}
}

// Some metrics appear only in a certain state of the server, so this test reads the source.
func TestEveryMetricInTheSourceHasHelp(t *testing.T) {
	files, _ := filepath.Glob("*.go")
	writers := []string{"gauge", "counter", "reasons", "namespaces", "summary", "histogram", "info", "declare"}
	checked := 0
	for _, path := range files {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall || len(call.Args) < 3 {
				continue
			}
			method, isMethod := call.Fun.(*ast.SelectorExpr)
			help, isLiteral := call.Args[len(call.Args)-1].(*ast.BasicLit)
			if isMethod && isLiteral && slices.Contains(writers, method.Sel.Name) {
				checked++
				if text, _ := strconv.Unquote(help.Value); !isSentence(text) {
					t.Errorf("%s: the help %s is not a sentence", path, help.Value)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no metric in the source")
	}
}

func TestHistogramsAreCumulativeAndInSeconds(t *testing.T) {
	s := follower()
	s.process.Fsync.Add(1000*time.Microsecond, 2)
	s.process.Fsync.Add(1030*time.Microsecond, 1)
	s.process.Fsync.Add(time.Minute, 1)
	s.Clients.Reads.Add(time.Microsecond, 5)
	s.Clients.Updates.Add(time.Second, 7)
	wantLines(t, scrape(s), "# TYPE zooid_fsync_seconds histogram",
		`zooid_fsync_seconds_bucket{le="0.000512"} 0`, `zooid_fsync_seconds_bucket{le="0.001024"} 2`, `zooid_fsync_seconds_bucket{le="0.002048"} 3`,
		`zooid_fsync_seconds_bucket{le="16.777216"} 3`, `zooid_fsync_seconds_bucket{le="+Inf"} 4`, "zooid_fsync_seconds_sum 60.00303", "zooid_fsync_seconds_count 4",
		`zooid_read_latency_seconds_bucket{le="8e-06"} 5`, "zooid_update_latency_seconds_sum 7")
}

func TestCertificatesAreEscapedUniqueAndBounded(t *testing.T) {
	var all []Certificate
	for i := range 2 * maxCertificates {
		all = append(all, Certificate{"quorum", "CN=late", strconv.Itoa(i), time.Unix(2000, 0)})
	}
	early := Certificate{"client", "CN=\"a\\\n", "1f", time.Unix(1000, 0)}
	got := scrape(follower(), append(all, early, early)...)
	wantLines(t, got, `zooid_certificate_expiry_timestamp_seconds{port="client",subject="CN=\"a\\\n",serial="1f"} 1000`)
	if strings.Count(got, `port="client"`) != 1 || strings.Count(got, "{port=") != maxCertificates {
		t.Errorf("want %d distinct certificates in\n%s", maxCertificates, got)
	}
}

func TestProcessAndRuntimeMetricsHaveValues(t *testing.T) {
	runtime.GC()
	names := []string{"go_gc_duration_seconds_count", "go_memstats_last_gc_time_seconds", "go_goroutines", "go_threads", "go_memstats_heap_inuse_bytes"}
	if runtime.GOOS == "linux" {
		names = append(names, "process_open_fds", "process_max_fds", "process_resident_memory_bytes", "process_virtual_memory_bytes", "process_cpu_seconds_total")
	}
	got := scrape(follower())
	for _, name := range names {
		if !regexp.MustCompile(`\n` + name + ` [0.]*[1-9]`).MatchString(got) {
			t.Errorf("%s is missing or 0", name)
		}
	}
	for _, metric := range runtimeMetrics() {
		if _, known := readRuntime(metric.sources); !known {
			t.Errorf("this version of Go lacks %s", metric.sources)
		}
	}
}
