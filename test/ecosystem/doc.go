// Package ecosystem holds the tests that run third-party programs with zooid: real
// applications, published test suites, and deployment systems.
//
// The tests need Java and Maven, so they have their own module and build tag:
//
//	go test -C test/ecosystem -tags ecosystem -p 1 -count=1 -timeout 0 ./...
package ecosystem
