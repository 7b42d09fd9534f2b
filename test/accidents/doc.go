// Package accidents holds the tests of what operators and disks do to a member:
// a wiped, rolled-back or foreign directory, a damaged file, a wrong address. They
// run real servers. Those with Apache members need the tag "interop".
package accidents
