// Package incidents follows the walk-throughs for incidents in docs/operating.md on three real servers,
// and tests the operator's commands that they use.
package incidents
