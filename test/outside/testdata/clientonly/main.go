package main

import (
	"context"
	"fmt"

	"github.com/zooid/zooid/client"
)

func main() { fmt.Println(client.Connect(context.Background(), "", client.Options{})) }
