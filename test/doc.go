// Package test holds black-box tests: they start real servers and reach them only
// through sockets, signals and files. The steps that they share with the tests in the
// subdirectories are in internal/testkit/harness.
//
// Without a build tag the tests need only Go. The tag "interop" adds the tests that need
// Apache ZooKeeper and its clients, and the comparison in differential/.
//
// Set ZOOID_TEST_APACHE_ONLY=1 to run Apache in zooid's place. A test that then fails is
// either wrong, or checks one of the known differences.
package test
