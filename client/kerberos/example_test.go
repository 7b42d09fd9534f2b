package kerberos_test

import (
	"context"
	"log"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/client/kerberos"
)

func Example() {
	login, err := kerberos.New(kerberos.Options{Keytab: "/etc/app.keytab", Principal: "app@EXAMPLE.COM"})
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.Connect(context.Background(), "zk1.example.com,zk2.example.com", client.Options{SASLMechanism: login})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
}
