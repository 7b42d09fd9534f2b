// Command zooid is a server for Apache ZooKeeper's clients, data and peers.
//
// Java accepts certificates with negative serial numbers, and Go by default does not. The
// directive below lets zooid use the same certificates as Apache ZooKeeper.
//
//go:debug x509negativeserial=1
package main

import (
	"os"

	"github.com/zooid/zooid/internal/cli"
)

func main() { os.Exit(cli.Main()) }
