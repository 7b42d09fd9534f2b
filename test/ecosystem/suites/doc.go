// Package suites runs the published tests of Apache Curator and of Apache
// ZooKeeper against zooid.
//
// The tests come from their projects' jars. Stand-ins in testdata take the place of the code
// that starts a server inside the JVM, and start a process instead. A test counts as passed
// only if one of its clients reached such a process. It fails if it starts a Java server, or
// uses the internal classes of one.
//
// Each suite's directory in testdata holds:
//
//   - pom.xml, which pins the versions;
//   - Prepare.java, which chooses the test classes;
//   - excluded.txt, the tests that cannot apply, under their reasons;
//   - short.txt, the tests that -short runs.
//
// ZOOID_TEST_SELECT is a regular expression that narrows a run to the tests whose
// "class#method" it matches. With ZOOID_TEST_APACHE_ONLY, the stand-ins start
// Apache's server. The flag -artifacts keeps the log of each JVM and its servers.
//
// Each JVM runs in Linux namespaces of its own, which needs unshare and ip.
package suites
