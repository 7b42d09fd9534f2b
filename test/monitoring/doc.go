// Package monitoring tests what real servers show their operators: four-letter
// words, the admin port, metrics and logs.
//
// The tag "interop" adds a comparison with Apache, and a real Prometheus that runs
// the alert rules and the dashboard's queries.
package monitoring
