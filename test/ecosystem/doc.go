// Package ecosystem holds the tests that run other people's programs on zooid:
// real applications, published test suites, and the systems that deploy it.
//
// They need Java and Maven, so they have a module and a build tag of their own:
//
//	go test -C test/ecosystem -tags ecosystem -p 1 -timeout 0 ./...
package ecosystem
