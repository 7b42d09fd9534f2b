package internal

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/zooid/zooid/"

// layers lists the folders from the bottom up. A package belongs to the longest entry that
// contains it. It may import only from its own entry and from lower layers, which are the
// earlier lines of the list.
func layers() [][]string {
	return [][]string{
		{"internal/protocol", "internal/pace", "internal/version"},
		{"internal/storage", "internal/auth", "internal/core/quorum"},
		{"internal/config", "client"},
		{"internal/auth/secure", "recipes"},

		{"internal/core/clock", "internal/core/metrics", "internal/core/profile", "internal/core/refusal"},
		{"internal/core/limit", "internal/core/slow", "internal/core/usage"},
		{"internal/core/zab", "internal/core/tree", "internal/core/acl", "internal/core/session", "internal/core/watch"},
		{"internal/core/conn", "internal/core/history", "internal/core/prepare"},
		{"internal/core/replica"},

		{"internal/server", "internal/tools"},
		{"internal/console", "zooidtest", "embedded", "feed"},
		{"internal/cli", "internal/testkit"},
		{"cmd"},
	}
}

// onlyImports narrows the rule for packages that must stay independent of some lower layers.
func onlyImports() map[string][]string {
	return map[string][]string{
		// Zab sees storage through interfaces, and knows nothing of znodes.
		"internal/core/zab": {"internal/protocol", "internal/core/clock", "internal/core/metrics", "internal/core/profile", "internal/core/quorum"},
		// A program that uses the client must not link the server.
		"client":          {"internal/protocol/wire", "internal/auth/sasl", "internal/pace"},
		"recipes":         {"client"},
		"feed":            {"client", "internal/protocol", "internal/tools/remote"},
		"client/kerberos": {"client", "internal/auth/kerberos", "internal/auth/sasl"},
	}
}

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

// place returns the folder in layers() that pkg belongs to, and the index of that folder's
// layer. The index is -1 if pkg belongs to no folder.
func place(pkg string) (entry string, line int) {
	line = -1
	for i, folders := range layers() {
		for _, folder := range folders {
			if within(pkg, folder) && len(folder) > len(entry) {
				entry, line = folder, i
			}
		}
	}
	return entry, line
}

// wrongImports returns the imports of a file in pkg that go against the layers.
func wrongImports(pkg string, file *ast.File) (problems []string) {
	entry, line := place(pkg)
	if line < 0 {
		return []string{"its package has no place in the layers"}
	}
	for _, imported := range importsOf(file) {
		imported, own := strings.CutPrefix(imported, module)
		if !own {
			continue
		}
		otherEntry, otherLine := place(imported)
		allowed := otherEntry == entry || otherLine >= 0 && otherLine < line
		if only, narrowed := onlyImports()[pkg]; narrowed {
			allowed = slices.ContainsFunc(only, func(folder string) bool { return within(imported, folder) })
		}
		if !allowed {
			problems = append(problems, "it must not import "+imported)
		}
	}
	return problems
}

// coreMayUse lists the packages from outside the core that the core may import, each with the
// names that it may use. An empty list allows every name. A package that can start a goroutine,
// open a socket or a file, read a clock or draw random numbers has only its harmless names here.
func coreMayUse() map[string][]string {
	allowed := map[string][]string{
		"time":          {"Duration", "Microsecond", "Millisecond", "Second", "Minute", "Hour"},
		"net":           {"JoinHostPort", "SplitHostPort"},
		"os":            {"Getpagesize"},
		"path/filepath": {"Join"},
		"runtime":       {"Gosched"},
		"sync":          {"Mutex", "RWMutex", "Pool"},
		"log/slog":      {"Logger"},
		"fmt":           {"Errorf", "Sprint", "Sprintf", "Appendf"},
		// The tree keeps its nodes in anonymous memory outside the Go heap.
		"golang.org/x/sys/unix": {
			"MmapPtr", "MunmapPtr", "Madvise", "MADV_DONTNEED", "MADV_HUGEPAGE",
			"MAP_ANON", "MAP_POPULATE", "MAP_PRIVATE", "PROT_READ", "PROT_WRITE",
		},
		module + "internal/config":      {"Config", "Auth", "Change", "ParseMembership", "VersionOf"},
		module + "internal/auth/sasl":   {"Acceptor", "MaxToken"},
		module + "internal/storage/vfs": {"FS", "IsNoSpace"},
	}
	for _, harmless := range []string{
		"bytes", "cmp", "container/heap", "errors", "io", "io/fs", "iter", "maps", "math", "math/bits", "net/netip", "slices", "sort",
		"strconv", "strings", "sync/atomic", "unicode/utf8", "unsafe", "encoding/base64", "encoding/binary",
		"hash", "hash/crc32", "hash/maphash",
		"crypto/hmac", "crypto/sha1", "crypto/sha256", "crypto/sha3", "crypto/sha512", "crypto/subtle",
		module + "internal/protocol/wire", module + "internal/protocol/txn",
		// The store reaches files only through the vfs.FS that the driver gives it.
		module + "internal/storage/store",
	} {
		allowed[harmless] = nil
	}
	return allowed
}

