// Package internal has no code. Its tests enforce the layout of the folders below it, which
// docs/architecture.md explains: imports point one way, and the core is deterministic.
package internal
