package embedded

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// TestNothingTouchesTheProcess reads the source of every package of this module that the server
// links, so it also covers code that runs only after a rare failure.
func TestNothingTouchesTheProcess(t *testing.T) {
	forbidden := regexp.MustCompile(`^(` + strings.Join([]string{
		`os\.(Exit|Args|Getenv|LookupEnv|Environ|ExpandEnv|Setenv|Unsetenv|Chdir|Stdin|Stdout|Stderr)`,
		`(syscall|unix)\.(Exit|Kill|Setrlimit|Prlimit|Umask|Setpriority|Mlockall|Prctl)`,
		`log\.(Fatal|Panic|Print|Set).*`, `fmt\.Print.*`, `slog\.(Set.*|Default|Debug|Info|Warn|Error)`,
		`debug\.(Set.*|FreeOSMemory)`, `runtime\.(GC|Set.*Rate|Set.*Fraction|MemProfileRate)`,
		`http\.(Default.*|Handle|HandleFunc)`, `signal\.[A-Z].*`, `flag\.(Parse|CommandLine)`,
	}, "|") + `)$`)
	// These packages handle signals, or register something in a global table.
	forbiddenImport := regexp.MustCompile(`(?m)^(os/signal|expvar|net/http/pprof|github.com/prometheus/.*)$`)

	list := func(format string) string {
		return harness.Run(t, harness.Command(t, "go", "list", "-deps", "-f", format, "."))
	}
	if found := forbiddenImport.FindAllString(list("{{.ImportPath}}"), -1); found != nil {
		t.Errorf("the package links %v", found)
	}
	files := list(`{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`)
	harness.WantContains(t, files, "server/listen.go")
	for name := range strings.FieldsFuncSeq(files, func(r rune) bool { return r == '\n' }) {
		ast.Inspect(harness.Must(parser.ParseFile(token.NewFileSet(), name, nil, 0)), func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.SelectorExpr:
				if used := qualified(node); forbidden.MatchString(used) {
					t.Errorf("%s uses %s", name, used)
				}
			case *ast.CallExpr:
				if qualified(node.Fun) == "runtime.GOMAXPROCS" {
					if n, ok := node.Args[0].(*ast.BasicLit); !ok || n.Value != "0" {
						t.Errorf("%s sets GOMAXPROCS", name)
					}
				}
			}
			return true
		})
	}
}

// qualified returns the text of an expression of the form a.B, and "" for any other.
func qualified(e ast.Expr) string {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		if pkg, ok := selector.X.(*ast.Ident); ok {
			return pkg.Name + "." + selector.Sel.Name
		}
	}
	return ""
}
