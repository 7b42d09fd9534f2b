// Package faults runs real ensembles under load while it kills, pauses and partitions
// servers. The checker Porcupine then verifies that what the clients saw is
// linearizable.
//
// The seed determines the faults and each client's choices, but not their timing. For a
// longer run:
//
//	go test ./test/faults -run Linearizable -timeout 0 -rounds 200 -seed 7
//
// The tag "interop" adds ensembles that mix zooid and Apache.
package faults
