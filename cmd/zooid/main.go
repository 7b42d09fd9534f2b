// Command zooid is a server for Apache ZooKeeper's clients, data and peers.
//
// Java takes a certificate with a negative serial number, so the directive below lets Go parse one.
//
//go:debug x509negativeserial=1
package main

import (
	"os"

	"github.com/zooid/zooid/internal/cli"
)

func main() { os.Exit(cli.Main()) }
