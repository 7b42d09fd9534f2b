// Package accidents tests how real servers react to the mistakes of operators and the
// faults of disks: a data directory that is wiped, rolled back or from another ensemble,
// a damaged file, or a wrong address. The tests with Apache members need the build tag
// "interop".
package accidents
