// Package applications runs real applications of ZooKeeper, from their published jars,
// on zooid and on Apache. Each application writes continuously while the ensemble's
// leader is killed, while the application's own active members are killed, and while the
// ensemble moves from Apache to zooid and back. After each of these events, the
// application must be able to read back everything that it has written.
//
// An application is a directory of testdata with a pom.xml and two Java programs. Member
// starts one of the application's servers. Client carries out the test's commands, as
// testdata/shared/Driver.java describes. With -short, only the quick applications run,
// and only on zooid.
package applications
