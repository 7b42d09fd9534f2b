// Package upgrade holds the test of a move from the previous release of zooid to
// the working tree and back, one server at a time. It builds that release from
// the git history, and is skipped under -short.
package upgrade
