// Package version holds the version strings of this release of zooid.
package version

const (
	// Zooid is zooid's own version.
	Zooid = "0.1.0"
	// Date is the day of this release. It is reported in place of the build time, so that builds
	// are reproducible.
	Date = "2026-12-25"
	// Apache is the release of Apache ZooKeeper whose behaviour zooid matches.
	Apache = "3.9.5"
	// Full is the version that a server reports. It starts with Apache's version because clients
	// choose features by those digits, and monitoring tools expect a dash right after them.
	Full = Apache + "-zooid-" + Zooid
)
