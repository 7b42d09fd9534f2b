// Package applications runs real users of ZooKeeper, from their published jars, on
// zooid and on Apache. Each writes without a break while the ensemble's leader is
// killed, while its own active members are killed, and while the ensemble moves from
// Apache to zooid and back. After each, it must read back all that it has written.
//
// An application is a directory of testdata with a pom.xml and two Java programs.
// Member starts one of its servers. Client does its work, as testdata/shared/Driver.java
// describes. With -short, only the light applications run, and only on zooid.
package applications
