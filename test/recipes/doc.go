// Package recipes tests the public package recipes against real zooid servers. The tag
// "interop" adds the same tests against Apache ZooKeeper, and tests that share locks,
// elections and service discovery with Apache Curator.
package recipes
