// Package maven fetches published jars for tests and the benchmark, by running mvn.
package maven

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

const resolveGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"

// ClassPath takes the text of a pom.xml, and returns the Java class path of its
// dependencies. The result is cached in the user's cache directory, so Maven runs only
// the first time for each text.
func ClassPath(pom string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root := filepath.Join(cache, "zooid-test", "maven")
	dir := filepath.Join(root, fmt.Sprintf("%x", sha256.Sum256([]byte(pom)))[:16])
	result := filepath.Join(dir, "classpath")
	if path, ok := readCached(result); ok {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// Two runs of Maven at once can damage its local repository.
	lock := flock.New(filepath.Join(root, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if path, ok := readCached(result); ok {
		return path, nil
	}
	if err := resolve(dir, pom, result); err != nil {
		return "", err
	}
	path, err := os.ReadFile(result)
	return string(path), err
}

// readCached returns the class path in file, if all its jars are still there.
func readCached(file string) (path string, ok bool) {
	text, err := os.ReadFile(file)
	missing := func(jar string) bool { _, err := os.Stat(jar); return err != nil }
	return string(text), err == nil && !slices.ContainsFunc(filepath.SplitList(string(text)), missing)
}

func resolve(dir, pom, result string) error {
	if _, err := exec.LookPath("mvn"); err != nil {
		return fmt.Errorf("%w; install it with: sudo apt-get install maven", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom), 0o644); err != nil {
		return err
	}
	partial := result + ".partial"
	cmd := exec.Command("mvn", "--quiet", "--batch-mode", resolveGoal, "-Dmdep.outputFile="+partial)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("fetching the jars of %s with Maven: %w\n%s", filepath.Join(dir, "pom.xml"), err, strings.TrimSpace(string(out)))
	}
	return os.Rename(partial, result)
}