// nondeterminism returns what a file of the core does that the simulator could not replay.
func nondeterminism(file *ast.File) (problems []string) {
	allowed, limited := coreMayUse(), map[string][]string{}
	for name, imported := range importsOf(file) {
		names, listed := allowed[imported]
		switch {
		case within(imported, module+"internal/core"):
		case !listed:
			problems = append(problems, "it imports "+imported)
		case len(names) > 0:
			limited[name] = names
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.GoStmt:
			problems = append(problems, "it starts a goroutine")
		case *ast.ChanType:
			problems = append(problems, "it uses a channel")
		case *ast.SelectorExpr:
			if pkg, ok := node.X.(*ast.Ident); ok && limited[pkg.Name] != nil && !slices.Contains(limited[pkg.Name], node.Sel.Name) {
				problems = append(problems, fmt.Sprintf("it uses %s.%s", pkg.Name, node.Sel.Name))
			}
		}
		return true
	})
	return problems
}

// importsOf returns a file's import paths, by the name under which the file uses each.
func importsOf(file *ast.File) map[string]string {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // The parser has checked the quotes.
		name := path.Base(imported)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		imports[name] = imported
	}
	return imports
}

// eachFile parses every Go file below the given folders of the repository, except tests.
func eachFile(t *testing.T, folders []string, visit func(name string, file *ast.File)) {
	for _, folder := range folders {
		err := fs.WalkDir(os.DirFS(".."), folder, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || name == "internal/doc.go" {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("..", name), nil, parser.ParseComments)
			if err == nil {
				visit(name, file)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func productFolders() []string {
	return []string{"internal", "client", "feed", "recipes", "zooidtest", "embedded", "cmd"}
}

func TestImportsPointDown(t *testing.T) {
	eachFile(t, productFolders(), func(name string, file *ast.File) {
		for _, problem := range wrongImports(path.Dir(name), file) {
			t.Errorf("%s: %s", name, problem)
		}
	})
}

func TestCoreIsDeterministic(t *testing.T) {
	eachFile(t, []string{"internal/core"}, func(name string, file *ast.File) {
		for _, problem := range nondeterminism(file) {
			t.Errorf("%s: %s; take that from the driver, or add it to coreMayUse if it is harmless", name, problem)
		}
	})
}

func TestEveryPackageHasAComment(t *testing.T) {
	commented := map[string]bool{}
	eachFile(t, productFolders(), func(name string, file *ast.File) {
		commented[path.Dir(name)] = commented[path.Dir(name)] || file.Doc != nil
	})
	for pkg, has := range commented {
		if !has {
			t.Errorf("%s has no package comment", pkg)
		}
	}
}

func TestTheRulesCatchViolations(t *testing.T) {
	for _, tc := range []struct{ pkg, source, want string }{
		{"internal/core/conn", `import "` + module + `internal/core/replica"`, "must not import"},
		{"internal/core/conn", `import "` + module + `internal/core/history"`, "must not import"},
		{"internal/core/zab", `import "` + module + `internal/storage/store"`, "must not import"},
		{"internal/core/new", ``, "no place"},
		{"internal/core/tree", `func f() { go f() }`, "goroutine"},
		{"internal/core/tree", `import t "time"; var now = t.Now()`, "t.Now"},
		{"internal/core/tree", `import "net"; var dial = net.Dial`, "net.Dial"},
		{"internal/core/tree", `import "os"; var open = os.Open`, "os.Open"},
		{"internal/core/tree", `import "math/rand/v2"`, "imports math/rand/v2"},
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; "+tc.source, 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(append(wrongImports(tc.pkg, file), nondeterminism(file)...), "\n"); !strings.Contains(got, tc.want) {
			t.Errorf("%s in %s gave %q, want %q in it", tc.source, tc.pkg, got, tc.want)
		}
	}
}
